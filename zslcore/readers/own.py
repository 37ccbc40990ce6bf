"""Turn a user's files into a data set. Rows and labels are sorted by name, so their order never matters."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.datasets.dataset import RecognitionData, TaggingData, training_rows
from zslcore.readers.annotations import READERS
from zslcore.readers.attributes import read_attributes
from zslcore.readers.cells import key, one_spelling
from zslcore.readers.columns import class_column, declared_roles, image_column, label_roles
from zslcore.readers.files import ARRAY_SUFFIXES
from zslcore.readers.foreign import refuse_foreign
from zslcore.readers.label_tables import LabelTable, read_labels
from zslcore.readers.limits import check_limit
from zslcore.readers.matching import Matcher
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.ready_features import ReadyFeatures, read_features, stored_attributes, stored_labels
from zslcore.readers.sources import Sources, find_sources
from zslcore.readers.splits import copies_of_files, copies_of_rows, held_out_images, stable_share
from zslcore.readers.tables import IMAGE_HEADING, Table, read_table
from zslcore.validation import listed

HELD_OUT_IMAGES = 0.3
HELD_OUT_CLASSES = 0.25
FEWEST_IMAGES = 4


def read_own(
    path: Path, task: str, seed: int, split: str, read_as: str | None = None, leave_out: Iterable[str | Path] = ()
) -> TaggingData | RecognitionData:
    """Read a folder, or a file in it, for "tagging" or "recognition". The arguments are those of `catalogue.read`."""
    reading, excluded = Reading(read_as), tuple(map(Path, leave_out))
    sources = find_sources(path, reading, excluded)
    ready = None if sources.features is None else read_features(sources.features, reading)
    if ready is None and not sources.images:
        left_out = f", but for {listed(map(sources.name, sources.left_out))}, left out" if sources.left_out else ""
        raise ValueError(f"{sources.root} holds no images and no file of features{left_out}.")

    data = _tagging(sources, ready, seed) if task == "tagging" else _recognition(sources, ready, seed, split)
    _check_declared(sources)
    reading.note_names("Files that were not read", map(sources.name, sources.unread), 5)
    return replace(data, notes=data.notes + reading.notes, read_as=read_as, leave_out=excluded)


def own_offers(path: Path, read_as: str | None = None, leave_out: Iterable[str | Path] = ()) -> set[str]:
    """Which of "tagging" (labels), "recognition" (attributes) and "images" the files provide."""
    return _offers(find_sources(path, Reading(read_as), map(Path, leave_out)))


def own_tasks(
    path: Path, new_labels: Path | None = None, has_names: bool = False, read_as: str | None = None,
    leave_out: Iterable[str | Path] = (),
) -> tuple[str, ...]:  # fmt: skip
    """The tasks that the files suit, the likelier first, as `catalogue.tasks_of` explains."""
    sources = find_sources(path, Reading(read_as), map(Path, leave_out))
    offered, new_labels = _offers(sources), new_labels or sources.new_labels
    tasks = tuple(task for task in ("recognition", "tagging") if task in offered)
    is_typed = has_names or (new_labels is not None and new_labels.suffix.lower() == ".txt")
    return (tasks[::-1] if is_typed else tasks) or ("tagging", "recognition")


def _offers(sources: Sources) -> set[str]:
    is_arrays = sources.features is not None and sources.features.suffix.lower() in ARRAY_SUFFIXES
    stored = read_features(sources.features).arrays if sources.features and is_arrays else {}

    has_attributes = sources.attributes is not None or "attributes" in stored
    has_labels = bool(sources.annotations) or "labels" in stored
    if has_attributes and "labels" in stored:
        has_labels = min(stored["labels"].shape) > 1 and stored["labels"].ndim == 2
    elif has_attributes and list(sources.annotations) == ["table"]:  # more than each image's class
        table = read_table(sources.annotations["table"][0], sources.reading)
        roles = label_roles(table, image_column(table), True)
        has_labels = any(role not in ("ignore", "label") for role in roles.values())
    offers = {"tagging": has_labels, "recognition": has_attributes, "images": sources.features is None}
    return {name for name, offered in offers.items() if offered}


def _check_declared(sources: Sources) -> None:
    """Refuse a name in `read_as` that means nothing. It may be meant for the other task's table."""
    reading = sources.reading
    for path in filter(None, [sources.attributes, *sources.annotations.get("table", [])]):
        if reading.unused():
            declared_roles(read_table(path, reading))
    # A file about new labels may lie anywhere, and is read later.
    if unused := sorted(reading.unused(but=["captions", "lines"]) - {"decimal", "folders"}):
        raise ValueError(f"read_as names {listed(unused)}, but no such column, sheet, file or folder was read.")


def _tagging(sources: Sources, ready: ReadyFeatures | None, seed: int) -> TaggingData:
    if ready is not None and "labels" in ready.arrays:
        labels = stored_labels(ready)
        labels.index = _stored_ids(sources, ready, len(labels))
    else:
        labels = _annotated(sources, ready)

    if labels.shape[1]:
        used = (labels == 1).any()
        sources.reading.note_names("Left out, since no image has them", labels.columns[~used], 100)
        labels = labels[sorted(labels.columns[used], key=lambda name: (key(name), name))]
        if labels.shape[1] < 2:
            how = " ".join(sources.reading.notes)
            raise ValueError(f"{sources.root}: at least two labels need an image that has them. {how}")
        check_limit(sources.root, labels.shape[1], "labels or classes")
        _check_enough(sources, len(labels))

    rows = _rows(sources, ready, labels.index)
    if len(copies := _copies(rows)):
        sources.reading.note_names(f"{len(copies):,} images are copies, kept on one side of the split", copies, 4)
    train = ~held_out_images(rows["ids"], rows["groups"], HELD_OUT_IMAGES, seed)

    found = f"{labels.shape[1]:,} labels: {listed(labels, 50)}." if labels.shape[1] else "No annotations were found."
    return TaggingData(**rows, labels=labels.loc[rows["ids"]].reset_index(drop=True), train=train, notes=[found])


def _annotated(sources: Sources, ready: ReadyFeatures | None) -> pd.DataFrame:
    """The labels by image. Annotations in several formats must agree; without any, there are no columns."""
    found = {}
    for kind, files in sources.annotations.items():
        if kind == "table":
            found[kind] = read_labels([_label_table(sources, ready, path) for path in files], sources.reading)
        elif ready is None and len(labels := READERS[kind](sources, files)):
            sources.reading.note(f"Read as {kind} annotations. An object that is not marked means no.")
            found[kind] = labels
        elif ready is None and kind == "YOLO":
            raise ValueError(f"{files[0]} names YOLO's classes, but no split has label files that match its images.")
    if not found and ready is not None:
        raise ValueError(f"{sources.root} has features, but no label table (CSV or xlsx).")
    if not found:
        return pd.DataFrame(index=pd.Index(sources.images), columns=pd.Index([], dtype=object), dtype=np.float32)

    def positives(labels: pd.DataFrame) -> set:
        rows, columns = np.nonzero(labels.to_numpy() == 1)
        return set(zip(labels.index[rows], labels.columns[columns], strict=True))

    first, *others = found.values()
    if any(positives(other) != positives(first) for other in others):
        names = {kind: sources.name(sources.annotations[kind][0]) if kind == "table" else kind for kind in found}
        readings = {name: setting(name, "labels") for name in names.values()}
        raise ambiguous(f"{sources.root} has annotations in several formats, and they differ.", readings)
    return first


def _label_table(sources: Sources, ready: ReadyFeatures | None, path: Path) -> LabelTable:
    table, image = _open_table(sources, ready, path)
    images = _row_ids(sources, ready, table, image)
    return LabelTable(table, label_roles(table, image, sources.attributes is not None), images)


def _open_table(sources: Sources, ready: ReadyFeatures | None, path: Path) -> tuple[Table, str | None]:
    """A label table and its column of images. A heading that names an image is a row."""
    refuse_foreign([path])
    table = read_table(path, sources.reading)
    image = image_column(table)
    may_be_row = ready is None and table.header_row and image and not IMAGE_HEADING.fullmatch(key(image))
    if may_be_row and sources.matcher.matches(str(image), path):
        table = table.without_header()
        image = image_column(table)
    return table, image


def _row_ids(sources: Sources, ready: ReadyFeatures | None, table: Table, image: str | None) -> list[str]:
    """The image that each row is about. The rows of images that are left out are taken out of the table."""
    if image is None and ready is None:
        remedy = f"If it holds no labels, say so: {setting(sources.name(table.path), 'ignore')}"
        raise ValueError(f'{table.path} needs a column called "image", with the images\' file names. {remedy}')
    if ready is not None and (ready.ids is None or image is None):
        sources.reading.note(f"Rows of {ready.path.name} and of {table.path.name} are matched by their order.")
        return _numbered_rows(ready, len(table.cells)) if image is None else table.cells[image].tolist()

    matcher = None if ready is None else Matcher(ready.ids or [], sources.root, sources.reading)
    found = sources.locate([(f"row {row}", name) for row, name in table.cells[image].items()], table.path, matcher)
    if None in found:
        table.cells = table.cells[[name is not None for name in found]]
    return [name for name in found if name is not None]


def _numbered_rows(ready: ReadyFeatures, n_rows: int) -> list[str]:
    ids = ready.ids or [f"row {i + 1}" for i in range(n_rows)]
    if len(ids) != n_rows or len(set(ids)) < n_rows:
        raise ValueError(f"{ready.path} has {len(set(ids))} different row names, but there are labels for {n_rows}.")
    return ids


def _stored_ids(sources: Sources, ready: ReadyFeatures, n_rows: int) -> list[str]:
    """The rows' names, when the labels are stored with the features. Other annotations are then not read."""
    sources.reading.note(f"The labels are those in {ready.path.name}.")
    sources.unread = [file for file in sources.unread if file.suffix != ".xml"] + sources.annotations.get("table", [])
    return _numbered_rows(ready, n_rows)


def _recognition(sources: Sources, ready: ReadyFeatures | None, seed: int, split: str) -> RecognitionData:
    folders = {} if ready else {image: image.split("/")[:-1] for image in sources.images}
    listed_classes, column = _listed_classes(sources, ready)
    attributes = _attributes(sources, ready, {*listed_classes, *(name for path in folders.values() for name in path)})
    classes = _classes(sources, listed_classes, column, folders, attributes)

    if attributes is None:
        attributes = pd.DataFrame(index=pd.Index(sorted(set(classes) - {""}, key=key), dtype=object), dtype=float)
        check_limit(sources.root, len(attributes), "labels or classes")
    if len(attributes):
        _check_enough(sources, len(classes))
    rows = _rows(sources, ready, classes.index)
    y = classes[rows["ids"]].to_numpy(object)

    names = np.unique(y)
    if attributes.shape[1]:
        twins = attributes.index[attributes.duplicated(keep=False)]
        sources.reading.note_names("Classes that share a row of attributes with another", twins)
        names = names[~attributes.loc[names].duplicated().to_numpy()]  # held-out twins could not be told apart
    held_out = names[stable_share(names, HELD_OUT_CLASSES, seed, 2)]
    train = training_rows(y, split, seed, {"random": list(held_out)}) & (y != "")

    if len(copies := _copies(rows)):
        what = f"{len(copies):,} images are copies; none is trained on while another is held out"
        sources.reading.note_names(what, copies, 4)
        train &= ~np.isin(rows["groups"], rows["groups"][~train])

    found = [f"{len(attributes):,} classes: {listed(attributes.index, 50)}." if len(attributes) else "No classes."]
    found += [f"{attributes.shape[1]:,} attributes: {listed(attributes, 20)}."] * bool(attributes.shape[1])
    return RecognitionData(**rows, y=y, attributes=attributes, train=train, split=Path(split).name, notes=found)


def _listed_classes(sources: Sources, ready: ReadyFeatures | None) -> tuple[pd.Series, str]:
    """The classes that an array or a label table gives to the images, and where they stand."""
    if ready is not None and "labels" in ready.arrays:
        classes = np.ravel(ready.arrays["labels"])
        if classes.size not in ready.arrays["labels"].shape:
            raise ValueError(f"{ready.path} has a matrix of labels, but recognition needs one class an image.")
        return pd.Series(classes, _stored_ids(sources, ready, len(classes))).astype(str).str.strip(), ready.path.name

    pairs, column = list[tuple[str, str]](), None
    for path in sources.annotations.get("table", []):
        table, image = _open_table(sources, ready, path)
        if (column := class_column(table, image)) is None:
            sources.reading.note(f'{path.name} has no column "class", and is not used for recognition.')
        else:
            pairs += zip(_row_ids(sources, ready, table, image), table.cells[column], strict=True)
    classes = pd.Series([name for _, name in pairs], [image for image, _ in pairs], dtype=object)
    if ready is not None and not pairs:
        raise ValueError(f'{sources.root} needs labels.csv, with a column called "class".')
    return classes[classes != ""] if ready is None or ready.ids else classes, column or ""


def _attributes(sources: Sources, ready: ReadyFeatures | None, classes: set[str]) -> pd.DataFrame | None:
    if sources.attributes is not None:
        return read_attributes(sources.attributes, sources.reading, classes)
    return stored_attributes(ready) if ready is not None and "attributes" in ready.arrays else None


def _classes(
    sources: Sources, in_table: pd.Series, column: str, folders: dict[str, list[str]], attributes: pd.DataFrame | None
) -> pd.Series:
    """Each image's class, as the attribute table spells it: the one listed for it, or else its folder."""
    reading = sources.reading
    row_of = {} if attributes is None else {key(name): name for name in attributes.index}
    is_row = {name: key(name) in row_of for name in {name for path in folders.values() for name in path}}
    in_folder = {
        image: ([name for name in path if is_row[name]] or path)[-1] for image, path in folders.items() if path
    }
    is_class = {name: is_row[name] or (attributes is None and in_table.empty) for name in set(in_folder.values())}

    # Beside class folders, a column that is not headed "class" and names no classes is the other task's.
    if any(is_class.values()) and "class" not in key(column) and not set(map(key, set(in_table))) <= row_of.keys():
        reading.note(f"The column {column!r} holds other names than the classes, and is not used for recognition.")
        in_table = in_table.iloc[:0]
    if len(in_table):
        reading.note(f"The images' classes come from {column!r}.")
        in_folder = {image: name for image, name in in_folder.items() if is_class[name]}
    elif attributes is None and len(is_class) < 2:
        return pd.Series("", list(folders), dtype=object)

    written = {*in_table, *in_folder.values()}
    spelling = one_spelling([*in_table, *in_folder.values()])
    if attributes is not None:
        if absent := sorted(name for name in written if key(name) not in row_of):
            hint = " It looks transposed." if set(map(key, absent)) <= set(map(key, attributes)) else ""
            hint += "" if len(in_table) else f" A folder can be left out: {setting(absent[0], 'ignore')}"
            raise ValueError(f"{sources.attributes or column} has no row for the classes {listed(absent)}.{hint}")
        spelling = {name: row_of[key(name)] for name in written}
    reading.note_spellings(spelling)

    by_image = in_table.map(spelling).groupby(level=0, sort=False)
    if (torn := by_image.nunique() > 1).any():
        raise ValueError(f"{column!r} gives more than one class to {listed(torn.index[torn])}.")
    classes = by_image.first().to_dict()
    moved = [image for image, name in in_folder.items() if classes.get(image, spelling[name]) != spelling[name]]
    reading.note_names(f"{len(moved):,} images lie in another class's folder, and the table is followed", moved, 5)
    if unlisted := {image: spelling[name] for image, name in in_folder.items() if image not in classes}:
        reading.note(f"{len(unlisted):,} images have the class of the folder that they lie in.")
    if not classes and not unlisted:
        raise ValueError(f"{sources.root} has no folder of images for any class, and no table of image and class.")
    return pd.Series(classes | unlisted, dtype=object)


def _check_enough(sources: Sources, n_images: int) -> None:
    if n_images < FEWEST_IMAGES:
        how = " ".join(sources.reading.notes)
        raise ValueError(f"{sources.root} has {n_images} annotated images, which is too few to learn from. {how}")


def _rows(sources: Sources, ready: ReadyFeatures | None, ids: pd.Index) -> dict[str, Any]:
    """The fields that both kinds of data set share."""
    ordered, content = sorted(ids), dict[str, Any]()
    if ready is None:
        unlabelled = sorted(set(sources.images) - set(ids))
        content["images"] = [sources.root / name for name in ordered]
        content["unlabelled"] = [sources.root / name for name in unlabelled]
        content["groups"] = copies_of_files(content["images"])
    else:
        by_name = ready.ids is not None and ids.isin(ready.ids).all()
        stored = pd.Index(ready.ids if by_name else ids)
        if stored.has_duplicates:
            raise ValueError(f"{ready.path} has more than one row for {listed(stored[stored.duplicated()])}.")
        X, unlabelled = ready.features(len(stored)), stored.difference(ids).tolist()
        ordered = ordered if by_name else list(ids)
        content["X"] = X[stored.get_indexer(ordered)] if by_name else X
        content["groups"] = copies_of_rows(content["X"])

    sources.reading.note_names(f"{len(unlabelled):,} images have no annotation, and are not trained on", unlabelled, 3)
    root = sources.root
    return {"name": root.name, "ids": ordered, "folder": root, "new_labels": sources.new_labels, **content}


def _copies(rows: dict[str, Any]) -> pd.Index:
    """The images that have a copy, with each beside its copies."""
    groups = pd.Series(rows["groups"], rows["ids"])
    return groups[groups.duplicated(keep=False)].sort_values(kind="stable").index
