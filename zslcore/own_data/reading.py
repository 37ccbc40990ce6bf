"""From a user's files to a job. No feature is extracted, so every fault in the files is raised at once."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.datasets.catalogue import DATASETS, read, tasks_of
from zslcore.features.cache import reads_names
from zslcore.own_data.advice import plain_errors
from zslcore.own_data.answers import AnswerLog
from zslcore.own_data.batch import Batch, features_in, images_in
from zslcore.own_data.evidence import counts_from
from zslcore.own_data.job import Job, collection_of
from zslcore.own_data.recognition import RecognitionJob
from zslcore.own_data.tagging import TaggingJob
from zslcore.readers.attributes import add_classes
from zslcore.readers.cells import key
from zslcore.readers.files import TABLE_SUFFIXES
from zslcore.readers.new_labels import NewLabels, read_names, read_new_labels, read_prevalence
from zslcore.storage import data_home
from zslcore.tagging.tagger.names import check_names
from zslcore.validation import listed

NO_LABELS = (
    "The folder has no label table (CSV or xlsx) and no COCO, VOC or YOLO annotations. Add them, or name what to "
    'look for: -p features siglip2 and -p new_names "snow, boat". With a folder per class, add attributes.csv.'
)


@plain_errors()
def read_job(
    dataset: str | Path,
    *,
    new_names: str | list | None = None,
    new_labels: str | Path | None = None,
    prevalence: str | Mapping | None = None,
    answers: str | Path | None = None,
    predict: str | Path | None = None,
    task: str = "auto",
    features: str = "fisher",
    generalized: bool = True,
    read_as: str | None = None,
    seed: int = 0,
    device: str | None = None,
) -> Any:
    """Read and check a user's files, as notebook 07 does.

    Parameters
    ----------
    dataset : str or path
        The folder, the annotation or feature file in it, or a built-in data set's name.
    new_names : str or list of str, optional
        The new labels or classes, as in "snow, boat".
    new_labels : path, optional
        Typed lines, counts or captions; for recognition, attributes or names. By default, new_labels.* in the folder.
    prevalence : str or dict, optional
        The share of the images that has each label, as in "snow: 5%".
    answers : path, optional
        An existing file of yes and no about single images. By default, answers.csv in the folder.
    predict : path, optional
        The images to predict. By default the folder "predict" in it, or else the collection itself.
    task : {"auto", "tagging", "recognition"}, default "auto"
    features : str, default "fisher"
        As for `load`. A name alone is evidence only with an image-text model, such as "siglip2".
    generalized : bool, default True
        For recognition: whether the images to predict may be of known classes too.
    read_as : str, optional
        As for `load`: settles how a column or a file is read.
    seed : int, default 0
    device : str, optional
        Where a pretrained model runs, such as "cpu" or "cuda". By default, a graphics card if one can be used.

    Returns
    -------
    TaggingJob or RecognitionJob
        Call its `describe()`, `encode()`, `estimate()`, `fit()`, `predict()`, `save()` and `review()` in that order.
    """
    names_file: Any = new_names if os.path.isfile(os.path.expanduser(str(new_names))) else None
    leave_out = list(filter(None, map(_path, [predict, new_labels, answers, names_file])))  # not training data
    if task == "auto":
        task = tasks_of(dataset, new_labels, new_names, read_as, leave_out)[0]
    data = replace(read(dataset, task, seed, read_as=read_as, leave_out=leave_out), source=dataset)
    by_name = bool(data.images) and reads_names(features)
    shared = {
        "target": _target(data, predict),
        "features": features,
        "by_name": by_name,
        "device": device,
        "seed": seed,
    }

    if task == "recognition":
        if prevalence or answers:
            raise ValueError("prevalence and answers are for tagging, and this job has one class per image.")
        return _recognition_job(data, shared, _path(new_labels), new_names, generalized)

    source = read_new_labels(_path(new_labels) or data.new_labels, data.labels.columns, new_names, read_as)
    return _tagging_job(data, shared, source, prevalence, _answers_file(data, _path(answers)))


def check_job(parameters: Mapping[str, Any]) -> list[str]:
    """Raise any fault in the files that notebook 07's parameters name, or return the lines on how they were read."""
    wanted = inspect.signature(read_job).parameters
    job: Job = read_job(**{name: value for name, value in parameters.items() if name in wanted})
    return job.describe()


def _path(given: str | Path | None) -> Path | None:
    return Path(given).expanduser().resolve() if given else None


def _target(data: Any, predict: str | Path | None) -> Batch | None:
    """The images that `predict` names, or those in the data's folder of that name."""
    if not predict and data.folder and (data.folder / "predict").exists():
        predict = data.folder / "predict"
    if not predict:
        return None
    return images_in([predict]) if data.images else features_in([predict], data.X.shape[1], data.feature_names)


def _answers_file(data: Any, given: Path | None) -> Path:
    """The text file that answers are appended to. A workbook is read with the CSV file of the same name."""
    if given is None:
        return data_home() / f"answers/{data.source}.csv" if data.source in DATASETS else data.folder / "answers.csv"
    if not given.is_file():
        raise FileNotFoundError(f"The file of answers {given} does not exist. To start one there, make an empty file.")
    return given.with_suffix(".csv") if given.suffix.lower() == ".xlsx" else given


def _tagging_job(data: Any, shared: dict, source: NewLabels, prevalence: Any, answers_file: Path) -> TaggingJob:
    labels, counts = data.labels, counts_from(source, data.labels)
    log = AnswerLog(answers_file, collection_of(data), [*source.names, *labels])
    with_vectors = [] if data.text is None else list(data.text.index)

    # A label is new if it is asked for, or if under half of the images are annotated for it. When none is asked
    # for, those that only the answers or the ready features name take their place.
    annotated = labels.notna().mean()
    asked = source.names or [name for name in [*log.answers, *with_vectors] if name not in map(log.name, labels)]
    candidates = dict.fromkeys([*asked, *annotated.index[annotated < 0.5]])
    wanted = [label for label in candidates if annotated.get(label) != 1]

    if shared["by_name"]:
        check_names(wanted)
        blank = []
    else:  # noes alone say nothing of what a label looks like
        described = {*labels, *with_vectors, *(counts.labels if counts else ())}
        blank = [name for name in wanted if name not in described and 1 not in log.answers[log.name(name)].values()]

    notes, new = list(source.notes), [label for label in wanted if label not in blank]
    if blank and source.names and source.kind == "typed lines":
        raise ValueError(
            f"Only the name of {listed(blank)} is known. Finding things by name takes photographs and an image-text "
            'model: -p features siglip2. Or describe each by the known labels, as in "sink: stove, not sky".'
        )
    if blank:
        notes.append(f"Not scored, since no image has them and nothing ties them to known labels: {listed(blank, 50)}.")
    if source.names and not new:
        raise ValueError(
            f"No new label is left to score: {listed(asked)} are annotated already, or nothing describes them."
        )
    if not new and labels.empty:
        raise ValueError(NO_LABELS)

    stated = source.prevalence | read_prevalence(prevalence, [*new, *labels])  # the parameter wins over a line
    return TaggingJob(
        data=data, **shared, notes=notes, asked=new, source=source, counts=counts, prevalence=stated,
        answers_file=answers_file,
    )  # fmt: skip


def _recognition_job(data: Any, shared: dict, path: Path | None, new_names: Any, generalized: bool) -> RecognitionJob:
    attributes, names, notes = _described_classes(data, path, new_names)
    if attributes.columns.empty and names and all(data.y) and not data.unlabelled and shared["target"] is None:
        notes.append("There is nothing else to name, so these classes are ignored, and every image is named afresh.")
        attributes, data = pd.DataFrame(), replace(data, y=np.full_like(data.y, ""))

    spelling = {key(name): name for name in attributes.index}
    names = list(dict.fromkeys(spelling.setdefault(key(name), name) for name in names))
    bare = [name for name in names if name not in attributes.index]
    if bare or attributes.columns.empty:
        if attributes.shape[1]:
            notes.append(f"The attributes are not used, since there are none for {listed(bare)}. Names stand in.")
        attributes = pd.DataFrame(index=[*attributes.index, *bare])
        _check_names_will_do(data, attributes.index, shared["by_name"])
        check_names(bare if shared["by_name"] else [])

    known = set(data.y)
    new = [name for name in dict.fromkeys([*names, *attributes.index]) if name not in known]
    notes.append(f"New classes, which have no images yet: {listed(new, 50) or 'none'}.")
    return RecognitionJob(data=data, **shared, new=new, notes=notes, attributes=attributes, generalized=generalized)


def _described_classes(data: Any, path: Path | None, new_names: Any) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The attributes with any further rows, the names that the user lists, and notes on how they were read."""
    names, listing = read_names(new_names) if new_names else [], path or data.new_labels
    has_attributes = len(data.attributes.columns) > 0

    if listing and has_attributes and listing.suffix.lower() in TABLE_SUFFIXES:
        attributes, notes = add_classes(data.attributes, listing, data.read_as)
        return attributes, names, notes
    if listing and (path or not has_attributes):  # beside attributes, a new_labels.txt holds lines for tagging
        names += read_names(listing)
    return data.attributes, names, []


def _check_names_will_do(data: Any, classes: pd.Index, by_name: bool) -> None:
    """Refuse classes that have no attributes, unless their names can tell them apart."""
    if len(classes) < 2 or not (by_name or data.text is not None):
        raise ValueError(
            f"{data.source} needs attributes.csv or attributes.xlsx, with a row for each class. Or name two classes "
            'or more for an image-text model: -p features siglip2 and -p new_names "harbor, beach".'
        )
