"""The other methods of SP-ZSR's Table 1, their relatives, and a wrapper that lets any of them name seen classes."""
