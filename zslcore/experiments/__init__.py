"""Measuring: load a data set, evaluate methods on it, and read recorded results."""
