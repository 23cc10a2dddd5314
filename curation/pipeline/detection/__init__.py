"""Finding the bodies, heads and faces in one picture."""
