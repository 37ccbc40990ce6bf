"""What a notebook shows and saves: figures with alt text, sliders, results and their check."""

import io
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from zslcore.course.parameters import check_notebook
from zslcore.experiments.recorded import read_results
from zslcore.experiments.rows import KEYS, pick
from zslcore.parallel import connect
from zslcore.storage import atomic, bundled, spreadsheet_text


class Report:
    """Checks a notebook's parameters, and writes to its `output_dir` when it has one.

    If that folder already holds a run of this notebook, the new one goes into a numbered folder in it.
    """

    def __init__(self, name: str, namespace: Mapping[str, Any]) -> None:
        check_notebook(namespace)
        self.name, self.rows = name, list[pd.DataFrame]()
        self.folder = (
            None if namespace["output_dir"] is None else _claim(Path(namespace["output_dir"]).expanduser(), name)
        )
        self.connection = connect(namespace.get("scheduler"))
        pd.set_option("display.html.use_mathjax", False)  # a label such as $5 is not mathematics
        pd.set_option(
            "display.max_rows", 100, "display.max_columns", 30, "display.max_colwidth", None, "display.width", 160
        )

    def show(self, figure: Figure, name: str, alt: str) -> None:
        """Display a figure with its alt text, and save it as figures/<chapter>_<name>.png."""
        picture = _picture(figure, alt)
        display(picture)
        if self.folder:
            with atomic(self.folder / "figures" / f"{self.name[:2]}_{name}.png") as temporary:
                temporary.write_bytes(picture.data)

    def slider(self, draw: Callable[[Any], Figure], label: str, values: Sequence, start: Any, alt: str) -> None:
        """Redraw a figure as a slider moves. The first picture is a plain one, so it shows without a kernel."""
        from ipywidgets import SelectionSlider

        slider = SelectionSlider(options=values, value=start, description=label, continuous_update=False)
        display(slider)
        shown = display(_picture(draw(start), alt), display_id=True)
        slider.observe(lambda change: shown.update(_picture(draw(change.new), alt)), "value")

    def save(self, table: pd.DataFrame, name: str) -> None:
        """Write a CSV file in which a name such as =1+1 stays text."""
        if self.folder:
            safe = table.copy(deep=False)
            for column in table.select_dtypes(exclude="number"):
                safe[column] = table[column].map(spreadsheet_text)
            with atomic(self.folder / name) as temporary:
                safe.rename(columns=spreadsheet_text).to_csv(temporary, index=False)

    def record(self, results: pd.DataFrame) -> pd.DataFrame:
        """Add rows to this notebook's results and to the folder's results.csv. Returns their summary rows."""
        self.rows.append(results)
        self.save(pd.concat(self.rows), f"results/{self.name}.csv")
        if self.folder:
            self.save(pd.concat(map(read_results, sorted(self.folder.glob("results/[!.]*.csv")))), "results.csv")
        return pick(results)

    def check(self, tolerance: float) -> None:
        """Say whether the results are within `tolerance` points of the stored run of the default parameters.

        nbval compares this sentence, where the figures themselves would shift with the BLAS library.
        """
        path, both = bundled(f"notebooks/expected/{self.name}.csv"), pd.DataFrame()
        if self.rows and path.exists():
            both = pick(pd.concat(self.rows)).merge(read_results(path), on=KEYS, suffixes=("", " stored"))
        if both.empty:
            print("There is no stored run with these parameters to compare with.")
            return
        off = both[~((both["value"] - both["value stored"]).abs() <= tolerance)]
        print(f"{len(both) - len(off)} of {len(both)} results are within {tolerance} points of the stored run.")
        if len(off):
            print(off[["method", "split", "condition", "metric", "value", "value stored"]].to_string(index=False))


def _claim(folder: Path, name: str) -> Path:
    for number in count(1):
        candidate = folder if number == 1 else folder / f"run-{number}"
        try:
            (candidate / ".started" / name).mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return candidate


def _picture(figure: Figure, alt: str) -> Image:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90, metadata={"Software": None})
    return Image(png.getvalue(), alt=alt)
