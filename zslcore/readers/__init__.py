"""Users' files: find what is there, read it, and say how it was read."""
