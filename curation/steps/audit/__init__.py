"""Finding the samples whose picture or labels look wrong."""
