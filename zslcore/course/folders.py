"""The one place that claims a run's folder.

A run's folder holds `.started/`, by which the readers know never to read it as data. In it lie an entry for each
chapter that has begun, and the command's lock and its `unfinished` mark.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

MARKER = ".started"
# What runs write, besides each chapter's notebook and page.
OUTPUTS = (
    "figures", "parameters", "results", "results.csv", "summary.txt", "predictions.csv", "gallery.html",
    "model.npz", "model.json",
)  # fmt: skip


def claim_for_chapter(folder: Path, chapter: str) -> Path:
    """The folder itself or, if it already holds a run of this chapter, the next free `run-N` in it."""
    return _first_free((folder / f"run-{n}" if n > 1 else folder for n in count(1)), chapter)


@contextmanager
def claim_for_command(folder: Path | None) -> Iterator[Path]:
    """Hold a new folder under runs/, or the given one if it is empty or its last run did not finish.

    The system releases the lock when the process ends, however it ends. So an `unfinished` mark with a free lock
    means a run that failed or was killed.
    """
    if folder is None:
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        folder = _first_free((Path("runs", f"{stamp}_{n}" if n else stamp) for n in count()), "command")
    folder = folder.expanduser().absolute()
    _check_usable(folder)

    (folder / MARKER).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / MARKER / "lock").acquire(blocking=False)
    except Timeout:
        raise FileExistsError(f"A run is still writing to {folder}, and a run never overwrites another.") from None

    with lock:
        _check_usable(folder)  # another run may have finished since the first look
        _set_aside(folder)
        (folder / MARKER / "unfinished").touch()
        yield folder
        (folder / MARKER / "unfinished").unlink()


def _first_free(candidates: Iterator[Path], name: str) -> Path:
    """Making a directory either succeeds or fails as a whole, so two runs never get the same folder."""
    while True:
        folder = next(candidates)
        (folder / MARKER).mkdir(parents=True, exist_ok=True)
        try:
            (folder / MARKER / name).mkdir()
        except FileExistsError:
            continue
        return folder


def _check_usable(folder: Path) -> None:
    taken = folder.exists() and any(path.name != MARKER for path in folder.iterdir())
    if taken and not (folder / MARKER / "unfinished").exists():
        raise FileExistsError(f"{folder} is not empty, and a run never overwrites another. Choose a new folder.")


def _set_aside(folder: Path) -> None:
    """Move an unfinished run's outputs out of the way. Nothing is deleted, and the user's own files stay."""
    chapters = [path for path in (folder / MARKER).iterdir() if path.is_dir() and path.name != "command"]
    pages = [f"{chapter.name}{suffix}" for chapter in chapters for suffix in (".ipynb", ".html")]

    if stale := [name for name in (*OUTPUTS, *pages) if (folder / name).exists()]:
        aside = _first_free((folder / f"unfinished-{n}" for n in count(1)), "command")
        for name in stale:
            (folder / name).rename(aside / name)
        print(f"The last run into this folder did not finish. What it wrote is now in {aside}", flush=True)
    for chapter in chapters:
        chapter.rmdir()
