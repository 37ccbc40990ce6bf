"""From a user's files to a job. No feature is extracted, so every fault in the files is raised at once."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.datasets.catalogue import DATASETS, read, tasks_of
from zslcore.own_data.answers import read_answers
from zslcore.own_data.batch import Batch, features_in, images_in, is_run
from zslcore.own_data.evidence import evidence_from, read_prevalence
from zslcore.own_data.job import Job, collection_of, reads_names
from zslcore.own_data.recognition import RecognitionJob
from zslcore.own_data.tagging import TaggingJob
from zslcore.readers.attributes import add_classes
from zslcore.readers.cells import key
from zslcore.readers.files import IMAGE_SUFFIXES, TABLE_SUFFIXES, visible_files, with_suffix
from zslcore.readers.limits import check_limit
from zslcore.readers.new_labels import read_names, read_new_labels
from zslcore.storage import data_home
from zslcore.validation import listed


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
    leave_out = _not_training_data(dataset, predict, new_labels, answers, new_names)
    if task == "auto":
        task = tasks_of(dataset, new_labels, new_names, read_as, leave_out)[0]
    data = read(dataset, task, seed, read_as=read_as, leave_out=leave_out)
    shared = {"data": data, "collection": collection_of(data), "target": _target(data, predict)}
    shared |= {"features": features, "seed": seed}

    if task == "recognition":
        if prevalence or answers:
            raise ValueError("prevalence and answers are for tagging, and this job has one class an image.")
        return _recognition_job(shared, _path(new_labels), new_names, generalized)

    built_in = data.folder is None or dataset in DATASETS
    answers_file = data_home() / "answers" / f"{dataset}.csv" if built_in else data.folder / "answers.csv"
    source = read_new_labels(_path(new_labels) or data.new_labels, data.labels.columns, new_names, read_as)
    return _tagging_job(shared, source, prevalence, _path(answers) or answers_file)


def check_job(parameters: Mapping[str, Any]) -> list[str]:
    """Raise any fault in the files that notebook 07's parameters name, or return the lines on how they were read."""
    wanted = inspect.signature(read_job).parameters
    job: Job = read_job(**{name: value for name, value in parameters.items() if name in wanted})
    return job.describe()


def _path(given: str | Path | None) -> Path | None:
    return Path(given).expanduser().resolve() if given else None


def _not_training_data(dataset: str | Path, predict: str | Path | None, *files: Any) -> list[Path]:
    """The paths among these parameters. A `predict` that holds all of the data set's images is the collection."""
    paths = [Path(file).expanduser() for file in files if isinstance(file, str | Path) and _is_file(file)]
    target, home = _path(predict), Path(dataset).expanduser().resolve()
    home = home.parent if home.is_file() else home
    if target is None or not target.is_relative_to(home):
        return paths

    others = visible_files(home, lambda folder: folder == target or is_run(folder))
    return [*paths, target] if target.is_file() or with_suffix(others, *IMAGE_SUFFIXES) else paths


def _is_file(given: str | Path) -> bool:
    return os.path.isfile(os.path.expanduser(given))  # unlike Path.is_file, it bears a list of names of any length


def _target(data: Any, predict: str | Path | None) -> Batch | None:
    """The images that `predict` names, or those in the data's folder of that name."""
    if not predict and data.folder and (data.folder / "predict").exists():
        predict = data.folder / "predict"
    if not predict:
        return None
    return images_in([predict]) if data.images else features_in([predict], data.X.shape[1])


def _needs_names(data: Any, names: list, otherwise: str) -> ValueError:
    """The error for bare names with features that cannot read them."""
    if not data.images:
        return ValueError(
            f"Only the name of {listed(names)} is known, which ready features cannot use. So {otherwise}."
        )
    return ValueError(
        f"Only the name of {listed(names)} is known. Finding things by name takes an image-text model:\n"
        f'  zslcore run your_own_data -p dataset "{data.folder or data.name}" -p features siglip '
        f'-p new_names "{", ".join(map(str, names[:10]))}"\n'
        f"Or {otherwise}."
    )


def _tagging_job(shared: dict, source: Any, prevalence: Any, answers_file: Path) -> TaggingJob:
    data, collection = shared["data"], shared["collection"]
    by_name = reads_names(data, shared["features"])
    asked = [] if source is None else list(source.names)
    notes = [] if source is None else list(source.notes)

    answers = read_answers(answers_file, collection.ids)
    Y = _with_answers(data.labels.reindex(range(len(collection))), asked, answers)
    if len(answers):
        notes.append(f"{len(answers):,} answers from {answers_file}, about {listed(answers['label'].unique(), 50)}.")

    # A label is new until it is annotated on half of the images, or for as long as the user asks for it.
    complete = data.labels.columns[data.labels.notna().all()]
    sparse = data.labels.columns[data.labels.notna().mean() < 0.5]
    new = [
        label
        for label in dict.fromkeys([*asked, *Y.columns.drop(data.labels.columns), *sparse])
        if label not in complete
    ]
    if annotated := [label for label in asked if label in complete]:
        notes.append(f"Annotated already, and so not new: {listed(annotated, 50)}.")
    check_limit("The job", len(complete.union(new)), "labels or classes")

    evidence = None if source is None else evidence_from(source, data.labels)
    described = [] if evidence is None else [label for label in evidence.described() if label in new]
    blank = (
        [] if by_name else [label for label in new if label not in described and Y.get(label, pd.Series()).max() != 1]
    )
    if bare := [label for label in blank if label in asked and source.kind == "typed lines"]:
        raise _needs_names(data, bare, 'describe each by the known labels, as in "sink: stove, not sky"')
    if blank:
        notes.append(f"Not scored, since no example shows them and nothing else mentions them: {listed(blank, 50)}.")

    new, Y = [label for label in new if label not in blank], Y.drop(columns=blank, errors="ignore")
    if not new and source is not None:
        raise ValueError(f"No new label is left to score. {' '.join(notes)}")
    if not new and Y.columns.empty:
        raise ValueError(
            f"{data.folder} has no label table (CSV or xlsx) and no COCO, VOC or YOLO annotations. Add them, "
            'or name what to look for: -p features siglip -p new_names "snow, boat". '
            "With a folder per class, add attributes.csv."
        )

    open_labels = list(dict.fromkeys([*new, *Y.columns[Y.isna().any()]]))
    stated = ({} if source is None else source.prevalence) | read_prevalence(prevalence, open_labels)
    stated = {label: share for label, share in stated.items() if label in open_labels}

    for label_kind, labels in _by_evidence(new, described, source, by_name, Y).items():
        notes.append(f"New labels, from {label_kind}: {listed(labels, 50)}.")
    if stated:
        notes.append(f"Stated prevalence: {', '.join(f'{label} {100 * share:g}%' for label, share in stated.items())}.")
    return TaggingJob(
        **shared, new=new, notes=notes, Y=Y, evidence=evidence, described=described, prevalence=stated,
        answers_file=answers_file,
    )  # fmt: skip


def _with_answers(Y: pd.DataFrame, asked: list, answers: pd.DataFrame) -> pd.DataFrame:
    """The annotations with the answers written over them. A label that only the answers name gets a column."""
    spelling = {key(label): label for label in [*asked, *Y.columns]}
    answers = answers.assign(label=[spelling.setdefault(key(label), label) for label in answers["label"]])

    Y = Y.astype(np.float32)
    for label, about in answers.groupby("label", sort=False):
        Y.loc[about["row"].to_numpy(), label] = about["answer"].to_numpy(np.float32)
    return Y


def _by_evidence(new: list, described: list, source: Any, by_name: bool, Y: pd.DataFrame) -> dict[str, list]:
    """The new labels, grouped by what is known of them."""
    groups: dict[str, list] = {}
    for label in new:
        kinds = ["their names"] * by_name + ([source.kind] if label in described else [])
        kinds += ["examples"] * (label in Y and bool(Y[label].notna().any()))
        groups.setdefault(" and ".join(kinds), []).append(label)
    return groups


def _recognition_job(shared: dict, path: Path | None, new_names: Any, generalized: bool) -> RecognitionJob:
    data, collection = shared["data"], shared["collection"]
    attributes, filed, notes = data.attributes, data.y != "", list[str]()
    names = read_names(new_names) if new_names else []

    # Beside an attribute table, a new_labels.txt that was not asked for holds lines for tagging.
    listing = path or data.new_labels
    if listing and listing.suffix.lower() in TABLE_SUFFIXES and len(attributes.columns):
        attributes, notes = add_classes(attributes, listing, data.read_as)
    elif listing and (path or attributes.columns.empty):
        names += read_names(listing)

    if attributes.columns.empty and filed.sum() == len(collection) and shared["target"] is None:
        notes.append("There is nothing else to name, so these classes are ignored, and every image is named afresh.")
        attributes, filed = pd.DataFrame(), np.zeros_like(filed)

    listed_already = set(map(key, attributes.index))
    bare = list({key(name): name for name in names if key(name) not in listed_already}.values())
    if bare or attributes.columns.empty:
        if not bare:
            raise ValueError(
                f"{data.folder} has no new class. Add attributes.csv with a row per class, "
                'or name the classes: -p features siglip -p new_names "harbor, beach".'
            )
        if not reads_names(data, shared["features"]):
            raise _needs_names(data, bare, "give every class a row in attributes.csv")
        if len(attributes.columns):
            notes.append(f"The attributes are not used, since there are none for {listed(bare)}. Names stand in.")
        attributes = pd.DataFrame(index=[*attributes.index, *bare])

    check_limit("The job", len(attributes), "labels or classes")
    new = attributes.index.difference(data.y[filed], sort=False).tolist()
    _check_new_classes(attributes.loc[new], generalized and filed.any())
    notes.append(f"New classes: {listed(new, 50) or 'none'}.")
    return RecognitionJob(**shared, new=new, notes=notes, attributes=attributes, filed=filed, generalized=generalized)


def _check_new_classes(rows: pd.DataFrame, among_known: bool) -> None:
    if len(rows) < 2 and not among_known:
        raise ValueError(f"There must be two new classes or more to choose between, not {len(rows)}.")
    if len(rows.columns) and (twins := rows.duplicated(keep=False)).any():
        raise ValueError(f"The new classes {listed(rows.index[twins])} have the same attributes as one another.")
