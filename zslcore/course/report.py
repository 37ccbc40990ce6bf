"""What a notebook shows and saves: figures with alt text, sliders, results and their check."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, Pretty, display
from matplotlib.figure import Figure

from zslcore.course.folders import claim_for_chapter
from zslcore.course.parameters import notebook_parameters
from zslcore.experiments.recorded import read_results
from zslcore.experiments.rows import KEYS, pick
from zslcore.parallel import connect
from zslcore.storage import atomic, bundled, write_csv

NO_EFFECT_ON_RESULTS = ("output_dir", "scheduler")


class Report:
    """Check a notebook's parameters, and write to its `output_dir` when it has one.

    If that folder already holds a run of this notebook, the new one goes into a numbered folder in it.

    Parameters
    ----------
    name : str
        The chapter's name, such as "02_costa".
    namespace : mapping
        The notebook's `globals()`, where its parameters are.

    Attributes
    ----------
    folder : Path or None
        Where this run writes.
    parameters : dict
        The parameters that decide the results. They are recorded in parameters/<name>.json.

    Examples
    --------
    >>> Report("02_costa", {"seed": 1, "output_dir": None}).parameters
    {'seed': 1}
    """

    def __init__(self, name: str, namespace: Mapping[str, Any]) -> None:
        given = notebook_parameters(namespace)
        recorded = {key: value for key, value in given.items() if key not in NO_EFFECT_ON_RESULTS}
        self.parameters = json.loads(json.dumps(recorded, default=str))
        self.name, self.rows = name, list[pd.DataFrame]()

        output_dir = namespace["output_dir"]
        self.folder = None if output_dir is None else claim_for_chapter(Path(output_dir).expanduser(), name)
        self._write(f"parameters/{name}.json", f"{json.dumps(self.parameters, indent=1)}\n".encode())

        self.connection = connect(namespace.get("scheduler"))
        pd.set_option("display.html.use_mathjax", False)  # a label such as $5 is not mathematics
        pd.set_option(
            "display.max_rows", 100, "display.max_columns", 30, "display.max_colwidth", None, "display.width", 160
        )

    def show(self, figure: Figure, name: str, alt: str) -> None:
        """Display a figure, and save it as figures/<chapter>_<name>.png.

        Parameters
        ----------
        figure : matplotlib Figure
            What to show.
        name : str
            The end of the file's name.
        alt : str
            What the figure shows, for readers who cannot see it.
        """
        picture = _picture(figure, alt)
        display(picture)
        self._write(f"figures/{self.name[:2]}_{name}.png", picture.data)

    def slider(self, draw: Callable[[Any], Figure], label: str, values: Sequence, start: Any, alt: str) -> None:
        """Redraw a figure as a slider moves. Each picture is headed by the value that it shows.

        Parameters
        ----------
        draw : function
            From a value to its figure.
        label : str
            What the value is called.
        values : list
            The slider's positions.
        start : object
            The first position. Its picture is a plain one, so it shows without a kernel.
        alt : str
            What the figures show, for readers who cannot see them.
        """
        from ipywidgets import Output, SelectionSlider, VBox

        def picture(value: Any) -> Image:
            figure = draw(value)
            figure.suptitle(f"{label} = {value}\n{figure.get_suptitle()}".strip(), weight="bold", size="medium")
            return _picture(figure, f"{alt} Here {label} = {value}.")

        # Later pictures go into a widget: unlike a plain picture, it still follows the kernel after a page reload.
        def redraw(change: Any) -> None:
            data, metadata = picture(change.new)._repr_mimebundle_()
            live.outputs = ({"output_type": "display_data", "data": data, "metadata": metadata},)
            first.update(Pretty(" "))

        slider = SelectionSlider(options=values, value=start, description=label, continuous_update=False)
        slider.style.description_width = "initial"
        live = Output()
        display(VBox([slider, live]))
        first = display(picture(start), display_id=True)
        slider.observe(redraw, "value")

    def save(self, table: pd.DataFrame, name: str) -> None:
        """Write a CSV file that a spreadsheet opens rightly: any script shows, and a name such as =1+1 stays text.

        Parameters
        ----------
        table : DataFrame
            What to write. Its index is left out.
        name : str
            The file's path in the run's folder.
        """
        if self.folder:
            write_csv(table, self.folder / name)

    def record(self, results: pd.DataFrame) -> pd.DataFrame:
        """Add rows to this notebook's results and to the folder's results.csv.

        Parameters
        ----------
        results : DataFrame
            Rows from `evaluate` or from a protocol.

        Returns
        -------
        DataFrame
            Their summary rows, without those of single labels or classes.
        """
        self.rows.append(results)
        self.save(pd.concat(self.rows), f"results/{self.name}.csv")
        if self.folder:
            self.save(pd.concat(map(read_results, sorted(self.folder.glob("results/[!.]*.csv")))), "results.csv")
        return pick(results)

    def check(self, tolerance: float) -> None:
        """Say whether the results agree with the stored run's, if that had the same parameters.

        nbval compares this sentence, where the figures themselves would shift with the BLAS library.

        Parameters
        ----------
        tolerance : float
            The largest difference that counts as agreement, in points.
        """
        stored, both = bundled(f"notebooks/expected/{self.name}.json"), pd.DataFrame()
        if self.rows and stored.exists() and json.loads(stored.read_bytes()) == self.parameters:
            expected = read_results(stored.with_suffix(".csv"))
            both = pick(pd.concat(self.rows)).merge(expected, on=KEYS, suffixes=("", " stored"))
        if both.empty:
            print("There is no stored run with these parameters to compare with.")
            return

        off = both[~((both["value"] - both["value stored"]).abs() <= tolerance)]
        print(f"{len(both) - len(off)} of {len(both)} results are within {tolerance} points of the stored run.")
        if len(off):
            print(off[["method", "split", "condition", "metric", "value", "value stored"]].to_string(index=False))

    def _write(self, name: str, contents: Any) -> None:
        if self.folder:
            with atomic(self.folder / name) as temporary:
                temporary.write_bytes(contents)


def _picture(figure: Figure, alt: str) -> Image:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90, metadata={"Software": None})
    return Image(png.getvalue(), alt=alt)
