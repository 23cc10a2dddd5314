"""What curate stores: the manifest's columns, shards, model files, and their versions."""
