"""Understand a label table: a yes/no column per label, a tags column, or a row per image and label."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zslcore.readers.files import IMAGE_SUFFIXES
from zslcore.readers.limits import check_limit
from zslcore.readers.tables import TAG_HEADER, Table, is_number, key, number, one_spelling
from zslcore.validation import listed

IMAGE_HEADER = re.compile(r"(image|img|file|photo|picture)s? ?(name|path|id|file)?|path|name|id")
YES, NO, UNKNOWN, BLANK, OTHER = range(5)
MEANING = {
    **dict.fromkeys(["1", "yes", "y", "true", "t", "x", "✓", "✔", "ja", "oui", "wahr", "vrai"], YES),
    **dict.fromkeys(["0", "no", "n", "false", "f", "-", "nein", "non", "falsch", "faux"], NO),
    **dict.fromkeys(["?", "na", "n/a", "nan", "#n/a", "null", "unknown"], UNKNOWN),
    "": BLANK,
}


@dataclass
class LabelRows:
    """What a table says, indexed by the file's row numbers. `images` is None when it has no column of names."""

    images: pd.Series | None
    labels: pd.DataFrame
    notes: list[str]
    one_row_each: bool = True  # otherwise an image's rows add up


def image_column(table: Table) -> str | None:
    """The column of image names: by its contents, or else by its header."""
    cells = table.cells
    by_contents = (c for c in cells if cells[c].head(20).str.lower().str.endswith(IMAGE_SUFFIXES).mean() > 0.5)
    named = (c for c in cells if IMAGE_HEADER.fullmatch(key(c)) and not _is_yes_no(cells[c]))
    first = cells.columns[0]
    unnamed = [] if _is_yes_no(cells[first]) or TAG_HEADER.fullmatch(key(first)) else [first]
    return next(by_contents, None) or next(named, None) or next(iter(unnamed), None)


def _meanings(column: pd.Series) -> np.ndarray:
    codes, texts = pd.factorize(column)
    spelt_out = (MEANING.get(key(text), {1.0: YES, 0.0: NO, -1.0: NO}.get(number(text), OTHER)) for text in texts)
    return np.fromiter(spelt_out, np.int8)[codes]


def _is_yes_no(column: pd.Series) -> bool:
    meaning = _meanings(column)
    return (meaning == OTHER).sum() <= (meaning <= UNKNOWN).sum() and not (len(column) > 2 and column.is_unique)


def read_labels(table: Table) -> LabelRows:
    """Many labels an image."""
    image = image_column(table)
    others = [column for column in table.cells if column != image]
    check_limit(table.path, len(others), "labels or classes")
    yes_no = [column for column in others if _is_yes_no(table.cells[column])]
    tags = [column for column in others if TAG_HEADER.fullmatch(key(column))]
    images = None if image is None else table.cells[image]
    if len(set(yes_no) - set(tags)) >= (2 if tags else 1) or (len(yes_no) > 1 and yes_no == tags):
        if not table.has_header:
            raise ValueError(f"{table.path} needs a header row that names its labels.")
        used, found = yes_no, LabelRows(images, *_yes_no_columns(table, yes_no))
    elif tags or len(others) == 1:
        present = [c for c in yes_no if key(c) in ("present", "value", "confidence")]
        many = [c for c in tags if re.search(r"\d$", c)]
        used = many or [min(tags or others, key=lambda c: bool(re.search("class|id$", key(c))))]
        found = _tag_columns(table, images, used, present[:1])
        used = [*used, *present[:1]]
    else:
        raise ValueError(f'{table.path} has no yes/no columns and no column called "tags": found {listed(others)}.')
    if ignored := [column for column in others if column not in used]:
        found.notes.append(f"Columns that are not labels, and were ignored: {listed(ignored, 50)}.")
    return found


def _yes_no_columns(table: Table, columns: list[str]) -> tuple[pd.DataFrame, list[str]]:
    values, blank_is = {}, {"no": list[str](), "not annotated": list[str]()}
    for column in columns:
        meaning = _meanings(table.cells[column])
        if (meaning == OTHER).any():
            row = table.cells.index[np.argmax(meaning == OTHER)]
            raise table.error(row, column, f"{table.cells.at[row, column]!r} is not a yes, a no, a blank or ?.")
        explicit = (meaning == NO).any()
        values[column] = np.array([1, 0, np.nan, np.nan if explicit else 0], np.float32)[meaning]
        if (meaning == BLANK).any():
            blank_is["not annotated" if explicit else "no"].append(column)
    notes = [f"{table.path.name} has a yes/no column per label."]
    notes += [f'A blank means "{sense}" in {listed(names, 50)}.' for sense, names in blank_is.items() if names]
    return pd.DataFrame(values, table.cells.index), notes


def _tag_columns(table: Table, images: pd.Series | None, columns: list[str], answer: list[str]) -> LabelRows:
    """The rows of one image are joined. With an `answer` column, each row says yes or no to its tags."""
    texts = pd.Series(map(",".join, table.cells[columns].to_numpy()))
    # Spaces part tags only when nothing else does, and the "labels" would outnumber their words.
    by_spaces = not texts.str.contains("[,;|]").any() and texts.nunique() > 1.5 * len(set(" ".join(texts).split()))
    unwrapped = (re.sub(r"[\[\]'\"]", "", t) if re.fullmatch(r"\[(['\"].*)?\]", t) else t for t in texts)
    tags = [
        [tag.strip() for tag in re.split(" " if by_spaces else "[,;|\n]", text) if tag.strip()] for text in unwrapped
    ]
    spelling = one_spelling(tag for row in tags for tag in row if tag != "?")
    names = pd.Index(sorted(set(spelling.values())))
    check_limit(table.path, len(names), "labels or classes")
    owner = pd.Series(table.cells.index) if images is None else images
    place, first = pd.factorize(owner)[0], ~owner.duplicated().to_numpy()
    check_limit(table.path, int(first.sum()), "images")
    row = np.repeat(np.arange(len(tags)), [len(found) for found in tags])
    column = names.get_indexer([spelling.get(tag) for found in tags for tag in found])  # -1 for "?"
    said = _yes_no_columns(table, answer)[0].to_numpy()[:, 0] if answer else np.ones(len(tags), np.float32)
    values = np.full((first.sum(), len(names)), np.nan if answer else 0, np.float32)
    values[place[row[column < 0]]] = np.nan
    row, column = row[column >= 0], column[column >= 0]
    np.fmax.at(values, (place[row], column), said[row])
    parted = "spaces" if by_spaces else "commas, semicolons or bars"
    note = f"{table.path.name} lists tags in {listed(columns)}, parted by {parted}. A tag that is not listed means no."
    labels = pd.DataFrame(values, table.cells.index[first], names)
    return LabelRows(None if images is None else images[first], labels, [note], one_row_each=False)


def read_classes(table: Table) -> tuple[pd.Series | None, pd.Series]:
    """One class an image: the image names, and the classes."""
    image = image_column(table)
    others = [column for column in table.cells if column != image]
    named = [column for column in others if TAG_HEADER.fullmatch(key(column))] or others * (len(others) == 1)
    if not named:
        raise ValueError(f'{table.path} needs a column called "class": found {listed(others)}.')
    column = min(named, key=lambda c: ("class" not in key(c), table.cells[c].map(is_number).all()))
    if (table.cells[column] == "").any():
        raise table.error((table.cells[column] == "").idxmax(), column, "the image has no class.")
    return None if image is None else table.cells[image], table.cells[column]
