"""What one piece of text means: a name, a list of names, a yes or a no, or a number. It is the same in every table."""

import ast
import json
import re
import unicodedata
import warnings
from contextlib import suppress
from functools import cache

import numpy as np

from zslcore.validation import fold

YES, NO, UNKNOWN, BLANK, OTHER = range(5)
YES_WORDS = ("yes", "y", "true", "t", "x", "✓", "✔", "ja", "oui", "wahr", "vrai")
NO_WORDS = ("no", "n", "false", "f", "nein", "non", "falsch", "faux")
WORD_VALUES = dict.fromkeys(YES_WORDS, 1.0) | dict.fromkeys(NO_WORDS, 0.0)
MARKS = {"": BLANK, "-": NO, **dict.fromkeys(["?", "na", "n/a", "nan", "#n/a", "null", "unknown"], UNKNOWN)}

COMMAS = ",，、،"
SEMICOLONS = ";；|\n"
SEPARATORS = COMMAS + SEMICOLONS
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|“[^”]*”"""
# A list as JSON, Python or NumPy prints it.
BRACKETED = re.compile(rf"""\[(?:{QUOTED}|[^][])*]|[({{]\s*(?:(?:{QUOTED}).*|\d+,[\d\s,]*|)[)}}]""", re.DOTALL)

# Spaces and apostrophes only ever mark thousands. A comma or a point does when it recurs, or the other one follows.
THOUSANDS = re.compile(r"(?<=\d)[ '’](?=\d{3}\b)|(?<=\d)([,.])(?=\d{3}[,.]\d)")


def key(name: object) -> str:
    """A folded name, in which a whole number has one spelling too.

    >>> key(" Coffee_Table ") == key("coffee  table"), key("007") == key(7.0)
    (True, True)
    """
    text = fold(name)
    return str(int(whole[1])) if (whole := re.fullmatch(r"([0-9]{1,30})([.,]0+)?", text)) else text


def split_names(text: str, marks: str = SEPARATORS) -> list[str]:
    """The names in `text`, parted by any of `marks`. Quotes keep a name whole, and a list may be in brackets.

    >>> split_names('sky; "seal, wax"'), split_names("['sky' 'sea']"), split_names("[1, 2]")
    (['sky', 'seal, wax'], ['sky', 'sea'], ['1', '2'])
    """
    text = text.strip()
    in_list = bool(BRACKETED.fullmatch(text))
    if in_list:
        text = text[1:-1]
        marks = SEPARATORS + " " * bool(re.fullmatch(r"[\d\s.]*", text))
    found = _item(marks, in_list).findall(text)
    names = (_unquoted(quoted) if quoted else bare for quoted, bare in found)
    return list(filter(None, map(str.strip, names)))


@cache
def _item(marks: str, in_list: bool) -> re.Pattern:
    marks = re.escape(marks)
    ends_item = "" if in_list else rf"(?=\s*(?:[{marks}]|$))"
    return re.compile(rf"\s*(?:({QUOTED}){ends_item}|([^{marks}]+))")


def _unquoted(text: str) -> str:
    if "\\" in text:  # an escape, as JSON or Python writes it
        for decode in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="error"):
                return decode(text)
    return text[1:-1]


def number(text: str) -> float:
    """A cell's value, or NaN. A single comma or point marks decimals.

    >>> number("1,5"), number("1.500,25"), number("1,500,000"), number("40%")
    (1.5, 1500.25, 1500000.0, 0.4)
    """
    digits = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").replace("_", "?")
    if thousands := THOUSANDS.search(digits):
        digits = re.sub(rf"{re.escape(thousands[0])}(?=\d{{3}}\b)", "", digits)
    try:
        value = float(digits.replace(",", ".").removesuffix("%"))
    except ValueError:
        return np.nan
    return value / 100 if digits.endswith("%") else value


def is_number(text: str) -> bool:
    """Whether a cell holds a number."""
    return bool(np.isfinite(number(text)))


def meaning(text: str) -> int:
    """`YES`, `NO`, `UNKNOWN`, `BLANK` or `OTHER`."""
    return MARKS.get(text.casefold(), {1.0: YES, 0.0: NO, -1.0: NO}.get(value(text), OTHER))


def value(text: str) -> float:
    """A cell's number, with 1 and 0 for a yes and a no; or NaN. Among numbers, a dash is no answer."""
    return WORD_VALUES[word] if (word := text.casefold()) in WORD_VALUES else number(text)
