"""Where files live, and how they are written so that a crash leaves nothing half-done."""

import errno
import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def data_home() -> Path:
    """The folder of data sets and cached features: `ZSLCORE_DATA`, or the user's cache folder."""
    import platformdirs

    return Path(os.environ.get("ZSLCORE_DATA") or platformdirs.user_cache_dir("zslcore")).expanduser().absolute()


def bundled(relative: str) -> Path:
    """Find `notebooks` or `data/results`: in a checkout first, otherwise in the installed wheel."""
    package = Path(__file__).parent
    installed = package / "bundled"
    return (installed if installed.is_dir() else package.parent) / relative


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    """The checksum of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Say in plain words why a file cannot be written."""
    try:
        yield
    except PermissionError:
        raise PermissionError(
            f"{path} cannot be written. If it is open in Excel or another program, close it there. "
            "Otherwise check that you may write to its folder."
        ) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(error.errno, f"The disk that holds {path.parent} is full. Free some space there") from None
        raise


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a hidden temporary path that becomes `path` only once the block has succeeded."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    """Write UTF-8. A file's name that is not UTF-8 keeps its bytes, so that other programs find the file."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode(errors="surrogateescape"))


def spreadsheet_text(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula.

    >>> spreadsheet_text("=1+1"), spreadsheet_text("sink"), spreadsheet_text(-1.5)
    ("'=1+1", 'sink', -1.5)
    """
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def plain_text(cell: str) -> str:
    """The inverse of `spreadsheet_text`."""
    return re.sub(r"^'(?=[=+@-])", "", cell)


def write_csv(table: Any, path: Path) -> None:
    """Write a DataFrame, without its index, so that a spreadsheet shows any script and runs no name as a formula."""
    safe = table.copy(deep=False)
    for column in table.select_dtypes(exclude="number"):
        safe[column] = table[column].map(spreadsheet_text)

    with atomic(path) as temporary:  # Excel reads UTF-8 only after a byte-order mark
        safe.rename(columns=spreadsheet_text).to_csv(temporary, index=False, encoding="utf-8-sig")
