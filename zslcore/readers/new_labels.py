"""Read what a user says about their new labels: typed lines, captions, or a table of counts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from zslcore.readers.annotations import read_json
from zslcore.readers.files import TABLE_SUFFIXES
from zslcore.readers.label_tables import image_column
from zslcore.readers.tables import Table, is_number, key, read_table, read_text
from zslcore.validation import listed


@dataclass
class TypedLines:
    """`{"sink": "stove, cupboard, not sky"}`."""

    lines: dict[str, str]
    kind = "typed lines"


@dataclass
class Captions:
    """A text per image, and the names of the new labels to look for."""

    texts: list[str]
    names: list[str]
    kind = "captions"


@dataclass
class HitCounts:
    """A table for `Cooccurrence.from_hit_counts`, which counts the known labels too."""

    table: pd.DataFrame
    kind = "hit counts"


@dataclass
class PartialCounts:
    """Of `totals` images with each new label, how many had each known label. NaN was not counted."""

    together: pd.DataFrame
    totals: pd.Series
    kind = "partial counts"


NewLabels = TypedLines | Captions | HitCounts | PartialCounts


def read_new_labels(path: Path, known: pd.Index, names: str | None = None) -> NewLabels:
    """With `names`, such as "sink, toilet", the file holds captions. Known labels get the data's spelling."""
    spelling = {key(name): name for name in known}

    @cache
    def spelt(name: str) -> str:
        name = re.sub(r"^'(?=[=+@-])", "", name.strip())  # as the collector saves a name like a formula
        return spelling.setdefault(key(name), name) if name else ""

    if names:
        return Captions(read_captions(path), list(dict.fromkeys(filter(None, map(spelt, names.split(","))))))
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return _lines(path, ((n, spelt(name), text) for n, name, text in _typed(path)))
    table = read_table(path)
    cells, (first, *others) = table.cells, table.cells.columns
    if len(others) == 1 and not any(map(is_number, cells[others[0]])):
        return _lines(path, ((n, spelt(name), text) for n, name, text in cells.itertuples()))
    if len(others) == 2 and not all(map(is_number, filter(None, cells[others[0]]))):
        return HitCounts(cells[[first, others[0]]].map(spelt).assign(count=table.numbers(others[1:]).iloc[:, 0]))
    counts = table.numbers(others, blank=float("nan")).set_axis(cells[first].map(spelt).tolist()).rename(columns=spelt)
    if counts.index.has_duplicates:
        raise table.error(cells.index[counts.index.duplicated()][0], first, "this label has a row already.")
    return HitCounts(counts) if set(counts.index) == set(counts.columns) else _partial(table, counts, known)


def _typed(path: Path) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            name, colon, text = line.partition(":")
            if not (colon and name.strip()) or path.suffix.lower() == ".json":
                raise ValueError(
                    f'{path}, line {number}: expected a line such as "sink: stove, cupboard, not sky". '
                    'If the file holds captions, name the new labels: -p new_names "sink, toilet".'
                )
            yield number, name, text


def _lines(path: Path, rows: Iterator[tuple[int, str, str]]) -> TypedLines:
    lines: dict[str, str] = {}
    for number, name, text in rows:
        if name in lines:
            raise ValueError(f"{path}, line {number}: {name!r} is described twice.")
        lines[name] = text.strip()
    if not lines:
        raise ValueError(f"{path} describes no label.")
    return TypedLines(lines)


def _partial(table: Table, counts: pd.DataFrame, known: pd.Index) -> PartialCounts:
    total = next((c for c in counts if key(c) == "total" and c not in known), None)
    if total is None:
        raise ValueError(f'{table.path} needs a column "total": the number of images counted with each new label.')
    totals, together = counts[total], counts.drop(columns=total)
    if unknown := [column for column in together if column not in known]:
        raise ValueError(f"{table.path}: the columns {listed(unknown)} are not known labels.")
    wrong = (
        ~(totals > 0)
        | together.gt(totals, axis=0).any(axis=1)
        | (together < 0).any(axis=1)
        | together.isna().all(axis=1)
    )
    if wrong.any():
        raise table.error(table.cells.index[wrong][0], total, "the row needs counts, from 0 up to a total above 0.")
    return PartialCounts(together, totals)


def read_captions(path: Path) -> list[str]:
    """COCO's caption JSON, a table with a `caption` column, or a caption a line. One image's are joined."""
    if path.suffix.lower() == ".json":
        try:
            pairs = [(str(entry["image_id"]), entry["caption"]) for entry in read_json(path)["annotations"]]
        except (KeyError, TypeError):
            raise ValueError(
                f"{path} is not in COCO's caption format: annotations with image_id and caption."
            ) from None
    elif path.suffix.lower() in TABLE_SUFFIXES:
        table = read_table(path)
        column = next(
            (c for c in table.cells if key(c).startswith(("caption", "text", "tags"))), table.cells.columns[-1]
        )
        image = image_column(table)
        pairs = list(
            zip(table.cells.index if image in (None, column) else table.cells[image], table.cells[column], strict=True)
        )
    else:  # a line may start with "image.jpg#0" and a tab, as Flickr8k's do
        lines = enumerate(line.rpartition("\t") for line in read_text(path).splitlines() if line.strip())
        pairs = [(image.split("#")[0] or str(number), text) for number, (image, _, text) in lines]
    if not pairs:
        raise ValueError(f"{path} holds no captions.")
    by_image = defaultdict(list)
    for image, text in pairs:
        by_image[image].append(text)
    return [". ".join(texts) for texts in by_image.values()]
