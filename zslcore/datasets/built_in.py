"""The built-in drawings, read from their files as a user's own are."""

from dataclasses import replace

from zslcore.datasets.scenes import scenes_folder
from zslcore.readers.dataset import Dataset
from zslcore.readers.own import read_own

NAME = "scenes (synthetic)"


def objects(seed: int) -> Dataset:
    """The objects in each drawing, for tagging."""
    return replace(read_own(scenes_folder(), "tagging", seed, "random"), name=NAME)


def scenes(seed: int, split: str) -> Dataset:
    """The scene of each drawing, for recognition."""
    return replace(read_own(scenes_folder(), "recognition", seed, split), name=NAME)
