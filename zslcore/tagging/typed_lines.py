"""Read a typed description of a label, such as "stove, cupboard, not sky"."""

import difflib
import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from zslcore.tagging.mentions import words
from zslcore.validation import listed


def parse_description(label: object, description: str | Iterable, known: pd.Index) -> pd.Series:
    """Give +1 to the known labels that are named, and -1 to those that follow "not" or "no".

    >>> parse_description("sink", "Stove, not sky", pd.Index(["sky", "bed", "stove"])).to_dict()
    {'sky': -1, 'bed': 0, 'stove': 1}
    """
    by_words = {words(str(name)): position for position, name in enumerate(known)}
    signs = np.zeros(len(known), int)
    terms = re.split("[,;]", description) if isinstance(description, str) else description
    for term in filter(None, (words(str(term).strip().rstrip(".")) for term in terms)):
        negated = term not in by_words and term[0] in ("not", "no")
        name, sign = (term[1:], -1) if negated else (term, 1)
        if name not in by_words:
            near = difflib.get_close_matches(" ".join(name), [str(other) for other in known], n=3)
            hint = f" Did you mean {listed(near)}?" if near else ""
            raise ValueError(f"The description of {label!r} names {' '.join(name)!r}, not a known label.{hint}")
        if signs[by_words[name]] == -sign:
            raise ValueError(f"The description of {label!r} is both for and against {' '.join(name)!r}.")
        signs[by_words[name]] = sign
    if not signs.any():
        raise ValueError(f"The description of {label!r} is empty: name the known labels that go with it.")
    return pd.Series(signs, known)


def parse_descriptions(descriptions: Mapping, known: pd.Index) -> pd.DataFrame:
    """The signs of several descriptions: (known labels, described labels)."""
    return pd.DataFrame({new: parse_description(new, text, known) for new, text in descriptions.items()}, known)
