"""What a job is for either task: describe the files, encode the images, estimate, fit, predict and save."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML

from zslcore.experiments.loading import with_features
from zslcore.features.cache import cached_text, cached_transform, make_encoder
from zslcore.own_data.batch import Batch, row_names
from zslcore.own_data.estimate import Estimate
from zslcore.own_data.pictures import page, paragraph, strip, tile
from zslcore.own_data.predictions import Predictions
from zslcore.own_data.saved import Model
from zslcore.storage import atomic, write_csv

MOST_SHOWN = 100  # labels in the gallery
MOST_SUMMARISED = 20  # labels in the command's summary


@dataclass(kw_only=True, eq=False)
class Job(ABC):
    """A run on a user's own data. `read_job` makes one; call its methods in the order in which they stand here.

    Attributes
    ----------
    data : data set
        The annotated images.
    collection : Batch
        Those, followed by the folder's other images.
    target : Batch or None
        The images that `predict` names.
    features : str
    seed : int
    new : list of str
        The new labels or classes, in the user's order.
    notes : list of str
        How the files were read.
    model : Model
        Set by `fit`.
    """

    data: Any
    collection: Batch
    target: Batch | None
    features: str
    seed: int
    new: list = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text: pd.DataFrame | None = None
        self.estimated: Estimate | None = None

    def describe(self) -> list[str]:
        """How the files were read, which labels they hold, and which images will be predicted, a line for each."""
        if self.target is not None:
            batch = f"{len(self.target):,} images from `predict`"
        elif self._predicts_held_out():
            batch = f"{(~self.data.train).sum():,} held-out images, since every image has its answer already"
        else:
            batch = f"{len(self._own_batch()):,} images of the collection"
        return [self._headline(), *self.data.notes, *self.notes, f"To predict: {batch}."]

    def encode(self, new_vocabulary: bool = False) -> None:
        """Turn the images, and the names if the model reads text, into features. They are cached.

        Parameters
        ----------
        new_vocabulary : bool, default False
            Whether to learn the Fisher vocabulary again.
        """
        if not self.collection.images:
            return
        self.data = with_features(self.data, self.features, self.seed, new_vocabulary)
        encoder, others = self.data.encoder, self.data.unlabelled

        X = np.vstack([self.data.X, cached_transform(encoder, others)]) if others else self.data.X
        self.collection = replace(self.collection, X=X)
        self.target = self.target.encoded(encoder) if self.target else None
        self.text = cached_text(encoder, self._names()) if reads_names(self.data, self.features) else None

    def estimate(self) -> Estimate:
        """Say how accurate the job is likely to be, by treating known labels or classes as new ones."""
        self.estimated = self._estimate()
        return self.estimated

    def fit(self) -> None:
        """Fit `model` on all that is known."""
        self.model = self._fitted(np.ones(len(self.data.train), bool))

    def predict(self) -> Predictions:
        """Apply the model. Its `table()` is what predictions.csv holds."""
        if self.target is not None:
            return self.model.apply(self.target)
        if self._predicts_held_out():
            return self._fitted(self.data.train).apply(self.collection.select(~self.data.train))
        return self.model.apply(self._own_batch())

    def gallery(self, predictions: Predictions) -> HTML:
        """For each new label, what to expect of it in plain words, and its likeliest images.

        Parameters
        ----------
        predictions : Predictions
        """
        strips = []
        for name, text, rows in self._findings(predictions, MOST_SHOWN):
            strips.append(strip(name, text, (tile(predictions.batch, row) for row in rows[:6])))

        if len(self.new) > MOST_SHOWN:
            strips.append(paragraph(f"These are the first {MOST_SHOWN}. predictions.csv has all {len(self.new):,}."))
        return HTML("".join(strips))

    def save(self, predictions: Predictions, folder: str | Path | None) -> None:
        """Write predictions.csv, gallery.html, summary.txt and the model.

        Parameters
        ----------
        predictions : Predictions
        folder : path or None
            None writes nothing, and says so.
        """
        if folder is None:
            print(
                "Nothing was written. To keep the predictions and the model, set output_dir at the top and run again."
            )
            return

        folder = Path(folder).expanduser().resolve()
        write_csv(predictions.table(), folder / "predictions.csv")
        self.model.save(folder)

        gallery = page(self.data.name, self.gallery(predictions).data)
        for name, text in {"gallery.html": gallery, "summary.txt": self._summary(predictions, folder)}.items():
            with atomic(folder / name) as temporary:
                temporary.write_text(text, "utf-8")
        print(f"The predictions and the model are in {folder}")

    def _summary(self, predictions: Predictions, folder: Path) -> str:
        findings = [f"{name}: {text}" for name, text, _ in self._findings(predictions, MOST_SUMMARISED)]
        paragraphs = [
            *([self.estimated.text] if self.estimated else []),
            *findings,
            *self._advice(),
            "predictions.csv has a row for each image, and gallery.html shows the likeliest ones.\n"
            f'For other images: zslcore predict "{folder}" NEW_IMAGES -o new_predictions.csv',
        ]
        return "\n\n".join(paragraphs) + "\n"

    def _advice(self) -> list[str]:
        """What the user could do next to improve the result."""
        return []

    def _shown(self, predictions: Predictions) -> list:
        """The new labels, or a few known ones when nothing is new."""
        return self.new or list(predictions.probabilities)[:6]

    @abstractmethod
    def _headline(self) -> str:
        """The task, and the size of the data."""

    @abstractmethod
    def _names(self) -> list:
        """Every label or class, new or known."""

    @abstractmethod
    def _own_batch(self) -> Batch:
        """The part of the collection that is predicted when there is no `target`."""

    @abstractmethod
    def _predicts_held_out(self) -> bool:
        """Whether the collection leaves nothing to predict."""

    @abstractmethod
    def _estimate(self) -> Estimate: ...

    @abstractmethod
    def _fitted(self, rows: np.ndarray) -> Model:
        """A model that has met the annotations of these rows of `data` only."""

    @abstractmethod
    def _findings(self, predictions: Predictions, most: int) -> list[tuple[Any, str, np.ndarray]]:
        """For at most so many labels: the name, a few sentences, and the rows to show."""


def collection_of(data: Any) -> Batch:
    """The annotated images, and then the folder's others."""
    others = [image.relative_to(data.folder).as_posix() for image in data.unlabelled]
    return Batch([*(data.ids or row_names(len(data.train))), *others], [*data.images, *data.unlabelled], data.X)


def reads_names(data: Any, features: str) -> bool:
    """Whether the features come from an image-text model, for which a name is evidence."""
    return bool(data.images) and hasattr(make_encoder(features), "transform_text")


def picked(table: Any, rows: np.ndarray) -> Any:
    """The marked rows, without the copy that picking all of them would make."""
    return table if rows.all() else table[rows]
