"""Find labels in captions and tag lists, whatever their case and number."""

import re
from collections.abc import Iterable, Sequence

from zslcore.validation import fold

IRREGULAR = {
    "person": "people", "man": "men", "woman": "women", "child": "children",
    "foot": "feet", "tooth": "teeth", "mouse": "mice", "goose": "geese", "cactus": "cacti",
}  # fmt: skip
# Only these turn f into v: "caves" is not the plural of "cafe", nor "saves" of "safe".
F_TO_V = "(kni|li|wi|cal|hal|el|wol|lea|loa|hoo|thie|shea|scar|dwar|whar)fe?"
NO_SINGULAR = {"blinds", "glasses", "goods", "news", "pants", "shorts"}  # without the s they mean another thing


def words(text: str) -> tuple[str, ...]:
    """Lower-case words and punctuation marks. A mark keeps a phrase from spanning two tags.

    >>> words("Coffee_table, TV")
    ('coffee', 'table', ',', 'tv')
    """
    return tuple(re.findall(r"[^\W_]+|[^\w\s-]", fold(text)))


def _plurals(word: str) -> set[str]:
    forms = {word + "s", IRREGULAR.get(word, word)}
    for ending, plural in [("(?<=[^aeiou])y", "ies"), (F_TO_V, r"\1ves"), ("(s|x|z|ch|sh|o)", r"\1es")]:
        forms.add(re.sub(ending + "$", plural, word))
    return forms


def _other_numbers(word: str) -> set[str]:
    guesses = [word[:-1], word[:-2], *(word[:-3] + ending for ending in ("y", "f", "fe")), *IRREGULAR]
    singulars = {guess for guess in guesses if guess and word in _plurals(guess)}
    return _plurals(word) | (set() if word in NO_SINGULAR or word.endswith("ss") else singulars)


class LabelFinder:
    """Which labels does a text mention?

    The longest phrase wins, so "hot dog" is no "dog" when both are labels. Singular and plural match
    each other, unless each is a label of its own.

    >>> sorted(LabelFinder(["dog", "hot_dog", "bench"]).find("Hot dogs on two BENCHES."))
    [1, 2]
    """

    def __init__(self, labels: Sequence) -> None:
        exact: dict[tuple, int] = {}
        for index, label in enumerate(labels):
            phrase = words(str(label))
            if not phrase:
                raise ValueError(f"The label {label!r} has no word to look for.")
            if exact.setdefault(phrase, index) != index:
                raise ValueError(f"Text cannot tell the label {label!r} from {labels[exact[phrase]]!r}.")
        forms = {(*p[:-1], last): i for p, i in sorted(exact.items()) for last in _other_numbers(p[-1])}
        self.label_of = forms | exact
        self.first_words = {phrase[0] for phrase in self.label_of}
        self.longest = max(map(len, exact))

    def find(self, text: str | Iterable[str]) -> set[int]:
        """The positions of the labels in one caption, or in one image's list of tags."""
        tokens = words(text if isinstance(text, str) else ",".join(map(str, text)))
        found, used = set(), 0
        for start, token in enumerate(tokens):
            if start < used or token not in self.first_words:
                continue
            for end in range(min(start + self.longest, len(tokens)), start, -1):
                if tokens[start:end] in self.label_of:
                    found.add(self.label_of[tokens[start:end]])
                    used = end
                    break
        return found
