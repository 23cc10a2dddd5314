"""From the sources of one kind to its pool: groups, splits and exclusions."""
