"""Scores of a run, or of anyone's estimates. Nothing here needs torch."""
