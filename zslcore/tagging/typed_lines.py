"""Read a typed description of a label, such as "stove, cupboard, not sky"."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from zslcore.validation import fold, listed

SEPARATORS = ",;，、；،"
NEGATION = r"(?:not|no)\s+"
QUOTED = r""""[^"]*"|'[^']*'|“[^”]*”"""
MOST_HINTS = 20  # looking for near spellings is slow


def parse_descriptions(descriptions: Mapping, known: pd.Index) -> pd.DataFrame:
    """Give +1 to the known labels that each description names, and -1 to those that follow "not" or "no".

    Parameters
    ----------
    descriptions : mapping
        From each label to its terms: a list, or one text with commas. A name may be in quotes. Its exact
        spelling wins; failing that, case does not matter, nor what stands between its words.
    known : Index
        The labels that may be named.

    Returns
    -------
    DataFrame of shape (known labels, described labels)

    Raises
    ------
    ValueError
        Listing every fault in every description.

    Examples
    --------
    >>> parse_descriptions({"sink": "Stove, not sky"}, pd.Index(["sky", "bed", "stove"]))["sink"].to_dict()
    {'sky': -1, 'bed': 0, 'stove': 1}
    """
    vocabulary = _Vocabulary(known)
    signs, faults = np.zeros((len(known), len(descriptions)), int), list[str]()
    for column, (label, description) in enumerate(descriptions.items()):
        terms, about = vocabulary.terms(description), f"The description of {label!r}"
        if not terms:
            faults.append(f"{about} is empty: name the known labels that go with it.")

        for term in terms:
            name, sign, rows = vocabulary.find(term)
            if len(rows) > 1:
                faults.append(f"{about} names {name!r}, which could be any of {listed(known[rows])}.")
            elif not rows:
                hint = vocabulary.hint(name) if len(faults) < MOST_HINTS else ""
                faults.append(f"{about} names {name!r}, not a known label.{hint}")
            elif signs[rows[0], column] == -sign:
                faults.append(f"{about} is both for and against {name!r}.")
            else:
                signs[rows[0], column] = sign

    if faults:
        raise ValueError("\n".join(faults))
    return pd.DataFrame(signs, known, pd.Index(list(descriptions), tupleize_cols=False))


def _loose(name: str) -> str:
    """A name without its case, and with a space for whatever joins its words. "A-" is not "A"."""
    return re.sub(r"(?<=\w)-(?=\w)", " ", fold(name))


class _Vocabulary:
    """The known labels, by their exact and their loose spellings."""

    def __init__(self, known: pd.Index) -> None:
        self.exact = {str(name): [row] for row, name in enumerate(known)}
        self.loose = defaultdict(list)
        for row, name in enumerate(known):
            self.loose[_loose(str(name))].append(row)

        # A term runs to the next separator, unless that lies within quotes or within a known name.
        whole = sorted((name for name in self.exact if set(name) & set(SEPARATORS)), key=len, reverse=True)
        protected = "|".join([QUOTED, *map(re.escape, whole)])
        self.term = re.compile(
            rf"\s*((?:{NEGATION})?(?:{protected})(?=\.?\s*(?:[{SEPARATORS}]|$))|[^{SEPARATORS}]+)", re.IGNORECASE
        )

    def terms(self, description: str | Iterable) -> list[str]:
        terms = self.term.findall(description) if isinstance(description, str) else map(str, description)
        return [term.strip() for term in terms if term.strip(". \t")]

    def find(self, term: str) -> tuple[str, int, list[int]]:
        """The name in a term, its sign, and the rows that it could mean. A label called "no entry" is not negated."""
        negation = re.match(NEGATION, term, re.IGNORECASE)
        for text, sign in [(term, 1), (term[negation.end() :], -1)] if negation else [(term, 1)]:
            bare = text.rstrip(".")
            for name in (text, bare[1:-1] if re.fullmatch(QUOTED, bare) else bare):
                if rows := self.exact.get(name) or self.loose.get(_loose(name)):
                    return name, sign, rows
        return name, sign, []

    def hint(self, name: str) -> str:
        near = difflib.get_close_matches(name.casefold(), list(self.exact), n=3)
        return f" Did you mean {listed(near)}?" if near else ""
