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
from zslcore.own_data.answers import read_answers
from zslcore.own_data.batch import Batch, features_in, images_in
from zslcore.own_data.evidence import evidence_from, read_prevalence
from zslcore.own_data.job import Job, collection_of, reads_names
from zslcore.own_data.recognition import RecognitionJob
from zslcore.own_data.tagging import TaggingJob
from zslcore.readers.attributes import add_classes
from zslcore.readers.cells import key
from zslcore.readers.files import TABLE_SUFFIXES
from zslcore.readers.limits import check_limit
from zslcore.readers.new_labels import NewLabels, TypedLines, read_names, read_new_labels
from zslcore.storage import data_home
from zslcore.validation import listed

NO_LABELS = (
    "The folder has no label table (CSV or xlsx) and no COCO, VOC or YOLO annotations. Add them, or name what to "
    'look for: -p features siglip -p new_names "snow, boat". With a folder per class, add attributes.csv.'
)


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
        The yes and no about single images. By default, answers.csv in the folder.
    predict : path, optional
        The images to predict. By default the folder "predict" in it, or else the collection itself.
    task : {"auto", "tagging", "recognition"}, default "auto"
    features : str, default "fisher"
        As for `load`. A name alone is evidence only with an image-text model, such as "siglip".
    generalized : bool, default True
        For recognition: whether the images to predict may be of known classes too.
    read_as : str, optional
        As for `load`: settles how a column or a file is read.
    seed : int, default 0

    Returns
    -------
    TaggingJob or RecognitionJob
        Call its `describe()`, `encode()`, `estimate()`, `fit()`, `review()`, `predict()` and `save()` in that order.
    """
    leave_out = _not_training_data(new_names, predict, new_labels, answers)
    if task == "auto":
        task = tasks_of(dataset, new_labels, new_names, read_as, leave_out)[0]
    data = replace(read(dataset, task, seed, read_as=read_as, leave_out=leave_out), source=dataset)
    shared = {"data": data, "collection": collection_of(data), "target": _target(data, predict)}
    shared |= {"features": features, "seed": seed}

    if task == "recognition":
        if prevalence or answers:
            raise ValueError("prevalence and answers are for tagging, and this job has one class an image.")
        return _recognition_job(shared, _path(new_labels), new_names, generalized)

    built_in = data.folder is None or dataset in DATASETS
    answers_file = data_home() / "answers" / f"{dataset}.csv" if built_in else data.folder / "answers.csv"
    source = read_new_labels(_path(new_labels) or data.new_labels, data.labels.columns, new_names, read_as)
    return _tagging_job(shared, source or TypedLines({}), prevalence, _path(answers) or answers_file)


def check_job(parameters: Mapping[str, Any]) -> list[str]:
    """Raise any fault in the files that notebook 07's parameters name, or return the lines on how they were read."""
    wanted = inspect.signature(read_job).parameters
    job: Job = read_job(**{name: value for name, value in parameters.items() if name in wanted})
    return job.describe()


def _path(given: str | Path | None) -> Path | None:
    return Path(given).expanduser().resolve() if given else None


def _not_training_data(new_names: Any, *paths: str | Path | None) -> list[Path]:
    """The paths among the parameters. `new_names` is one only if it is a file: a label may share a folder's name."""
    is_file = os.path.isfile(os.path.expanduser(str(new_names)))
    return [Path(path).expanduser() for path in [*paths, new_names if is_file else None] if path]


def _target(data: Any, predict: str | Path | None) -> Batch | None:
    """The images that `predict` names, or those in the data's folder of that name."""
    if not predict and data.folder and (data.folder / "predict").exists():
        predict = data.folder / "predict"
    if not predict:
        return None
    return images_in([predict]) if data.images else features_in([predict], data.X.shape[1], data.feature_names)


def _needs_names(data: Any, task: str, names: list, otherwise: str) -> ValueError:
    """The error for bare names with features that cannot read them."""
    problem = f"Only the name of {listed(names)} is known"
    if not data.images:
        return ValueError(f"{problem}, which ready features cannot use. So {otherwise}.")

    job = f'-p dataset "{data.source}"' + " -p task recognition" * (task == "recognition")
    return ValueError(
        f"{problem}. Finding things by name takes an image-text model, as in:\n"
        f'  zslcore run your_own_data {job} -p features siglip -p new_names "{", ".join(map(str, names))}"\n'
        f"Or {otherwise}."
    )


def _tagging_job(shared: dict, source: NewLabels, prevalence: Any, answers_file: Path) -> TaggingJob:
    data, collection, notes = shared["data"], shared["collection"], list(source.notes)
    by_name = reads_names(data, shared["features"])

    answers = read_answers(answers_file, collection.ids)
    Y = _with_answers(data.labels.reindex(range(len(collection))), source.names, answers)
    if len(answers):
        notes.append(f"{len(answers):,} answers from {answers_file}, about {listed(answers['label'].unique(), 50)}.")

    wanted = _wanted(source.names, data.labels, Y, notes)
    evidence = evidence_from(source, data.labels)
    described = [label for label in evidence.described() if label in wanted]
    kinds = {label: _kinds(by_name, source.kind * (label in described), Y.get(label)) for label in wanted}

    new, blank = [label for label in wanted if kinds[label]], [label for label in wanted if not kinds[label]]
    if isinstance(source, TypedLines) and (bare := [label for label in blank if label in source.names]):
        raise _needs_names(data, "tagging", bare, 'describe each by the known labels, as in "sink: stove, not sky"')
    if not isinstance(source, TypedLines) and (silent := [n for n in source.names if n in new and n not in described]):
        notes.append(f"The {source.kind} do not tie these to known labels, and so add nothing: {listed(silent, 50)}.")
    if blank:
        notes.append(f"Not scored, since no image has them and nothing ties them to known labels: {listed(blank, 50)}.")
    Y = Y.drop(columns=blank, errors="ignore")
    if not new and (source.names or Y.columns.empty):
        raise ValueError(f"No new label is left to score. {' '.join(notes)}" if wanted or source.names else NO_LABELS)

    for kind in dict.fromkeys(kinds[label] for label in new):
        notes.append(f"New labels, from {kind}: {listed((label for label in new if kinds[label] == kind), 50)}.")
    stated = _stated(source.prevalence, prevalence, [*new, *Y.columns[Y.isna().any()]], notes)
    return TaggingJob(
        **shared, new=new, notes=notes, Y=Y, evidence=evidence, described=described, prevalence=stated,
        answers_file=answers_file,
    )  # fmt: skip


def _wanted(asked: list, labels: pd.DataFrame, Y: pd.DataFrame, notes: list[str]) -> list:
    """The labels that are asked for, that only the answers name, or that under half of the images are annotated for."""
    annotated = labels.notna().mean()
    complete, sparse = labels.columns[annotated == 1], labels.columns[annotated < 0.5]
    if needless := [label for label in asked if label in complete]:
        notes.append(f"Annotated already, and so not new: {listed(needless, 50)}.")

    candidates = dict.fromkeys([*asked, *Y.columns.drop(labels.columns), *sparse])
    check_limit("With the answers, the job", len({*labels, *candidates}), "labels or classes")
    return [label for label in candidates if label not in complete]


def _kinds(by_name: bool, source: str, column: pd.Series | None) -> str:
    """What is known of a label, in words. Noes alone say nothing of what it looks like."""
    kinds = [kind for kind in ("their names" * by_name, source) if kind]
    has_examples = column is not None and (column.notna() if kinds else column == 1).any()
    return " and ".join([*kinds, "examples"] if has_examples else kinds)


def _stated(in_lines: dict, parameter: Any, labels: list, notes: list[str]) -> dict:
    """The prevalence that the user gives to any of these labels. The parameter wins over a line."""
    stated = {label: share for label, share in in_lines.items() if label in labels}
    stated |= read_prevalence(parameter, list(dict.fromkeys(labels)))
    if stated:
        notes.append(f"Stated prevalence: {', '.join(f'{label} {100 * share:g}%' for label, share in stated.items())}.")
    return stated


def _with_answers(Y: pd.DataFrame, asked: list, answers: pd.DataFrame) -> pd.DataFrame:
    """The annotations with the answers written over them. A label that only the answers name gets a column."""
    spelling = {key(label): label for label in [*asked, *Y.columns]}
    answers = answers.assign(label=[spelling.setdefault(key(label), label) for label in answers["label"]])

    Y = Y.astype(np.float32)
    for label, about in answers.groupby("label", sort=False):
        Y.loc[about["row"].to_numpy(), label] = about["answer"].to_numpy(np.float32)
    return Y


def _recognition_job(shared: dict, path: Path | None, new_names: Any, generalized: bool) -> RecognitionJob:
    data, filed = shared["data"], shared["data"].y != ""
    attributes, names, notes = _described_classes(data, path, new_names)

    if attributes.columns.empty and names and filed.sum() == len(shared["collection"]) and shared["target"] is None:
        notes.append("There is nothing else to name, so these classes are ignored, and every image is named afresh.")
        attributes, filed = pd.DataFrame(), np.zeros_like(filed)

    spelling = {key(name): name for name in attributes.index}
    names = list(dict.fromkeys(spelling.setdefault(key(name), name) for name in names))
    bare = [name for name in names if name not in attributes.index]
    if bare or attributes.columns.empty:
        _check_names_will_do(shared, bare, len(attributes))
        if len(attributes.columns):
            notes.append(f"The attributes are not used, since there are none for {listed(bare)}. Names stand in.")
        attributes = pd.DataFrame(index=[*attributes.index, *bare])
    check_limit("With the new names, the job", len(attributes), "labels or classes")

    known = set(data.y[filed])
    new = [name for name in dict.fromkeys([*names, *attributes.index]) if name not in known]
    if len(attributes.columns) and (twins := attributes.loc[new].duplicated(keep=False)).any():
        raise ValueError(f"The new classes {listed(twins.index[twins])} have the same attributes as one another.")
    if len(known) == 1:
        raise ValueError(f"All the images are of the class {listed(known)}, and it takes two classes to learn from.")

    notes.append(f"New classes, which have no images yet: {listed(new, 50) or 'none'}.")
    return RecognitionJob(**shared, new=new, notes=notes, attributes=attributes, filed=filed, generalized=generalized)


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


def _check_names_will_do(shared: dict, bare: list, n_listed: int) -> None:
    """Refuse classes that have no attributes, unless their names can tell them apart."""
    data = shared["data"]
    by_name = reads_names(data, shared["features"])
    if bare and not by_name:
        raise _needs_names(data, "recognition", bare, "give every class a row in attributes.csv")
    if not by_name or n_listed + len(bare) < 2:
        raise ValueError(
            f"{data.source} needs attributes.csv or attributes.xlsx, with a row per class; "
            'or the names of two classes or more: -p features siglip -p new_names "harbor, beach".'
        )
