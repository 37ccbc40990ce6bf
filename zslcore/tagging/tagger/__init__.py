"""Our method for many labels an image: the guess, its smoothing, and the answers."""
