"""Read what a user says about their new labels: names, typed lines, captions, or a table of counts."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.readers.cells import COMMAS, QUOTED, is_number, key, number, split_names
from zslcore.readers.columns import image_column
from zslcore.readers.files import TABLE_SUFFIXES, read_json, read_text
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.tables import Table, read_rows, read_table, rectangular
from zslcore.storage import plain_text
from zslcore.validation import listed

SHARE = r"[(（]\s*(?P<percent>[-\d.,]+\s*[%％])\s*[)）]"
# A name ends at its closing quote; else at the first colon before a space; else at the first colon.
LINE = re.compile(
    rf"(?P<name>(?:{QUOTED})\s*(?:\([^)]*\))?(?=\s*(?:[:：]|$))|.*?(?=:\s|:$|：)|[^:]*)\s*[:：]?(?P<text>.*)"
)
NOT_TEXT = re.compile(r"^(#(?!\w)|```|~~~|---+$).*|^([-*•]|\d+[.)])\s+|\*\*|`")  # comments, bullets and emphasis
SENTENCE = re.compile(rf"[{COMMAS};\t]|\s.*\.$|[:：]$|^[\[{{]")
NAME_HEADING = re.compile(r"(new )?(labels?|names?|tags?|keywords?|class(es)?|category|description)( name)?")
CAPTION_HEADING = re.compile(r"(captions?|texts?|tags)( ?\d*| text)")
COUNT_HEADING = re.compile("counts?|hits|column 3")

Line = tuple[int, str, str]  # its number, the name, and the description


@dataclass
class NewLabels:
    """What is known about the new labels. Of the last five fields, only those of its `kind` are filled.

    Attributes
    ----------
    kind : {"typed lines", "captions", "hit counts", "partial counts"}
    names : list of str
        The labels that the user asks for, in their order, whether or not the source describes them.
    prevalence : dict
        The share of the images that has each label, where the user states it.
    notes : list of str
        How the file was read.
    lines : dict
        Typed lines, as `{"sink": "stove, cupboard, not sky"}`. A name alone is in `names` only.
    texts : list of str
        Captions: a text per image, in which to look for the labels.
    table : DataFrame
        Hit counts, for `Cooccurrence.from_hit_counts`. They count the known labels too.
    together, totals : DataFrame, Series
        Partial counts: of `totals` images with each new label, how many had each known one. NaN was not counted.
    """

    kind: str = "typed lines"
    names: list[str] = field(default_factory=list)
    prevalence: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    lines: dict[str, str] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    table: Any = None
    together: Any = None
    totals: Any = None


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
    elif os.path.isfile(path := os.path.expanduser(names)):
        found = _names_in_file(Path(path))
    elif isinstance(names, Path) or names.lower().endswith((".txt", ".json", *TABLE_SUFFIXES)):
        raise FileNotFoundError(f"The file of names {names} does not exist.")
    else:
        is_broken_json = re.match(r"\s*(\[(?!.*\]\s*$)|\[?\s*\{)", names, re.DOTALL)
        found = [] if is_broken_json else split_names(names)

    if not (found := list(dict.fromkeys(filter(None, found)))):
        raise ValueError(f'{names!r} is not a list of names. Write "snow, boat" or ["snow", "boat"].')
    return found


def _names_in_file(path: Path) -> list[str]:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return read_names(read_text(path))
    if suffix not in TABLE_SUFFIXES:
        return [_unquoted(line) for line in _text_lines(path).values()]

    names = []
    for n, name, text in _table_lines(path, Reading()):
        if text:
            raise ValueError(f"{path}, row {n}: expected one name. Put a name with a comma in quotes.")
        names.append(name)
    return names


def _unquoted(text: str) -> str:
    text = text.strip()
    return "".join(split_names(text)) if re.fullmatch(QUOTED, text) else text


def read_prevalence(stated: str | Mapping | None, labels: list) -> dict:
    """The parameter `prevalence` as a share of the images for each label, in the spelling of `labels`.

    >>> read_prevalence("Snow: 2,5%, boat = 0", ["snow", "boat"])
    {'snow': 0.025, 'boat': 0.0}
    """
    if not isinstance(stated, Mapping):
        # A term ends after its number, so a name may hold commas.
        terms = re.split(r"(?<=[\d%])[\"']?\s*(?:[;\n]|,(?!\d))", str(stated or "").strip("{} \n;,"))
        pairs = (re.split(r"[:=](?!.*[:=])|$", term, maxsplit=1) for term in terms if term)
        stated = {_unquoted(name): share.strip(" \"'") for name, share in pairs}

    spelling = {key(label): label for label in labels}
    shares = {spelling.get(key(name), name): _share(name, share) for name, share in stated.items()}
    if unknown := shares.keys() - labels:
        raise ValueError(f"prevalence names {listed(unknown)}, but the labels to be found are {listed(labels, 50)}.")
    return shares


def _share(label: str, written: object) -> float:
    share = number(str(written))
    if not 0 <= share <= 1:
        raise ValueError(f'The prevalence of {label!r} must be from 0% to 100%, as in "snow: 5%", not {written!r}.')
    return share


def read_new_labels(
    path: Path | None, known: pd.Index, names: str | Path | Iterable | None = None, read_as: str | None = None
) -> NewLabels:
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
        Says how to read the file, as in "new.txt=captions".
    """
    reading, spelling = Reading(read_as), {key(name): name for name in known}

    @cache
    def spelt(name: str) -> str:
        name = plain_text(name)  # as the collector saves a name that looks like a formula
        best = name if name in known else spelling.setdefault(key(name), name)
        if best != name:
            reading.note(f"{name!r} is read as {best!r}.")
        return best

    asked = _typed("new_names", [(1, name, "") for name in read_names(names)] if names else [], spelt)
    source = _read_source(path, known, bool(names), spelt, reading) if path else NewLabels()
    source.names = list(dict.fromkeys([*asked.names, *source.names]))
    source.prevalence |= asked.prevalence
    source.notes = reading.notes
    check_limit(f"With the known labels, {path or 'new_names'}", len({*known, *source.names}), "labels or classes")
    return source


def _read_source(path: Path, known: pd.Index, has_names: bool, spelt: Callable, reading: Reading) -> NewLabels:
    """The file's name, its headings or `read_as` say what it holds."""
    is_table, declared = path.suffix.lower() in TABLE_SUFFIXES, reading.role(path.name, ["captions", "lines"])
    top = islice(read_rows(path, reading)[0].values(), 10) if is_table else []
    words = set(map(key, chain(*top))).difference(map(key, known))

    is_called_captions = re.search(r"(?i)caption|\.json$", path.name) or any(map(CAPTION_HEADING.fullmatch, words))
    if declared == "captions" or (is_called_captions and has_names and not declared):
        reading.note(f"{path.name} is read as captions, in which to look for the new names.")
        return NewLabels("captions", texts=read_captions(path))
    if any(map(is_number, words)) and "description" not in words and not declared:
        return _counts(read_table(path, reading), known, spelt)

    lines = _table_lines(path, reading) if is_table else _typed_lines(path, has_names and not declared)
    if not lines:
        raise ValueError(f"{path} describes no label.")
    return _typed(path, lines, spelt)


def _text_lines(path: Path) -> dict[int, str]:
    """The lines that are neither empty nor comments, by their numbers."""
    lines = (NOT_TEXT.sub("", line.strip()) for line in read_text(path).splitlines())
    return {n: line for n, line in enumerate(lines, 1) if line}


def _typed_lines(path: Path, may_be_captions: bool) -> list[Line]:
    lines = []
    for n, line in _text_lines(path).items():
        name, text = map(str.strip, LINE.findall(line)[0])
        bare = "" if text and path.suffix != ".json" else re.sub(rf"^(?:{QUOTED})|\s*{SHARE}", "", line)
        if may_be_captions and " " in bare:
            readings = {role: setting(path.name, role) for role in ("lines", "captions")}
            raise ambiguous(f"{path}, line {n}: {line!r} could be a new label or a caption.", readings)
        if SENTENCE.search(bare):
            raise ValueError(
                f'{path}, line {n}: expected one name, or a line such as "sink: stove, cupboard, not sky". Put a name '
                'with a comma in quotes. If the file holds captions, name the new labels: -p new_names "sink, toilet".'
            )
        lines.append((n, name, text))
    return lines


def _table_lines(path: Path, reading: Reading) -> list[Line]:
    """A name and then its description, which may spill into further cells. A header is optional."""
    rows, _ = read_rows(path, reading)
    lines: list[Line] = []
    for n, (name, *others) in zip(rows, rectangular(rows.values()), strict=True):
        text = ", ".join(filter(None, others))
        is_headed = not lines and NAME_HEADING.fullmatch(key(name))
        if key(text) == "description" or (is_headed and not text):
            reading.note(f"In {path.name}, row {n} is the header.")
            lines = []
        elif is_headed:
            raise ValueError(f"{path}, row {n}: a table of typed lines has two columns, headed label and description.")
        else:
            lines.append((n, name, text))
    return lines


def _typed(source: Path | str, lines: Iterable[Line], spelt: Callable) -> NewLabels:
    typed = NewLabels()
    line_of: dict[str, int] = {}
    for n, written, text in lines:
        written, *share = re.split(rf"{SHARE}$", written)
        name = spelt(_unquoted(written))
        if not name or line_of.setdefault(name, n) != n:
            raise ValueError(f"{source}, line {n}: {name!r} is described twice, or is no name.")

        if text:
            typed.lines[name] = text
        if share:
            typed.prevalence[name] = _share(name, share[0])
    typed.names = list(line_of)
    return typed


def _counts(table: Table, known: pd.Index, spelt: Callable) -> NewLabels:
    """The columns label, other and count give hit counts, and so does a square table. Other counts are partial."""
    cells, count = table.cells, table.headed(COUNT_HEADING)
    if count and len(cells.columns) == 3:
        pairs = cells.drop(columns=count).map(spelt)
        return NewLabels("hit counts", _new(pairs.stack(), known), table=pairs.join(table.numbers(count)))

    first = next(filter(table.has_words, cells), cells.columns[0])
    names = cells[first].map(spelt)
    table.check(first, names.duplicated(), "has a row already.")
    counts = table.numbers(cells.columns.drop(first), blank=np.nan).set_axis(list(names)).rename(columns=spelt)
    if set(names) == set(counts):
        return NewLabels("hit counts", _new(names, known), table=counts)

    others = _new(counts, known)
    if list(map(key, others)) != ["total"]:
        raise ValueError(
            f'{table.path} needs a column "total", the number of images counted with each new label, and columns of '
            f"known labels. These columns are not known labels: {listed(others, 100)}."
        )
    totals = counts.pop(*others)
    is_sound = (counts.min(axis=1) >= 0) & (counts.max(axis=1) <= totals) & (totals > 0)
    table.check(first, ~is_sound.to_numpy(), "needs counts, from 0 up to a total above 0.")
    return NewLabels("partial counts", list(names), together=counts, totals=totals)


def _new(names: Iterable[str], known: pd.Index) -> list[str]:
    return [name for name in dict.fromkeys(names) if name and name not in known]


def read_captions(path: Path) -> list[str]:
    """COCO's caption JSON, a table with a `caption` column, or a caption a line. One image's are joined."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        try:
            pairs = [(entry["image_id"], entry["caption"]) for entry in read_json(path)["annotations"]]
        except KeyError, TypeError:
            raise ValueError(f"{path} is not COCO's captions: annotations with image_id and caption.") from None
    elif suffix in TABLE_SUFFIXES:
        table = read_table(path)
        image = image_column(table)
        cells = table.cells.set_index(image) if image else table.cells
        pairs = [pair for column in table.headed(CAPTION_HEADING) for pair in cells[column].items()]
    else:  # a line may start with "image.jpg#0" and a tab, as Flickr8k's do
        lines = enumerate(line.rpartition("\t") for line in read_text(path).splitlines() if line.strip())
        pairs = [(image.split("#")[0] or n, text) for n, (image, _, text) in lines]
    by_image = defaultdict(list)
    for image, text in pairs:
        by_image[image].append(text)
    if not by_image:
        raise ValueError(f'{path} holds no captions. A table needs a column "caption".')
    return [". ".join(texts) for texts in by_image.values()]
