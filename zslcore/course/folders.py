"""The one place that claims a run's folder.

A run's folder holds `.started/`, by which the readers know never to read it as data. In it lie an entry for each
chapter that has begun, and the command's lock and its `unfinished` mark.
"""

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

MARKER = ".started"
# What runs write, besides each chapter's notebook and page.
OUTPUTS = (
    "figures", "parameters", "results", "results.csv", "summary.txt", "predictions.csv", "gallery.html",
    "keywords.csv", "keywords.args", "sidecars.csv", "sidecars.args", "thumbnails", "model.npz", "model.json",
)  # fmt: skip


def claim_for_chapter(folder: Path, chapter: str, dataset: str | None = None) -> Path:
    """The folder itself or, if it already holds a run of this chapter, the next free `run-N` in it.

    With a data set, a folder that was claimed for the same one serves again.
    """
    owner = dataset and hashlib.sha256(bytes(Path(dataset).expanduser().resolve())).hexdigest()
    return _first_free(folder, folder / "run", chapter, owner)


def new_run_folder() -> Path:
    """A new folder under runs/, named by the time."""
    folder = Path("runs", time.strftime("%Y-%m-%d_%H-%M-%S"))
    return _first_free(folder, folder, "command")


@contextmanager
def claim_for_command(folder: Path | None) -> Iterator[Path]:
    """Hold a new folder under runs/, or the given one if it is empty or its last run did not finish.

    The system releases the lock when the process ends, however it ends. So an `unfinished` mark with a free lock
    means a run that failed or was killed.
    """
    folder = (folder or new_run_folder()).expanduser().absolute()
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


def _first_free(first: Path, stem: Path, name: str, owner: str | None = None) -> Path:
    """Claim `first`, or else `stem`-2, `stem`-3 and so on. Only one of two runs can succeed in making a directory."""
    for number in count(1):
        folder = first if number == 1 else Path(f"{stem}-{number}")
        claim = folder / MARKER / name
        claim.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            claim.mkdir()
            (claim / (owner or "once")).touch()
            break
        if owner and (claim / owner).exists():
            break
    return folder


def _check_usable(folder: Path) -> None:
    taken = folder.exists() and any(path.name != MARKER for path in folder.iterdir())
    if taken and not (folder / MARKER / "unfinished").exists():
        raise FileExistsError(f"{folder} is not empty, and a run never overwrites another. Choose a new folder.")


def _set_aside(folder: Path) -> None:
    """Move an unfinished run's outputs out of the way. Nothing is deleted, and the user's own files stay."""
    chapters = [path for path in folder.glob(f"{MARKER}/*/") if path.name != "command"]
    pages = [f"{chapter.name}{suffix}" for chapter in chapters for suffix in (".ipynb", ".html")]

    if stale := [name for name in (*OUTPUTS, *pages) if (folder / name).exists()]:
        aside = _first_free(folder / "unfinished-1", folder / "unfinished", "command")
        for name in stale:
            (folder / name).rename(aside / name)
        print(f"The last run into this folder did not finish. What it wrote is now in {aside}", flush=True)
    for chapter in chapters:
        shutil.rmtree(chapter)
