"""Which tasks a user's files suit. This is the one place that infers a task."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from zslcore.readers.columns import PLURAL_HEADING, free_columns, image_column, is_exiftool, is_yes_no
from zslcore.readers.reading import Reading
from zslcore.readers.sources import Sources, find_sources
from zslcore.readers.tables import read_table


def own_offers(path: Path, read_as: str | None = None, leave_out: Iterable[str | Path] = ()) -> set[str]:
    """Which of "tagging" (labels), "recognition" (attributes) and "images" the files provide."""
    return _offers(find_sources(path, Reading(read_as), leave_out))


def own_tasks(
    path: Path, new_labels: Path | None = None, has_names: bool = False, read_as: str | None = None,
    leave_out: Iterable[str | Path] = (),
) -> tuple[str, ...]:  # fmt: skip
    """The tasks that the files suit, the likelier first, as `catalogue.tasks_of` explains."""
    sources = find_sources(path, Reading(read_as), leave_out)
    offered, new_labels = _offers(sources), new_labels or sources.new_labels
    is_typed = has_names or (new_labels and new_labels.suffix.lower() == ".txt")
    order = ("tagging", "recognition") if is_typed else ("recognition", "tagging")
    return tuple(task for task in order if task in offered) or ("tagging", "recognition")


def _offers(sources: Sources) -> set[str]:
    stored = sources.stored
    has_attributes = sources.attributes or stored.attributes is not None
    has_labels, has_text = sources.kind or stored.labels is not None, stored.text is not None
    has_tags = has_labels and (not (has_attributes or has_text) or _is_more_than_classes(sources))
    offers = {
        "tagging": has_tags,
        "recognition": has_attributes or (has_text and not has_tags),
        "images": not sources.features,
    }
    return {name for name, offered in offers.items() if offered}


def _is_more_than_classes(sources: Sources) -> bool:
    """Whether the labels are a matrix, boxes, lists, several yes/no columns, or several rows for an image."""
    if not sources.tables:
        return bool(sources.kind) or np.squeeze(sources.stored.labels).ndim > 1
    table = read_table(sources.tables[0], sources.reading)
    others = free_columns(table, image := image_column(table))
    has_lists = is_exiftool(table) or table.headed(PLURAL_HEADING, others)
    has_several_rows = image and not table.cells[image].is_unique
    return bool(has_lists or has_several_rows or sum(is_yes_no(table, column) for column in others) > 1)
