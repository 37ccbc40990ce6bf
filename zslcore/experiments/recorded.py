"""Read and regenerate the recorded results in data/results/."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from zslcore.experiments.rows import SETTINGS, pick
from zslcore.storage import bundled, write_text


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
        One measurement per row, for `table` and `pick`.
    """
    folder = bundled("data/results")
    files = sorted([*folder.glob(f"{name}.csv"), *folder.glob(f"{name}.*.csv")])
    if not files:
        raise FileNotFoundError(f"There are no recorded results called {name!r} in {folder}.")
    return pd.concat(map(read_results, files), ignore_index=True)


def chosen_studies(studies: Mapping[str, Callable], names: Sequence[str]) -> dict[str, Callable]:
    """The named studies, or all. "costa" names each of its parts, such as "costa.sun09"."""
    chosen: dict[str, Callable] = {}
    for name in names or studies:
        parts = {key: study for key, study in studies.items() if f"{key}.".startswith(f"{name}.")}
        if not parts:
            raise ValueError(f"There is no study called {name}. The studies are: {', '.join(studies)}.")
        chosen |= parts
    return chosen


def reproduce(studies: Mapping[str, Callable], folder: Path) -> None:
    """Run each study, write its file into the folder, and print its figures beside the recorded ones."""
    for name, study in studies.items():
        print(f"\n{name}", flush=True)
        try:
            results = pd.concat(study())
        except ImportError as error:
            print(f"NOT rerun. {error}")
            continue

        comparison = side_by_side(bundled(f"data/results/{name}.csv"), results)  # first, as that may be the folder
        write_text(results.to_csv(index=False, lineterminator="\n"), folder / f"{name}.csv")
        print(comparison)


def side_by_side(old: Path, new: pd.DataFrame) -> str:
    """The summary figures of a results file and of new results, each a mean over its seeds."""
    before = [read_results(old).assign(run="recorded")] if old.exists() else []
    rows = pick(pd.concat([*before, new.assign(run="reproduced")], ignore_index=True))
    both = rows.pivot_table("value", [*SETTINGS, "method", "metric"], "run", sort=False)
    return both.to_string(float_format="{:.1f}".format, na_rep="-")
