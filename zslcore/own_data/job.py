"""What a job is for either task: describe the files, encode the images, estimate, fit, predict and save."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML

from zslcore.experiments.loading import with_features
from zslcore.own_data.advice import plain_errors
from zslcore.own_data.batch import Batch, image_id, row_names
from zslcore.own_data.estimate import NOT_ESTIMATED, Estimate
from zslcore.own_data.gallery import HEAD, Section, gallery
from zslcore.own_data.keywords import write_keywords
from zslcore.own_data.predictions import Predictions, check_replaceable, header
from zslcore.own_data.saved import Model
from zslcore.storage import write_csv, write_text

MOST_SUMMARISED, MOST_IN_NOTEBOOK = 20, 6  # labels in summary.txt, and in a notebook's gallery
NOT_WRITTEN = "Nothing was written. To keep the predictions and the model, set output_dir and run again."
USES = """In {folder}, gallery.html shows every tagged image, and predictions.csv has a row for each image.
For other images: zslcore predict "{folder}" NEW_IMAGES -o new_predictions.csv"""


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
        The images that the parameter `predict` names.
    features : str
    by_name : bool
        Whether the features come from an image-text model, which can find things by name.
    device : str or None
    seed : int
    new : list of str
        The new labels or classes, in the user's order.
    notes : list of str
        How the files were read.
    model : Model
        Set by `fit`.
    """

    data: Any
    target: Batch | None
    features: str
    by_name: bool
    device: str | None
    seed: int
    notes: list[str]
    new: list = field(default_factory=list)
    estimated: Estimate = NOT_ESTIMATED
    model: Any = None

    uses_regions = False
    each_image = "one class"

    def __post_init__(self) -> None:
        self.collection = collection_of(self.data)

    def describe(self) -> list[str]:
        """How the files were read, which labels they hold, and which images will be predicted, a line for each."""
        batch, where = (self.target, "from `predict`") if self.target else (self._own_batch(), "of the collection")
        headline = f"{self.data.name}: {len(self.collection):,} images, with {self.each_image} each."
        return [headline, *self.data.notes, *self._notes(), *batch.notes, f"To predict: {len(batch):,} images {where}."]

    @plain_errors()
    def encode(self, new_vocabulary: bool = False) -> None:
        """Turn the images into features, through the cache. A file that cannot be read is left out, and named.

        Parameters
        ----------
        new_vocabulary : bool, default False
            Whether to learn the Fisher vocabulary again.
        """
        said = self.describe()
        self.data = with_features(self.data, self.features, self.seed, new_vocabulary, self.device)
        self.collection = collection_of(self.data).encoded(self.data.encoder, self.uses_regions)
        self.target = self.target and self.target.encoded(self.data.encoder, self.uses_regions)
        self.model = None
        self._follow_answers()
        for line in self.describe():
            if line not in said:
                print(line)

    @plain_errors()
    def estimate(self) -> Estimate:
        """Say how accurate the job is likely to be, by treating known labels or classes as new ones."""
        self.estimated = self._estimate()
        return self.estimated

    @plain_errors()
    def fit(self) -> None:
        """Fit `model` on all that is known."""
        self.model = None
        self._follow_answers()
        self.model = self._fitted()

    @plain_errors()
    def predict(self, images: str | Path | None = None) -> Predictions:
        """Apply the model, with every answer that is now in the file. Its `table()` is what predictions.csv holds.

        Parameters
        ----------
        images : path, optional
            Another folder, such as next week's. By default, the images that `describe` says.
        """
        self._follow_answers()
        return self.predictions() if images is None else self.model.apply(self.model.read([images]))

    def predictions(self) -> Predictions:
        """What the model, as it stands, says of the images that `describe` says."""
        return self.model.apply(self.target) if self.target else self._own_predictions()

    def gallery(self, predictions: Predictions) -> HTML:
        """The first pages of gallery.html, for a notebook.

        Parameters
        ----------
        predictions : Predictions
        """
        sections = self._sections(predictions)[:MOST_IN_NOTEBOOK]
        return HTML(
            gallery(predictions.batch, sections, [*predictions.batch.notes, "gallery.html has every label and page."])
        )

    @plain_errors()
    def save(self, predictions: Predictions, folder: str | Path | None) -> None:
        """Write predictions.csv, gallery.html, summary.txt, the keywords and the model, and say how to use them.

        Parameters
        ----------
        predictions : Predictions
        folder : path or None
            None writes nothing, and says so.
        """
        print(NOT_WRITTEN if folder is None else self.write(predictions, folder))

    def write(self, predictions: Predictions, folder: Any) -> str:
        """`save`, which returns what that prints.

        Parameters
        ----------
        predictions : Predictions
        folder : path
        """
        folder = Path(folder).expanduser().resolve()
        if folder == self.data.folder:
            raise ValueError(f"The results need a folder of their own: in {folder} they would be read as annotations.")

        # The readers pass over a folder that holds .started. The columns kept there tell ours from the user's.
        table, path, columns = predictions.table(), folder / "predictions.csv", folder / ".started/columns.csv"
        check_replaceable(path, [*predictions.chosen, *header(columns)])
        write_csv(table, path)
        write_csv(table.head(0), columns)
        self.model.save(folder)
        uses = USES.format(folder=folder)
        if predictions.batch.images:
            uses += f"\n{write_keywords(predictions, folder)}"

        *notes, _ = self.describe()
        notes, sections = list(dict.fromkeys([*notes, *predictions.batch.notes])), self._sections(predictions)
        write_text(HEAD + gallery(predictions.batch, sections, notes, whole=True), folder / "gallery.html")

        findings = [f"{section.label}: {section.text}" for section in sections[:MOST_SUMMARISED]]
        write_text("\n".join([*notes, "", self.estimated.text, "", *findings, "", uses, ""]), folder / "summary.txt")
        return uses

    def _text(self, names: Any) -> pd.DataFrame | None:
        """The vectors of these names: from the model, or those that came with ready features."""
        if self.by_name:
            return self.data.encoder.transform_text(names)
        return None if self.data.text is None else self.data.text.filter(names, axis=0)

    def _notes(self) -> list[str]:
        return self.notes

    def _follow_answers(self) -> None:  # noqa: B027
        """Read the file of answers again, and bring any model up to date with it. Only tagging has answers."""

    @abstractmethod
    def _own_batch(self) -> Batch:
        """The part of the collection that is predicted when there is no `target`."""

    @abstractmethod
    def _own_predictions(self) -> Predictions: ...

    @abstractmethod
    def _estimate(self) -> Estimate: ...

    @abstractmethod
    def _fitted(self) -> Model: ...

    @abstractmethod
    def _sections(self, predictions: Predictions) -> list[Section]:
        """The gallery's labels or classes, the new ones first."""


def collection_of(data: Any) -> Batch:
    """The annotated images, and then the folder's others."""
    others = [image_id(image.relative_to(data.folder)) for image in data.unlabelled]
    return Batch([*(data.ids or row_names(len(data.train))), *others], [*data.images, *data.unlabelled], data.X)
