"""The steps of a run on a user's own data: describe it, estimate, fit and predict."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.datasets.dataset import Dataset, RecognitionData, TaggingData
from zslcore.experiments.recognition import ACCURACY, RecognitionProtocol
from zslcore.experiments.rows import pick
from zslcore.features.cache import cached_transform
from zslcore.own_data.estimate import counts_from, estimate_tagging
from zslcore.readers.files import ARRAY_SUFFIXES, IMAGE_SUFFIXES, TABLE_SUFFIXES, visible_files, with_suffix
from zslcore.readers.layout import find_layout
from zslcore.readers.new_labels import NewLabels, read_new_labels
from zslcore.readers.ready_features import read_features
from zslcore.readers.tables import key, read_attributes
from zslcore.recognition.classifier import ZeroShotClassifier
from zslcore.tagging.tagger import ZeroShotTagger
from zslcore.validation import listed


@dataclass
class Predictions:
    """Each image's probability for each label or class, and what it is tagged or named as."""

    batch: Dataset
    probabilities: pd.DataFrame
    answers: list[str]
    new: list

    def table(self) -> pd.DataFrame:
        """What predictions.csv holds: the image, the answer, then a probability for each name, new ones first."""
        image, answer = (f"({name})" if name in self.probabilities else name for name in ("image", "prediction"))
        return pd.concat(
            [pd.DataFrame({image: self.batch.ids, answer: self.answers}), self.probabilities.round(4)], axis=1
        )

    def top_images(self, names: list, n: int = 8) -> dict[Any, list[Path]]:
        """The likeliest images for each of these names."""
        return {name: [self.batch.images[i] for i in self.probabilities[name].nlargest(n).index] for name in names}


@dataclass
class TaggingJob:
    """Many labels an image, with new labels described by `source`."""

    data: TaggingData
    source: NewLabels | None
    seed: int = 0

    def __post_init__(self) -> None:
        self.counts = None if self.source is None else counts_from(self.source, self.data.labels)
        named = [] if self.counts is None else self.counts.labels.tolist()
        new = [name for name in named if name not in self.data.labels]
        self.silent = [name for name in new if self.counts is not None and name in self.counts.unmentioned]
        self.new = [name for name in new if name not in self.silent]
        if self.counts is not None and self.silent:
            self.counts = self.counts.select(name for name in named if name not in self.silent)

    def summary(self) -> list[str]:
        """How the data was read, in sentences."""
        labels, positives = self.data.labels, self.data.labels.sum()
        lines = [
            f"{len(labels):,} images with {labels.shape[1]} known labels, {positives.sum() / len(labels):.1f} an image."
        ]
        groups = {
            "Fewer than 5 examples, so expect little of": positives.index[positives < 5],
            "Annotated on some images only": labels.columns[labels.isna().any()],
            f"New labels, described by {getattr(self.source, 'kind', None)}": self.new,
            "Never mentioned in the source, and so not scored": self.silent,
        }
        return (
            lines + self.data.notes + [f"{what}: {listed(names, 50)}." for what, names in groups.items() if len(names)]
        )

    def estimate(self) -> pd.DataFrame | None:
        """Results rows for held-out images and labels."""
        return estimate_tagging(self.data, self.source, self.counts, self.seed)

    def predict(self, batch: Dataset, rows: np.ndarray) -> Predictions:
        """Fit on these rows of the data, and tag the batch."""
        tagger = ZeroShotTagger(include_known=True, random_state=self.seed)
        self.model = tagger.fit(_kept(self.data.X, rows), _kept(self.data.labels, rows), self.counts)
        chances = tagger.predict_proba(batch.X)
        tags = ["; ".join(map(str, tagger.classes_[row])) for row in chances >= tagger.thresholds_]
        return Predictions(batch, pd.DataFrame(chances, columns=tagger.classes_, dtype=np.float32), tags, self.new)


@dataclass
class RecognitionJob:
    """One class an image. The new classes are the rows of the attributes that have no images."""

    data: RecognitionData
    generalized: bool = True
    seed: int = 0

    def summary(self) -> list[str]:
        """How the data was read, in sentences."""
        sizes, attributes = pd.Series(self.data.y).value_counts(), self.data.attributes
        new = attributes.index.difference(sizes.index)
        lines = [
            f"{sizes.sum():,} images in {len(sizes)} known classes of {sizes.min()} to {sizes.max()} images, "
            f"with {attributes.shape[1]} attributes."
        ]
        return lines + self.data.notes + [f"New classes: {listed(new, 50) or 'none'}."]

    def estimate(self) -> pd.DataFrame | None:
        """Results rows for held-out classes. None with fewer than four classes."""
        if not self.data.unseen.any():
            return None
        protocol = RecognitionProtocol(self.data, self.seed)
        chance = protocol.rows([{"value": 1 / len(set(protocol.y_test))}], method="Chance", metric=ACCURACY)
        alone = protocol.evaluate({"Held-out classes": ZeroShotClassifier()})
        results = [chance, pick(alone, metric=ACCURACY)]
        if self.generalized:
            results.append(protocol.generalized({"Held-out among known classes": ZeroShotClassifier(generalized=True)}))
        return pd.concat(results, ignore_index=True)

    def predict(self, batch: Dataset, rows: np.ndarray) -> Predictions:
        """Fit on these rows of the data, and name the batch."""
        X, y, attributes = _kept(self.data.X, rows), self.data.y[rows], self.data.attributes
        self.model = ZeroShotClassifier(generalized=self.generalized, random_state=self.seed).fit(X, y, attributes)
        chances = pd.DataFrame(self.model.predict_proba(batch.X), columns=self.model.classes_, dtype=np.float32)
        new = chances.columns.difference(pd.unique(y), sort=False)
        return Predictions(batch, chances, chances.idxmax(axis=1).tolist(), new.tolist())


def _kept(table: Any, rows: np.ndarray) -> Any:
    return table if rows.all() else table[rows]  # picking rows makes a copy


def make_job(
    data: Dataset, new_labels: str | None = None, new_names: str | None = None, generalized: bool = True, seed: int = 0
) -> TaggingJob | RecognitionJob:
    """Read the new labels or classes: from `new_labels`, or else from new_labels.* beside the data."""
    path = Path(new_labels).expanduser() if new_labels else find_layout(data.folder).new_labels if data.folder else None
    if isinstance(data, TaggingData):
        if new_names and path is None:
            raise ValueError("new_names needs a file of captions: -p new_labels PATH.")
        return TaggingJob(data, read_new_labels(path, data.labels.columns, new_names) if path else None, seed)
    assert isinstance(data, RecognitionData)
    if path and (new_labels or path.suffix.lower() in TABLE_SUFFIXES):
        spelling = {key(name): name for name in data.attributes}
        added = read_attributes(path).rename(columns=lambda name: spelling.get(key(name), name))
        if differing := set(added) ^ set(data.attributes):
            raise ValueError(
                f"{path} and the attribute table must have the same columns, but differ in {listed(differing)}."
            )
        if twice := set(map(key, added.index)) & set(map(key, data.attributes.index)):
            raise ValueError(f"{path} describes {listed(twice)}, which the attribute table has already.")
        data = replace(data, attributes=pd.concat([data.attributes, added]))
    return RecognitionJob(data, generalized, seed)


def read_batch(data: Dataset, predict: str | None) -> tuple[Dataset, np.ndarray]:
    """The images to predict, with their features, and the rows of `data` to fit on.

    They come from `predict`, or else from a folder of that name beside the data. Failing both, they
    are the data's held-out images, which are then not fitted on.
    """
    path = Path(predict).expanduser() if predict else data.folder / "predict" if data.folder else None
    if path is None or not (predict or path.exists()):
        rows = np.flatnonzero(~data.train)
        ids = [data.ids[i] if data.ids else f"row {i + 1}" for i in rows]
        images = [data.images[i] for i in rows] if data.images else []
        return Dataset(
            name="held-out images", train=data.train[rows], X=data.X[rows], ids=ids, images=images
        ), data.train
    files = visible_files(path) if path.is_dir() else [path]
    images, arrays = with_suffix(files, *IMAGE_SUFFIXES), with_suffix(files, *ARRAY_SUFFIXES, *TABLE_SUFFIXES)
    if data.images:
        if not images:
            raise ValueError(f"{path} holds no images to predict.")
        X = cached_transform(data.encoder, images)
        ids = [image.relative_to(path if path.is_dir() else path.parent).as_posix() for image in images]
    else:
        if len(arrays) != 1:
            raise ValueError(
                f"The data set is ready features, so {path} must be one file of features of the same kind."
            )
        ready, images = read_features(arrays[0]), []
        X = ready.features(n_columns=data.X.shape[1])
        ids = ready.ids or [f"row {i + 1}" for i in range(len(X))]
    return Dataset(name=path.name, train=np.zeros(len(X), bool), X=X, ids=ids, images=images), np.ones(
        len(data.X), bool
    )
