"""One reading of a user's files: what `read_as` declares, and the notes that say what was done."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from zslcore.readers.cells import key, split_names
from zslcore.validation import listed


class Reading:
    """The roles that the user has declared, and the lines that report every other decision.

    Parameters
    ----------
    read_as : str or None
        Pairs of a name and a role, such as "checked=ignore, old.csv=ignore" (docs/files.md).

    Attributes
    ----------
    notes : list of str
        What was dropped, merged, split or assumed.
    unused : set of str
        The pairs that nothing has taken up yet.

    Examples
    --------
    >>> Reading("Checked=ignore").role("checked", ["ignore", "yes/no"])
    'ignore'
    """

    def __init__(self, read_as: str | None = None) -> None:
        self.notes: list[str] = []
        pairs = (pair.replace("\\", "/").rpartition("=") for pair in split_names(read_as or ""))
        self._pairs = {f"{key(name)}={key(role)}" for name, _, role in pairs}
        self.unused = set(self._pairs)

    def role(self, name: object, choices: Collection[str]) -> str | None:
        """The one of `choices` that is declared for `name`, if any."""
        for role in choices if self._pairs else ():
            if (pair := f"{key(name)}={role}") in self._pairs:
                self.unused.discard(pair)
                return role
        return None

    def note(self, line: str) -> None:
        """Report a decision, once."""
        if line not in self.notes:
            self.notes.append(line)

    def note_names(self, what: str, names: Iterable, most: int = 20) -> None:
        """Report a decision about these names, if there are any."""
        if names := list(names):
            self.note(f"{what}: {listed(names, most)}.")

    def one_spelling(self, names: Iterable[str]) -> dict[str, str]:
        """Map each spelling to the commonest spelling of the same name, and report those that change."""
        counts = Counter(names)
        best: dict[str, str] = {}
        ranked = sorted(counts, key=lambda name: (-counts[name], name.swapcase()))
        spelling = {name: best.setdefault(key(name), name) for name in ranked}
        self.note_names("Spellings read as one name", (f"{a} = {b}" for a, b in spelling.items() if a != b))
        return spelling


def setting(names: str | Mapping[str, str], role: str = "") -> str:
    """The parameter that gives a name this role, or several names theirs, as a user would type it.

    >>> print(setting("checked", "ignore"))
    -p read_as "checked=ignore"
    """
    roles = {names: role} if isinstance(names, str) else names
    pairs = (f"{name}={role}" for name, role in roles.items())
    quoted = (pair if split_names(pair) == [pair] else f"'{pair}'" for pair in pairs)
    return f'-p read_as "{", ".join(quoted)}"'


def ambiguous(question: str, readings: Mapping[str, str]) -> ValueError:
    """The error that asks a `question`, and gives each possible reading with the setting that chooses it."""
    return ValueError("\n".join([f"{question} Choose:", *(f"  {what}: {how}" for what, how in readings.items())]))
