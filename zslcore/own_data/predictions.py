"""What a model says about a batch."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from zslcore.own_data.batch import Batch
from zslcore.storage import plain_text
from zslcore.validation import listed

NONE_OF_THESE = "none of these"


@dataclass(eq=False)
class Predictions:
    """A row per image and a column per label or class, the new ones first.

    `chosen` marks each image's tags, or its one class. An image of no class has `if_none` for its answer.
    """

    batch: Batch
    probabilities: pd.DataFrame
    chosen: pd.DataFrame
    if_none: str = ""

    def tags(self) -> pd.Series:
        """Each image's tags or class, as in "snow; boat"."""
        names = self.chosen.columns.astype(str).to_numpy()
        return pd.Series(["; ".join(names[row]) for row in self.chosen.to_numpy()], dtype=object)

    def table(self) -> pd.DataFrame:
        """What predictions.csv holds: the image, its tags or its class, then each probability."""
        image, answer = (f"({name})" if name in self.chosen else name for name in ("image", "prediction"))
        first = pd.DataFrame({image: self.batch.ids, answer: self.tags().replace("", self.if_none).tolist()})
        return pd.concat([first, self.probabilities.round(4)], axis=1)


def check_replaceable(path: Path, columns: Iterable) -> None:
    """Refuse to write over a table that has a column of the user's: any but our first two and these."""
    if path.is_dir() or path.suffix.lower() != ".csv":
        raise ValueError(f"Predictions are written as CSV, so give a file such as predictions.csv, not {path}.")

    ours = {"image", "prediction", "(image)", "(prediction)", *map(str, columns)}
    if others := [column for column in header(path) if plain_text(column) not in ours]:
        raise FileExistsError(
            f"{path} holds something other than these predictions: the columns {listed(others)}. "
            "It is left as it is. Rename it, or choose another name for the output."
        )


def header(path: Path) -> list[str]:
    """The first row of a CSV file, if there is such a file."""
    if not path.exists():
        return []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return next(filter(None, csv.reader(file)), [])
