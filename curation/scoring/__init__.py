"""Scores of age and gender estimates, whoever made them. Nothing here needs torch."""
