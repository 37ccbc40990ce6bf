"""Read what a user says about their new labels: names, typed lines, captions, or a table of counts."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import ClassVar

import pandas as pd

from zslcore.readers.cells import COMMAS, QUOTED, is_number, key, number, split_names
from zslcore.readers.columns import image_column
from zslcore.readers.files import TABLE_SUFFIXES, read_json, read_text
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.tables import TAG_HEADING, Rows, Table, read_rows, read_table
from zslcore.validation import listed

SHARE = r"[(（]\s*(?P<percent>[-\d.,]+)\s*[%％]\s*[)）]"
# A name ends at its closing quote; else at the first colon before a space; else at the first colon.
LINE = re.compile(
    rf"(?P<name>(?:{QUOTED})\s*(?:\([^)]*\))?(?=\s*(?:[:：]|$))|.*?(?=:\s|:$|：)|[^:]*)\s*[:：]?(?P<text>.*)"
)
COMMENT = re.compile(r"#(?!\w)|```|~~~|---+$")  # with Markdown's headings, fences and rules
MARKDOWN = re.compile(r"^([-*•]|\d+[.)])\s+|\*\*|`")  # and its lists and emphasis
SENTENCE = re.compile(rf"[{COMMAS};\t]|\s.*\.$|[:：]$")
CAPTION_HEADING = re.compile(r"(captions?|texts?|tags)( ?\d*| text)")

Line = tuple[int, str, str]  # its number, the name, and the description


@dataclass(kw_only=True)
class _NewLabels:
    """What every kind of source gives.

    Attributes
    ----------
    names : list of str
        The labels that the user asks for, in their order, whether or not the source describes them.
    prevalence : dict
        The share of the images that has each label, where the user states it.
    notes : list of str
        How the file was read.
    """

    kind: ClassVar[str]
    names: list[str] = field(default_factory=list)
    prevalence: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class TypedLines(_NewLabels):
    """`lines` is `{"sink": "stove, cupboard, not sky"}`. A name alone is in `names` only."""

    lines: dict[str, str]
    kind = "typed lines"


@dataclass
class Captions(_NewLabels):
    """`texts` has a text per image, in which to look for the labels."""

    texts: list[str]
    kind = "captions"


@dataclass
class HitCounts(_NewLabels):
    """A `table` for `Cooccurrence.from_hit_counts`, which counts the known labels too."""

    table: pd.DataFrame
    kind = "hit counts"


@dataclass
class PartialCounts(_NewLabels):
    """Of `totals` images with each new label, how many had each known label: `together`. NaN was not counted."""

    together: pd.DataFrame
    totals: pd.Series
    kind = "partial counts"


NewLabels = TypedLines | Captions | HitCounts | PartialCounts


def read_names(names: str | Path | Iterable) -> list[str]:
    """A list of names, each once, in their order.

    Parameters
    ----------
    names : str, Path or iterable
        Names parted by commas, a JSON list, the path of a file with a name a line, or the names themselves.

    Examples
    --------
    >>> read_names('snow, "seal, wax"'), read_names('["sink", "tap"]')
    (['snow', 'seal, wax'], ['sink', 'tap'])
    """
    if not isinstance(names, str | Path):
        found = [str(name).strip() for name in names]
    elif os.path.isfile(os.path.expanduser(names)):
        found = _names_in_file(Path(names).expanduser())
    elif isinstance(names, Path) or names.lower().endswith((".txt", ".json", *TABLE_SUFFIXES)):
        raise FileNotFoundError(f"The file of names {names} does not exist.")
    elif re.match(r"\s*(\[(?!.*\]\s*$)|\[?\s*\{)", names, re.DOTALL):
        raise ValueError(f'{names!r} is not a list of names. Write "snow, boat" or ["snow", "boat"].')
    else:
        found = split_names(names)

    if not (found := list(dict.fromkeys(filter(None, found)))):
        raise ValueError(f'{names!r} holds no name. Write "snow, boat".')
    check_limit("The list of names", len(found), "labels or classes")
    return found


def _names_in_file(path: Path) -> list[str]:
    if path.suffix.lower() == ".json":
        return read_names(read_text(path))
    if path.suffix.lower() in TABLE_SUFFIXES:
        lines = _table_lines(path, read_rows(path, Reading())[0], set(), Reading())
        if described := [n for n, _, text in lines if text]:
            raise ValueError(f"{path}, row {described[0]}: expected one name. Put a name with a comma in quotes.")
        return [name for _, name, _ in lines]
    return [_whole(line) for line in _text_lines(path, Reading()).values()]


def _whole(text: str) -> str:
    """One name, without any quotes around it."""
    text = text.strip()
    return "".join(split_names(text)) if re.fullmatch(QUOTED, text) else text


def read_new_labels(
    path: Path | None, known: pd.Index, names: str | Path | Iterable | None = None, read_as: str | None = None
) -> NewLabels | None:
    """Read a file about new labels, a list of their names, or both (docs/files.md).

    Parameters
    ----------
    path : Path or None
        Typed lines, a table of counts or, with `names`, captions.
    known : Index
        The annotated labels. Where the user names one of them, it gets this spelling.
    names : str, Path or iterable, optional
        Whatever `read_names` takes.
    read_as : str, optional
        What settles a doubt, such as "new.txt=captions".

    Returns
    -------
    TypedLines, Captions, HitCounts, PartialCounts or None
        None when there is neither a file nor a name.
    """
    if path is None and not names:
        return None
    reading, exact = Reading(read_as), set(known)
    spelling = {key(name): name for name in known}

    @cache
    def spelt(name: str) -> str:
        name = re.sub(r"^'(?=[=+@-])", "", name.strip())  # as the collector saves a name like a formula
        if not name or name in exact:
            return name
        if (best := spelling.setdefault(key(name), name)) != name:
            reading.note(f"{name!r} is read as {best!r}.")
        return best

    asked = _typed("new_names", [(1, name, "") for name in read_names(names)] if names else [], spelt)
    source = TypedLines({}) if path is None else _read_source(path, known, bool(names), spelt, reading)
    source.names = list(dict.fromkeys([*asked.names, *source.names]))
    source.prevalence |= asked.prevalence
    source.notes = reading.notes
    check_limit(f"With the known labels, {path or 'new_names'}", len({*known, *source.names}), "labels or classes")
    return source


def _read_source(path: Path, known: pd.Index, has_names: bool, spelt: Callable, reading: Reading) -> NewLabels:
    known_keys, suffix = set(map(key, known)), path.suffix.lower()
    declared = reading.role(path.name, ["captions", "lines"])
    if has_names and (declared == "captions" or (not declared and _holds_captions(path, known_keys))):
        reading.note(f"{path.name} is read as captions, in which to look for the new names.")
        return Captions(read_captions(path))

    if suffix == ".json":
        raise ValueError(f'{path} is JSON. If it holds captions, name the new labels: -p new_names "sink, toilet".')
    if suffix in TABLE_SUFFIXES:
        rows = read_rows(path, reading)[0]
        has_numbers = any(is_number(cell) and key(cell) not in known_keys for row in rows.values() for cell in row[1:])
        if has_numbers or any({"count", "other"} <= set(map(key, row)) for row in rows.values()):
            return _counts(read_table(path, reading), known, spelt)
        lines = _table_lines(path, rows, known_keys, reading)
    else:
        lines = _typed_lines(path, reading)

    if not lines:
        raise ValueError(f"{path} describes no label.")
    return _typed(path, lines, spelt)


def _holds_captions(path: Path, known: set[str]) -> bool:
    """JSON, a table with a column of captions, or a text in which no line describes a label by known ones."""
    if path.suffix.lower() == ".json":
        return True
    if path.suffix.lower() in TABLE_SUFFIXES:
        top = islice(read_rows(path, Reading())[0].values(), 10)
        return any(CAPTION_HEADING.fullmatch(key(cell)) for row in top for cell in row if key(cell) not in known)

    lines = list(_text_lines(path, Reading()).values())
    terms = [{key(term).removeprefix("not ") for term in split_names(LINE.findall(line)[0][1])} for line in lines]
    prose = [line for line, found in zip(lines, terms, strict=True) if " " in line and not found & known]
    if prose and any(found and found <= known for found in terms):
        readings = {role: setting(path.name, role) for role in ("lines", "captions")}
        raise ambiguous(f"{path} has typed lines, but {prose[0]!r} could be a caption.", readings)
    return bool(prose) or not any(terms)


def _text_lines(path: Path, reading: Reading) -> dict[int, str]:
    """The lines that are neither empty nor comments, by their numbers, and without Markdown's marks."""
    lines = {n: line.strip() for n, line in enumerate(read_text(path).splitlines(), 1) if line.strip()}
    kept = {n: MARKDOWN.sub("", line) for n, line in lines.items() if not COMMENT.match(line)}
    reading.note_names(f"Lines of {path.name} skipped as comments", sorted(lines.keys() - kept))
    reading.note_names(f"Lines of {path.name} read without their Markdown", [n for n in kept if kept[n] != lines[n]])
    return kept


def _typed_lines(path: Path, reading: Reading) -> list[Line]:
    lines = []
    for n, line in _text_lines(path, reading).items():
        name, text = map(str.strip, LINE.findall(line)[0])
        if not text and SENTENCE.search(re.sub(rf"^(?:{QUOTED})|{SHARE}", "", line)):
            raise ValueError(
                f'{path}, line {n}: expected one name, or a line such as "sink: stove, cupboard, not sky". Put a name '
                'with a comma in quotes. If the file holds captions, name the new labels: -p new_names "sink, toilet".'
            )
        lines.append((n, name, text))
    return lines


def _table_lines(path: Path, rows: Rows, known: set[str], reading: Reading) -> list[Line]:
    """A name, then its description. The first row of several cells is a header if it has a heading and no label."""
    columns = [column for column in zip_longest(*rows.values(), fillvalue="") if any(column)]
    rows = dict(zip(rows, map(list, zip(*columns, strict=True)), strict=True))
    start = max(rows, key=lambda n: any(rows[n][1:]), default=0)
    headings = list(map(key, rows.get(start, [])))
    terms = {key(term) for cell in headings[1:] for term in split_names(cell)}
    if terms & known or not any(map(_is_heading, headings)):
        start, headings = 0, [""] * len(columns)

    described = headings.index("description") if "description" in headings else 1
    others = [j for j in range(len(headings)) if j != described]
    named = max(others, key=lambda j: _is_heading(headings[j]), default=0)
    end = described + 1 if any(headings[described + 1 :]) else None  # without quotes, the last column spills

    ignored = filter(None, (headings[j] for j in others if j != named))
    reading.note_names(f"Columns of {path.name} that were ignored", ignored)
    reading.note_names(f"Rows of {path.name} skipped as a title or header", [n for n in rows if n <= start])
    return [(n, row[named], ", ".join(filter(None, row[described:end]))) for n, row in rows.items() if n > start]


def _is_heading(cell: str) -> bool:
    return bool(TAG_HEADING.fullmatch(cell.removeprefix("new "))) or cell in ("name", "names", "description")


def _typed(source: Path | str, lines: Iterable[Line], spelt: Callable) -> TypedLines:
    typed, line_of = TypedLines({}), dict[str, int]()
    for n, written, text in lines:
        share = re.search(rf"{SHARE}$", written)
        name = spelt(_whole(written[: share.start()] if share else written))
        if not name:
            raise ValueError(f"{source}, line {n}: the label has no name.")
        if line_of.setdefault(name, n) != n:
            raise ValueError(f"{source}, line {n}: {name!r} is described twice, here and in line {line_of[name]}.")

        if text:
            typed.lines[name] = text
        if share:
            typed.prevalence[name] = number(share["percent"]) / 100
            if not 0 < typed.prevalence[name] < 1:
                raise ValueError(f"{source}, line {n}: the share of {name!r} must be above 0% and below 100%.")
    typed.names = list(line_of)
    return typed


def _counts(table: Table, known: pd.Index, spelt: Callable) -> HitCounts | PartialCounts:
    """Two columns of names give hit counts, and so does a square table. Other counts are partial."""
    if table.header_row and table.cells.shape[1] == 3 and is_number(table.cells.columns[-1]):
        table = table.without_header()
    cells = table.cells
    naming = [
        column
        for column in cells
        if (key(column) in ("label", "other") and column not in known)
        or (any(cells[column]) and not any(map(is_number, cells[column])))
    ]
    if len(cells.columns) == 3 and len(naming) == 2:
        pairs = cells[naming].map(spelt).assign(count=table.numbers(cells.columns.drop(naming)).iloc[:, 0])
        return HitCounts(pairs, names=_new(pairs[naming].to_numpy().ravel(), known))

    first = [*naming, *cells.columns][0]
    counts = table.numbers(cells.columns.drop(first), blank=float("nan"))
    counts = counts.set_axis(cells[first].map(spelt).tolist()).rename(columns=spelt)
    if counts.index.has_duplicates:
        raise table.error(cells.index[counts.index.duplicated()][0], first, "this label has a row already.")
    if set(counts.index) == set(counts.columns):
        return HitCounts(counts, names=_new(counts.index, known))
    return _partial(table, counts, known)


def _new(names: Iterable[str], known: pd.Index) -> list[str]:
    return [name for name in dict.fromkeys(names) if name and name not in known]


def _partial(table: Table, counts: pd.DataFrame, known: pd.Index) -> PartialCounts:
    total = next((column for column in counts if key(column) == "total" and column not in known), None)
    if total is None:
        raise ValueError(f'{table.path} needs a column "total": the number of images counted with each new label.')
    totals, together = counts[total], counts.drop(columns=total)
    if unknown := [column for column in together if column not in known]:
        raise ValueError(f"{table.path}: the columns {listed(unknown, 100)} are not known labels.")

    out_of_range = (together.gt(totals, axis=0) | (together < 0)).any(axis=1)
    wrong = ~(totals > 0) | out_of_range | together.isna().all(axis=1)
    if wrong.any():
        raise table.error(table.cells.index[wrong][0], total, "the row needs counts, from 0 up to a total above 0.")
    return PartialCounts(together, totals, names=totals.index.tolist())


def read_captions(path: Path) -> list[str]:
    """COCO's caption JSON, a table with a `caption` column, or a caption a line. One image's are joined."""
    if path.suffix.lower() == ".json":
        try:
            pairs = [(str(entry["image_id"]), entry["caption"]) for entry in read_json(path)["annotations"]]
        except (KeyError, TypeError):
            raise ValueError(f"{path} is not COCO's captions: annotations with image_id and caption.") from None
    elif path.suffix.lower() in TABLE_SUFFIXES:
        pairs = _table_captions(path)
    else:  # a line may start with "image.jpg#0" and a tab, as Flickr8k's do
        lines = enumerate(line.rpartition("\t") for line in read_text(path).splitlines() if line.strip())
        pairs = [(image.split("#")[0] or str(n), text) for n, (image, _, text) in lines]
    if not any(text for _, text in pairs):
        raise ValueError(f"{path} holds no captions.")

    by_image = defaultdict(list)
    for image, text in pairs:
        by_image[image].append(text)
    return [". ".join(texts) for texts in by_image.values()]


def _table_captions(path: Path) -> list[tuple]:
    table = read_table(path)
    cells = table.cells
    headed = [column for column in cells if CAPTION_HEADING.fullmatch(key(column))] or [cells.columns[-1]]
    image = image_column(table)
    images = cells.index if image is None or image in headed else cells[image]
    return [pair for column in headed for pair in zip(images, cells[column], strict=True)]
