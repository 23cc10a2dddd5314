"""The stage `split`, with the lists that it imports and what it says."""
