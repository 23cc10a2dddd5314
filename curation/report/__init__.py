"""Plots, cards and pages. They read manifests and metrics, and change nothing."""
