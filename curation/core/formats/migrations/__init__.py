"""All that curate knows of older formats. Stored data is brought up to date as it is read."""
