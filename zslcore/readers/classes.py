"""Each image's class: the one that an array or a table lists for it, or else its folder."""

import pandas as pd

from zslcore.readers.attributes import read_attributes
from zslcore.readers.cells import UNKNOWN, key, meaning, one_spelling, split_names
from zslcore.readers.columns import class_column, declared_as
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import setting
from zslcore.readers.ready_features import stored_attributes, stored_classes
from zslcore.readers.rows import matched_rows, open_table
from zslcore.readers.sources import Sources
from zslcore.readers.tables import Table
from zslcore.validation import listed


def read_classes(sources: Sources) -> tuple[pd.Series, pd.DataFrame]:
    """The class of each image that has one, and the attributes, whose spelling the classes get.

    Without an attribute table, the attributes have no columns. Without any classes, every image's class is "".
    """
    folders = {image: path for image in sources.row_names if not sources.ready and (path := image.split("/")[:-1])}
    folder_names = {name for path in folders.values() for name in path}
    tables = _class_columns(sources)
    attributes = _attributes(sources, folder_names.union(*(table.cells[column] for table, _, column in tables)))
    row_of = {key(name): name for name in attributes.index}

    # An image's folder is the nearest one that has attributes. If nothing names classes, it is the one that it lies in.
    described = {name for name in folder_names if key(name) in row_of}
    in_list = _listed_classes(sources, tables, row_of, must_be_classes=bool(row_of and not described))
    in_folder = {image: ([name for name in path if name in described] or path)[-1] for image, path in folders.items()}
    in_folder = {image: name for image, name in in_folder.items() if name in described or in_list.empty}

    if in_list.empty and not (row_of or sources.ready) and len(set(in_folder.values())) < 2:
        return pd.Series("", sources.images, dtype=object), attributes

    spelling = _spelling(sources, [*in_list, *in_folder.values()], attributes)
    classes = _combined(sources, in_list.map(spelling), {image: spelling[name] for image, name in in_folder.items()})
    if not row_of:
        attributes = pd.DataFrame(index=pd.Index(sorted(set(classes), key=key), dtype=object))
        check_limit(sources.root, len(attributes), "labels or classes")
    return classes, attributes


def _class_columns(sources: Sources) -> list[tuple[Table, str | None, str]]:
    """Each label table that may hold classes, with its column of images and its column of classes."""
    found = []
    for path in sources.annotations.get("table", []):
        table, image = open_table(sources, path)
        if (image or sources.ready) and (column := class_column(table, image)):
            found.append((table, image, column))
        else:
            sources.reading.note(f'{path.name} lacks a column "image" or "class", and is not used for recognition.')
    return found


def _attributes(sources: Sources, classes: set[str]) -> pd.DataFrame:
    if sources.attributes:
        return read_attributes(sources.attributes, sources.reading, classes)
    if sources.ready and "attributes" in sources.stored:
        return stored_attributes(sources.ready)
    return pd.DataFrame(index=pd.Index([], dtype=object))


def _listed_classes(sources: Sources, tables: list, row_of: dict[str, str], must_be_classes: bool) -> pd.Series:
    """The classes by image. A column not headed "class" is the other task's, unless all its cells are classes."""
    if sources.ready and "labels" in sources.stored:
        return stored_classes(sources.ready)

    pairs = list[tuple[str, str]]()
    for table, image, column in tables:
        written = filter(None, table.cells[column].unique())
        names = {name for name in written if meaning(name) != UNKNOWN or key(name) in row_of}
        are_classes = all(key(name) in row_of if row_of else len(split_names(name)) == 1 for name in names)
        where = f"the column {column!r} of {table.path.name}"
        if not (must_be_classes or are_classes or "class" in key(column) or declared_as(table, "class")):
            sources.reading.note(f"Not used for recognition, since not all its cells are classes: {where}.")
            continue

        sources.reading.note(f"The images' classes come from {where}.")
        table, images = matched_rows(sources, table, image)
        if sources.ready and (silent := ~table.cells[column].isin(names)).any():
            raise table.error(silent.idxmax(), column, "the image has no class.")
        pairs += [(image, name) for image, name in zip(images, table.cells[column], strict=True) if name in names]
    return pd.Series([name for _, name in pairs], [image for image, _ in pairs], dtype=object)


def _spelling(sources: Sources, names: list[str], attributes: pd.DataFrame) -> dict[str, str]:
    """Each name as the attribute table spells it, or else as it is mostly spelt."""
    row_of = {key(name): name for name in attributes.index}
    spelling = {name: row_of.get(key(name), best) for name, best in one_spelling(names).items()}
    if row_of and (absent := sorted(name for name in spelling if key(name) not in row_of)):
        is_transposed = set(map(key, absent)) <= set(map(key, attributes.columns))
        hint = "It looks transposed." if is_transposed else f"To leave out a folder: {setting('old/', 'ignore')}"
        source = sources.attributes or sources.features
        raise ValueError(f"{source} has no row for the classes {listed(absent)}. {hint}")
    sources.reading.note_spellings(spelling)
    return spelling


def _combined(sources: Sources, in_list: pd.Series, in_folder: dict[str, str]) -> pd.Series:
    """A listed class comes before the folder's."""
    by_image = in_list.groupby(level=0, sort=False)
    if (torn := by_image.nunique() > 1).any():
        raise ValueError(f"{sources.root}: the labels give more than one class to {listed(torn.index[torn])}.")
    classes = by_image.first().to_dict()

    moved = [image for image, name in in_folder.items() if classes.get(image, name) != name]
    unlisted = {image: name for image, name in in_folder.items() if image not in classes}
    sources.reading.note_names(f"{len(moved):,} images lie in another class's folder; the table is followed", moved, 5)
    sources.reading.note_names(f"{len(unlisted):,} images have the class of their folder", unlisted, 3)
    if not classes and not unlisted:
        raise ValueError(f'{sources.root} needs a folder per class, or labels.csv with a column called "class".')
    return pd.Series(classes | unlisted, dtype=object)
