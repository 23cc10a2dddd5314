"""Finding the samples that are one photo."""
