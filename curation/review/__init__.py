"""The local page on which a person decides about suspect samples."""
