"""Our method for one class per image."""
