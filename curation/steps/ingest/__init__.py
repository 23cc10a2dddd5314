"""From a download to a source's manifest. `run.ingest` goes through the other files in order."""
