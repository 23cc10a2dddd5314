"""The work of each stage, on tables in memory. Storage and staleness belong to `workflow`."""
