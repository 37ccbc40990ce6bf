"""Each image's class: the one that an array or a table lists for it, or else its folder."""

import pandas as pd

from zslcore.readers.attributes import OTHER_COLUMN, read_attributes
from zslcore.readers.cells import BLANK, UNKNOWN, key, meaning
from zslcore.readers.columns import class_column, image_column
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import setting
from zslcore.readers.rows import matched_rows
from zslcore.readers.sources import Sources
from zslcore.readers.tables import read_table
from zslcore.validation import listed


def read_classes(sources: Sources) -> tuple[pd.Series, pd.DataFrame]:
    """The class of each image that has one, and the attributes, whose spelling the classes get.

    Without an attribute table, the attributes have no columns. Without any classes, every image's class is "".
    """
    attributes, reading = _attributes(sources), sources.reading
    row_of = {key(name): name for name in attributes.index}

    # An image's folder is the nearest one that has attributes. If nothing names classes, it is the one that it lies in.
    folders = {} if sources.ready else {image: path for image in sources.images if (path := image.split("/")[:-1])}
    in_folder = {image: name for image, path in folders.items() for name in path if key(name) in row_of}
    in_list = _listed_classes(sources, row_of)
    if not in_list:
        in_folder = {image: path[-1] for image, path in folders.items()} | in_folder
        if not (row_of or sources.ready) and len(set(in_folder.values())) < 2:
            return pd.Series("", list(sources.images), dtype=object), attributes

    reading.note_names("These images have the class of their folder", sorted(in_folder.keys() - in_list), 3)
    classes = pd.Series(in_folder | in_list, dtype=object)
    if classes.empty:
        raise ValueError(f'{sources.root} needs a folder per class, or labels.csv with a column called "class".')

    if not row_of:
        classes = classes.map(reading.one_spelling(classes))
        attributes = pd.DataFrame(index=sorted(set(classes), key=key))
        check_limit(sources.root, len(attributes), "labels or classes")
        return classes, attributes
    spelt = classes.map(key).map(row_of)
    if absent := sorted(set(classes[spelt.isna()])):
        raise ValueError(
            f"{sources.attributes or sources.features} has no row for the classes {listed(absent)}. It needs a row "
            f"per class, so it must not be transposed. {OTHER_COLUMN} "
            f"To leave out a folder: {setting('old/', 'ignore')}"
        )
    return spelt, attributes


def _attributes(sources: Sources) -> pd.DataFrame:
    if sources.attributes:
        return read_attributes(sources.attributes, sources.reading)
    if (stored := sources.stored).attributes is not None:
        return stored.by_name(stored.attributes, "attributes")
    return pd.DataFrame(index=stored.names)


def _listed_classes(sources: Sources, row_of: dict[str, str]) -> dict[str, str]:
    """The classes by image. A blank, or a mark such as N/A that is no class, says nothing."""
    if sources.stored.labels is not None:
        return sources.stored.classes()

    classes: dict[str, str] = {}
    for path in sources.tables:
        table = read_table(path, sources.reading)
        column = class_column(table, image := image_column(table))
        if not (column and (image or sources.ready)):
            sources.reading.note(f'{path.name} is not used for recognition, which needs columns "image" and "class".')
            continue

        sources.reading.note(f"The images' classes come from the column {column!r} of {path.name}.")
        table, images = matched_rows(sources, table, image)
        for name, found in zip(table.cells[column], images, strict=True):
            folded = key(name)
            is_class = meaning(name) not in (BLANK, UNKNOWN) or folded in row_of
            is_wrong = key(classes.setdefault(found, name)) != folded if is_class else sources.ready
            if is_wrong:  # an image with no class is left out, but a row of features cannot be
                remedy = f"If the table is for tagging: {setting(column, 'tags')}"
                raise ValueError(f"{path} must give one class to {found!r}. {remedy}")
    return classes
