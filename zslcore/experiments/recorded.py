"""Read and regenerate the recorded results in data/results/."""

import hashlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from zslcore.experiments.rows import SETTINGS, pick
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


def chosen_studies(studies: Mapping[str, Callable], names: Sequence[str]) -> dict[str, Callable]:
    """The named studies, or all. "costa" names each of its parts, such as "costa.sun09"."""
    chosen = {}
    for name in names or studies:
        parts = {key: study for key, study in studies.items() if f"{key}.".startswith(f"{name}.")}
        if not parts:
            raise ValueError(f"There is no study called {name}. The studies are: {', '.join(studies)}.")
        chosen |= parts
    return chosen


def reproduce(studies: Mapping[str, Callable], folder: Path) -> None:
    """Run each study, write its file into the folder, and print its figures beside the recorded ones.

    Finished studies wait in the cache until all have ended, so the same command on the same code resumes.
    """
    code = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    waiting = data_home() / "reproduce" / hashlib.sha256(repr([*code, *studies]).encode()).hexdigest()

    for name, study in studies.items():
        finished = waiting / f"{name}.csv"
        print(f"\n{name}", flush=True)
        try:
            if not finished.exists():
                with atomic(finished) as temporary:
                    pd.concat(study()).to_csv(temporary, index=False, lineterminator="\n")
        except ImportError as error:
            print(f"NOT rerun. {error}")
            continue

        print(side_by_side(bundled(f"data/results/{name}.csv"), finished))
        with atomic(folder / finished.name) as temporary:
            shutil.copy(finished, temporary)
    shutil.rmtree(waiting, ignore_errors=True)


def side_by_side(old: Path, new: Path) -> str:
    """The summary figures of two results files, each a mean over its seeds."""
    files = {"recorded": old, "reproduced": new}
    rows = pd.concat([pick(read_results(file)).assign(run=run) for run, file in files.items() if file.exists()])
    both = rows.pivot_table("value", [*SETTINGS, "method", "metric"], "run", sort=False)
    return both.to_string(float_format="{:.1f}".format, na_rep="-")
