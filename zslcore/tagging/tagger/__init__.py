"""Our method for many labels per image: the guess, its smoothing, and the answers."""
