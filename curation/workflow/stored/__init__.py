"""The files of a workspace that are more than one stage's table."""
