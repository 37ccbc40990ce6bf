"""A run's model: apply it, save it as JSON and named arrays, and open it again (docs/formats.md)."""

import json
import uuid
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import zslcore
from zslcore.features.cache import VOCABULARY
from zslcore.own_data.batch import Batch, features_in, images_in, row_names
from zslcore.own_data.migration import upgrade
from zslcore.own_data.migration.tagger import Format1Tagger
from zslcore.own_data.predictions import NONE_OF_THESE, Predictions
from zslcore.storage import atomic
from zslcore.validation import listed

FORMAT_VERSION = 2
DESCRIPTION, ARRAYS = "model.json", "model.npz"
# The only classes that a saved model may name, so that opening one runs no code of its author's.
CLASSES = ("ZeroShotTagger", "ZeroShotClassifier", "FisherVectors", "DeepFeatures", "ImageTextFeatures")


@dataclass(eq=False)
class Model:
    """All that it takes to go from new images to their tags or classes. `load_model` opens a saved one.

    Attributes
    ----------
    task : {"tagging", "recognition"}
    estimator : ZeroShotTagger or ZeroShotClassifier
        Fitted.
    encoder : FisherVectors, DeepFeatures, ImageTextFeatures or None
        None when the model was fitted on ready features.
    new : list of str
        The labels or classes that come first in the output.
    feature_names : list of str
        The headings of ready features that came in a table. Later tables are matched to them.
    weights : str
        Which of a network's weights made the vectors that it was fitted on. It is empty where that is not known.
    """

    task: str
    estimator: Any
    encoder: Any
    new: list
    feature_names: list[str]
    weights: str | None = None

    def __post_init__(self) -> None:
        if self.weights is None:
            self.weights = self.encoder.weights() if hasattr(self.encoder, "weights") else ""

    def predict(self, images: Any) -> pd.DataFrame:
        """Tag or name images. For recognition, each image's answer depends on the others in the batch.

        Parameters
        ----------
        images : path, list of paths, or array of shape (n_images, n_features)
            Folders or image files. A model that was fitted on ready features takes one file of such features.

        Returns
        -------
        DataFrame
            The columns of predictions.csv: `image`, `prediction`, then a probability for each label or class.
        """
        if isinstance(images, pd.DataFrame) and self.feature_names:
            if lacking := [name for name in self.feature_names if name not in images]:
                raise ValueError(f"The table lacks the features {listed(lacking)}.")
            images = images[self.feature_names].to_numpy()
        if np.ndim(images) == 2:
            return self.apply(Batch(row_names(len(images)), X=images)).table()

        batch = self.read([images] if isinstance(images, str | Path) else list(images))
        for note in batch.notes:
            warnings.warn(note, stacklevel=2)
        return self.apply(batch).table()

    def read(self, paths: list) -> Batch:
        """Read and encode images for `apply`.

        Parameters
        ----------
        paths : list of paths
            As for `predict`.
        """
        if not paths:
            raise ValueError("The list of images is empty.")
        if self.weights and self.weights != self.encoder.weights():
            raise ValueError(
                f"The weights of {self.encoder.model} are not those that this model was fitted with. "
                "Put the earlier weights back, or run the job again."
            )
        if self.encoder is None:
            return features_in(paths, self.estimator.n_features_in_, self.feature_names)
        return images_in(paths).encoded(self.encoder, regions=self.task == "tagging")

    def apply(self, batch: Batch) -> Predictions:
        """`predict`, for images that are already encoded.

        Parameters
        ----------
        batch : Batch
        """
        names = pd.Index(self.estimator.classes_)
        if self.task == "tagging":
            chances = self.estimator.predict_proba(batch.X, batch.regions)
            chosen, if_none = chances >= self.estimator.thresholds_, ""
        else:
            answers = self.estimator.classify(batch.X)
            chances, if_none = answers.proba, NONE_OF_THESE
            chosen = (answers.predicted[:, None] == names.to_numpy()) & ~answers.unknown[:, None]

        order = [*self.new, *names.drop(self.new)]
        probabilities = pd.DataFrame(chances, columns=names, copy=False)
        return Predictions(batch, probabilities[order], pd.DataFrame(chosen, columns=names)[order], if_none)

    def save(self, folder: str | Path) -> None:
        """Write model.json and model.npz.

        Parameters
        ----------
        folder : path
        """
        pair = uuid.uuid4().hex  # in both files, so that the halves of two models are never joined
        encoder = self.encoder and {"class": type(self.encoder).__name__, "settings": self.encoder.get_params()}
        description = {"format_version": FORMAT_VERSION, "pair": pair, **vars(self), "encoder": encoder}
        description |= {"estimator": type(self.estimator).__name__, "classes": self.estimator.classes_.tolist()}
        vocabulary = {f"encoder.{key}": getattr(self.encoder, key) for key in VOCABULARY if hasattr(self.encoder, key)}

        with atomic(Path(folder, DESCRIPTION)) as text_file, atomic(Path(folder, ARRAYS)) as array_file:
            text_file.write_text(json.dumps(description, indent=1, default=np.generic.item) + "\n", "utf-8")
            np.savez(array_file, allow_pickle=False, pair=pair, **vocabulary, **self.estimator.to_arrays())


def load_model(run: str | Path, device: str | None = None) -> Model:
    """Open the model that a run of notebook 07 saved. It needs none of the training data.

    Parameters
    ----------
    run : path
        The run's folder, or any folder with its model.json and model.npz.
    device : str, optional
        Where a pretrained network runs, as for `ImageTextFeatures`.

    Returns
    -------
    Model
        Its `predict(images)` takes a folder or a list of files, and gives the table of predictions.csv.
    """
    folder = Path(run).expanduser()
    for name in (DESCRIPTION, ARRAYS):
        if not (folder / name).is_file():
            raise FileNotFoundError(f"{folder} has no {name}. Give the folder that `zslcore run your_own_data` wrote.")

    try:
        return _model(*_read(folder), device)
    except ValueError as error:
        raise ValueError(f"The model in {folder} cannot be opened: {error}.") from None
    except (KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"The model in {folder} is damaged ({type(error).__name__}: {error}).") from None


def _read(folder: Path) -> tuple[dict, dict]:
    """The description and the arrays, in today's format."""
    description = json.loads((folder / DESCRIPTION).read_bytes())
    if (version := description["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"it has format {version}, which needs a newer zslcore")

    with (folder / ARRAYS).open("rb") as file:
        arrays = dict(np.load(file, allow_pickle=False))
    if arrays.pop("pair") != description["pair"]:
        raise ValueError(f"its {DESCRIPTION} and its {ARRAYS} are of two different models")
    return upgrade(description, arrays) if version == 1 else (description, arrays)


def _model(description: dict, arrays: dict, device: str | None) -> Model:
    if encoder := description["encoder"]:
        encoder = _class(encoder["class"])(**encoder["settings"])
        vocabulary = {key: arrays.pop(f"encoder.{key}") for key in VOCABULARY if f"encoder.{key}" in arrays}
        vars(encoder).update(vocabulary or {"device": device})

    estimator = _class(description["estimator"]).from_arrays(description["classes"], arrays)
    about = {key: description[key] for key in ("task", "new", "feature_names", "weights")}
    return Model(estimator=estimator, encoder=encoder, **about)


def _class(name: str) -> Any:
    if name == "Format1Tagger":
        return Format1Tagger
    if name not in CLASSES:
        raise ValueError(f"it holds a {name}, which no model of this release does")
    return getattr(zslcore, name)
