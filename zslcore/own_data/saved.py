"""A run's model: apply it, save it as JSON and plain arrays, and open it again (docs/your-own-data.md)."""

import json
import uuid
import zipfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.numerics import by_blocks
from zslcore.own_data.batch import Batch, features_in, images_in, row_names
from zslcore.own_data.predictions import NONE_OF_THESE, Predictions
from zslcore.storage import atomic
from zslcore.tagging.tagger.kernel_ridge import BLOCK
from zslcore.validation import listed

FORMAT_VERSION = 1
DESCRIPTION, ARRAYS = "model.json", "model.npz"

# The only classes that a saved model may hold, so that opening one runs no code of its author's.
# A file names the class alone, which leaves the class free to move.
CLASSES = {
    "Model": "own_data.saved",
    "FisherVectors": "features.fisher",
    "DeepFeatures": "features.deep",
    "ImageTextFeatures": "features.image_text",
    "ZeroShotTagger": "tagging.tagger.estimator",
    "Kernel": "tagging.tagger.kernel_ridge",
    "NameModel": "tagging.tagger.names",
    "NameScores": "tagging.tagger.names",
    "ZeroShotClassifier": "recognition.classifier.estimator",
    "Components": "recognition.classifier.components",
    "Prototypes": "recognition.classifier.prototypes",
    "Prior": "recognition.classifier.prototypes",
    "Weights": "recognition.classifier.mixture",
    "Line": "recognition.classifier.mixture",
    "Limits": "recognition.classifier.calibration",
}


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
    """

    task: str
    estimator: Any
    encoder: Any
    new: list
    feature_names: list[str]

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
            return self.apply(Batch(row_names(np.shape(images)[0]), X=images)).table()

        paths = [images] if isinstance(images, str | Path) else list(images)
        if not paths:
            raise ValueError("The list of images is empty.")
        if self.encoder is None:
            return self.apply(features_in(paths, self.estimator.n_features_in_, self.feature_names)).table()
        return self.apply(images_in(paths).encoded(self.encoder)).table()

    def apply(self, batch: Batch) -> Predictions:
        """`predict`, for images that are already encoded.

        Parameters
        ----------
        batch : Batch
        """
        names = pd.Index(self.estimator.classes_)
        if self.task == "tagging":
            # A large collection's probabilities would take gigabytes in double precision.
            chances = by_blocks(lambda block: self.estimator.predict_proba(block).astype(np.float32), batch.X, BLOCK)
            chosen, if_none = chances >= self.estimator.thresholds_, ""
        else:
            answers = self.estimator.classify(batch.X)
            chances = answers.proba
            chosen, if_none = (
                (answers.predicted[:, None] == names.to_numpy()) & ~answers.unknown[:, None],
                NONE_OF_THESE,
            )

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
        arrays: dict[str, Any] = {"pair": np.array(pair)}
        description = {"format_version": FORMAT_VERSION, "pair": pair, "model": _described(self, "model", arrays)}

        with atomic(Path(folder, DESCRIPTION)) as text_file, atomic(Path(folder, ARRAYS)) as array_file:
            text_file.write_text(json.dumps(description, indent=1, ensure_ascii=False) + "\n", "utf-8")
            np.savez(array_file, allow_pickle=False, **arrays)


def load_model(run: str | Path) -> Model:
    """Open the model that a run of notebook 07 saved. It needs none of the training data.

    Parameters
    ----------
    run : path
        The run's folder, or any folder with its model.json and model.npz.

    Returns
    -------
    Model
        Its `predict(images)` takes a folder or a list of files, and gives the table of predictions.csv.
    """
    run = Path(run).expanduser()
    folder = run.parent if run.name in (DESCRIPTION, ARRAYS) else run
    for name in (DESCRIPTION, ARRAYS):
        if not (folder / name).is_file():
            raise FileNotFoundError(f"{folder} has no {name}. Give the folder that `zslcore run your_own_data` wrote.")

    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise ValueError(f"it has format {description['format_version']}, which needs a newer zslcore")

        with (folder / ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if arrays["pair"] != description["pair"]:
                raise ValueError(f"its {DESCRIPTION} and its {ARRAYS} are of two different models")
            return _rebuilt(description["model"], arrays)
    except ValueError as error:
        raise ValueError(f"The model in {folder} cannot be opened: {error}.") from None
    except (KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"The model in {folder} is damaged ({type(error).__name__}: {error}).") from None


def _described(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    """A value as JSON. Arrays of numbers go into `arrays`, under the name of their place in the model."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}  # JSON has no infinity
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        items = [_described(item, f"{place}.{number}", arrays) for number, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"names": _described(value.tolist(), place, arrays)}
    if isinstance(value, np.ndarray):
        arrays[place] = value
        return {"array": place}
    if type(value).__name__ not in CLASSES:
        raise TypeError(f"{place} is a {type(value).__name__}, which a saved model cannot hold.")

    # What starts with an underscore serves only the fit and the review.
    public = {name: item for name, item in vars(value).items() if not name.startswith("_")}
    attributes = {name: _described(item, f"{place}.{name}", arrays) for name, item in public.items()}
    return {"class": type(value).__name__, "attributes": attributes}


def _rebuilt(described: Any, arrays: Any) -> Any:
    """The inverse of `_described`."""
    match described:
        case list():
            return [_rebuilt(item, arrays) for item in described]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_rebuilt(items, arrays))
        case {"names": names}:
            return np.array(names, object)
        case {"array": place}:
            return arrays[place]
        case {"class": name, "attributes": attributes}:
            if name not in CLASSES:
                raise ValueError(f"it holds a {name}, which no model of this release does")
            instance = object.__new__(getattr(import_module(f"zslcore.{CLASSES[name]}"), name))
            vars(instance).update({key: _rebuilt(item, arrays) for key, item in attributes.items()})
            return instance
    return described
