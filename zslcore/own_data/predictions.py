"""What a model says about a batch."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.own_data.batch import Batch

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

    def table(self) -> pd.DataFrame:
        """What predictions.csv holds: the image, its tags or its class, then each probability."""
        names = self.chosen.columns.to_numpy()
        answers = ["; ".join(map(str, names[row])) or self.if_none for row in self.chosen.to_numpy()]

        image, answer = (f"({name})" if name in self.chosen else name for name in ("image", "prediction"))
        first = pd.DataFrame({image: self.batch.ids, answer: answers})
        return pd.concat([first, self.probabilities.round(4)], axis=1)

    def likeliest(self, name: Any) -> np.ndarray:
        """The rows in order of a label's probability, those that were given the label first."""
        return np.lexsort([-self.probabilities[name].to_numpy(), ~self.chosen[name].to_numpy()])


def check_replaceable(path: Path) -> None:
    """Refuse to write predictions over anything but earlier predictions: a slip could cost a table of labels."""
    if path.is_dir() or path.suffix.lower() != ".csv":
        raise ValueError(f"Predictions are written as CSV, so give a file such as predictions.csv, not {path}.")
    if not path.exists() or not path.stat().st_size:
        return

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.read(100)
    if not re.match(r"\(?image\)?,\(?prediction\)?,", header):
        raise FileExistsError(f"{path} exists, and holds something other than predictions. Choose another name.")
