"""Which tasks a user's files suit. This is the one place that infers a task."""

from collections.abc import Iterable
from pathlib import Path

from zslcore.readers.columns import class_column, free_columns, has_plural_heading, has_several_rows, is_yes_no
from zslcore.readers.reading import Reading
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
    has_attributes = sources.attributes is not None or "attributes" in sources.stored
    has_labels = bool(sources.annotations) or "labels" in sources.stored
    offers = {
        "tagging": has_labels and (not has_attributes or _is_more_than_classes(sources)),
        "recognition": has_attributes,
        "images": sources.features is None,
    }
    return {name for name, offered in offers.items() if offered}


def _is_more_than_classes(sources: Sources) -> bool:
    """Whether the labels are a matrix, boxes, lists, several yes/no columns, or several rows for an image."""
    if "labels" in sources.stored:
        return sum(size > 1 for size in sources.stored["labels"].shape) > 1
    if list(sources.annotations) != ["table"]:
        return True

    table, image = open_table(sources, sources.annotations["table"][0])
    others = free_columns(table, image)
    has_lists, n_yes_no = any(map(has_plural_heading, others)), sum(is_yes_no(table, column) for column in others)
    return has_lists or n_yes_no > 1 or has_several_rows(table, image, class_column(table, image))
