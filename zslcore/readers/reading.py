"""One reading of a user's files: what `read_as` settles, and the notes that say what was done."""

from collections import defaultdict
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

    Examples
    --------
    >>> Reading("Checked=ignore").role("checked", ["ignore", "yes/no"])
    'ignore'
    """

    def __init__(self, read_as: str | None = None) -> None:
        self.notes: list[str] = []
        self._roles: dict[str, str] = {}
        self._choices: dict[str, set[str]] = defaultdict(set)
        for pair in split_names(read_as or ""):
            name, _, role = pair.rpartition("=")
            if not name.strip() or not role.strip():
                raise ValueError(f'read_as takes pairs such as "checked=ignore, old.csv=ignore", not {pair!r}.')
            self._roles[key(name.replace("\\", "/"))] = key(role)

    def role(self, name: object, choices: Collection[str]) -> str | None:
        """The role declared for `name`, if it is one of `choices`. Another may be meant for a namesake."""
        if not self._roles or (role := self._roles.get(key(name))) is None:
            return None
        self._choices[key(name)].update(choices)
        return role if role in choices else None

    def unused(self, but: Collection[str] = ()) -> list[str]:
        """A sentence for each declaration that nothing has taken up, less those of the roles `but`."""
        return [
            f"read_as cannot make {name!r} {role!r}. Its choices are {listed(sorted(self._choices[name]), 20)}."
            if self._choices[name]
            else f"read_as names {name!r}, but no such column or file was read. A folder's name ends in /."
            for name, role in self._roles.items()
            if role not in but and role not in self._choices[name]
        ]

    def note(self, line: str) -> None:
        """Report a decision, once."""
        if line not in self.notes:
            self.notes.append(line)

    def note_names(self, what: str, names: Iterable, most: int = 20) -> None:
        """Report a decision about these names, if there are any."""
        if names := list(names):
            self.note(f"{what}: {listed(names, most)}.")

    def note_blanks(self, sense: str, columns: list[str]) -> None:
        """Report what a blank means in these columns, if there are any."""
        if columns:
            self.note(f'A blank means "{sense}" in {listed(columns, 50)}.')

    def note_spellings(self, spelling: Mapping[str, str]) -> None:
        """Report the spellings that are merged into another."""
        merged = [f"{name} = {best}" for name, best in sorted(spelling.items()) if name != best]
        self.note_names("Spellings read as one label", merged)


def setting(names: str | list[str], role: str) -> str:
    """The parameter that gives a name, or several, this role, as a user would type it.

    >>> print(setting("checked", "ignore"))
    -p read_as "checked=ignore"
    """
    pairs = [f"{name}={role}" for name in ([names] if isinstance(names, str) else names)]
    quoted = [pair if len(split_names(pair)) == 1 else f"'{pair}'" for pair in pairs]
    return f'-p read_as "{", ".join(quoted)}"'


def ambiguous(doubt: str, readings: Mapping[str, str]) -> ValueError:
    """The error that states a `doubt`, then each possible reading with the setting that chooses it."""
    return ValueError("\n".join([f"{doubt} Choose:", *(f"  {what}: {how}" for what, how in readings.items())]))
