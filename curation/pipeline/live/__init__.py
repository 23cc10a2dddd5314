"""Cameras and URLs."""
