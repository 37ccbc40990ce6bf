"""Read and regenerate the recorded results in data/results/."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from zslcore.storage import atomic, bundled, data_home


def read_results(path: Path) -> pd.DataFrame:
    """One results file. Empty text stays empty, and a label called "NA" stays "NA"."""
    numbers = dict.fromkeys(["value", "spread", "seconds"], [""])
    text = dict.fromkeys(["condition", "item", "fingerprint"], str)
    results = pd.read_csv(path, keep_default_na=False, na_values=numbers, dtype=text)
    return results if "transductive" in results else results.assign(transductive=False)  # format 1 had no such column


def recorded(name: str) -> pd.DataFrame:
    """Read the results that come with the package.

    Parameters
    ----------
    name : str
        A study such as "costa", one of its parts such as "costa.sun09", or "papers" for the quoted figures.

    Returns
    -------
    DataFrame
        A measurement a row, for `table` and `pick`.
    """
    folder = bundled("data/results")
    files = sorted([*folder.glob(f"{name}.csv"), *folder.glob(f"{name}.*.csv")])
    if not files:
        raise FileNotFoundError(f"There are no recorded results called {name!r} in {folder}.")
    return pd.concat(map(read_results, files), ignore_index=True)


def reproduce(studies: Mapping[str, Callable], names: Sequence[str], folder: Path) -> None:
    """Run the named studies, or all, writing each one's file as it ends.

    An interrupted run leaves a list of what it finished. The same command on the same code takes it up.
    """
    if unknown := [name for name in names if not any(name in (s, s.split(".")[0]) for s in studies)]:
        raise ValueError(f"There is no study called {unknown[0]}. The studies are: {', '.join(studies)}.")
    chosen = [s for s in studies if not names or s in names or s.split(".")[0] in names]
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    progress = data_home() / "reproduce" / hashlib.sha256(code + repr([chosen, folder]).encode()).hexdigest()[:20]
    done = progress.read_text().split() if progress.exists() else []
    for name in chosen:
        target, start = folder / f"{name}.csv", time.perf_counter()
        if name in done and target.exists():
            print(f"{name}: finished before the interruption", flush=True)
            continue
        try:
            results = pd.concat(studies[name]())
        except ImportError as error:
            print(f"{name}: NOT rerun. {error}", flush=True)
            continue
        with atomic(target) as temporary:
            results.to_csv(temporary, index=False, lineterminator="\n")
        done.append(name)
        with atomic(progress) as temporary:
            temporary.write_text("\n".join(done))
        print(f"{name}: {len(results)} rows in {time.perf_counter() - start:.0f} s", flush=True)
    progress.unlink(missing_ok=True)
