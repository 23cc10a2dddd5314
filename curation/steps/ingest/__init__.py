"""From a download to a source's manifest."""
