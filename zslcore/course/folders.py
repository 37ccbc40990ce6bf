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


def claim_for_chapter(folder: Path, chapter: str, dataset: str | None = None) -> Path:
    """The folder itself or, if it already holds a run of this chapter, the next free `run-N` in it.

    With a data set, a folder that was claimed for the same one serves again.
    """
    owner = dataset and hashlib.sha256(bytes(Path(dataset).expanduser().resolve())).hexdigest()
    return _first_free(folder, folder / "run", chapter, owner)


def new_run_folder() -> Path:
    """A new folder under runs/, named by the time."""
    folder = Path("runs", time.strftime("%Y-%m-%d_%H-%M-%S"))
    return _first_free(folder, folder, "")


@contextmanager
def claim_for_command(folder: Path | None) -> Iterator[Path]:
    """Hold a new folder under runs/, or the given one if it is empty or its last run did not finish.

    The system releases the lock when the process ends, however it ends. So an `unfinished` mark with a free lock
    means a run that failed or was killed.
    """
    folder = (folder or new_run_folder()).expanduser().absolute()
    marker = folder / MARKER
    unfinished = marker / "unfinished"
    if not unfinished.exists() and any(path != marker for path in folder.glob("*")):
        raise FileExistsError(f"{folder} is not empty, and a run never overwrites another. Choose a new folder.")

    marker.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(marker / "lock").acquire(blocking=False)
    except Timeout:
        raise FileExistsError(f"A run is still writing to {folder}, and a run never overwrites another.") from None

    with lock:
        for claim in marker.glob("*/"):  # a failed run's chapters may run again in place
            shutil.rmtree(claim)
        unfinished.touch()
        yield folder
        unfinished.unlink()


def _first_free(first: Path, stem: Path, name: str, owner: str | None = None) -> Path:
    """Claim `first`, or else `stem`-2, `stem`-3 and so on. Only one of two runs can succeed in making a directory."""
    for number in count(1):
        folder = first if number == 1 else Path(f"{stem}-{number}")
        claim = folder / MARKER / name
        with suppress(FileExistsError):
            claim.mkdir(parents=True)
            (claim / (owner or "claimed")).touch()
            break
        if owner and (claim / owner).exists():
            break
    return folder
