"""The readers of tables and label files."""
