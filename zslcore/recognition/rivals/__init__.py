"""The other methods of SP-ZSR's Table 1, and their relatives."""
