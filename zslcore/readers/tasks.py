"""Which tasks a user's files suit. This is the one place that infers a task."""

from collections.abc import Iterable
from pathlib import Path

from zslcore.readers.columns import class_column, free_columns, has_plural_heading, is_yes_no
from zslcore.readers.files import ARRAY_SUFFIXES
from zslcore.readers.reading import Reading
from zslcore.readers.ready_features import read_features
from zslcore.readers.rows import open_table
from zslcore.readers.sources import Sources, find_sources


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

    # Beside attributes, labels must be more than each image's class.
    if "labels" in stored:
        has_labels = not has_attributes or (stored["labels"].ndim == 2 and min(stored["labels"].shape) > 1)
    elif has_attributes and list(sources.annotations) == ["table"]:
        has_labels = _has_tags(sources, sources.annotations["table"][0])
    else:
        has_labels = bool(sources.annotations)

    offers = {"tagging": has_labels, "recognition": has_attributes, "images": sources.features is None}
    return {name for name, offered in offers.items() if offered}


def _has_tags(sources: Sources, path: Path) -> bool:
    """Whether a table has a column of lists, several yes/no columns, or several classes for an image."""
    table, image = open_table(sources, path)
    others, column = free_columns(table, image), class_column(table, image)
    pairs = table.cells[list(filter(None, [image, column]))].drop_duplicates()
    repeats = image is not None and pairs[image].duplicated().any()
    return repeats or any(map(has_plural_heading, others)) or sum(is_yes_no(table, other) for other in others) > 1
