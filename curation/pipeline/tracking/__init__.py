"""Following people from frame to frame, and sparing the work that need not be done again."""
