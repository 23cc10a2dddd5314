"""The user's own scenes. A file for each format reads it; `samples` does what they share."""
