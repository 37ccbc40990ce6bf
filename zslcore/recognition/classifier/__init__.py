"""Our method for one class an image."""
