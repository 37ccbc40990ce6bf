"""What a notebook shows and saves: figures with alt text, sliders, results and their check."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from zslcore.course.folders import claim_for_chapter
from zslcore.course.parameters import check, parameter_names
from zslcore.experiments.recorded import read_results
from zslcore.experiments.rows import KEYS, pick
from zslcore.own_data.advice import plain_errors
from zslcore.parallel import connect
from zslcore.storage import atomic, bundled, write_csv

NO_EFFECT_ON_RESULTS = ("output_dir", "scheduler", "device")
HIDE_NEXT_OUTPUT = '<style class="moved">.jp-OutputArea-child:has(style.moved) + * {display: none}</style>'


class Report:
    """Check a notebook's parameters, and write to its `output_dir` when it has one.

    If that folder already holds a run of this notebook, the new one goes into a numbered folder in it. Changing a
    parameter starts a new run: results from before the change are neither saved with it nor checked.

    Parameters
    ----------
    name : str
        The chapter's name, such as "02_costa".
    namespace : mapping
        The notebook's `globals()`, where its parameters are.
    replace : bool, default False
        Write over an earlier run of this notebook on the same `dataset`. A run on another is still kept.

    Attributes
    ----------
    parameters : dict
        The parameters that decide the results. They are recorded in parameters/<name>.json.

    Examples
    --------
    >>> Report("02_costa", {"seed": 1, "output_dir": None}).parameters
    {'seed': 1}
    """

    @plain_errors()
    def __init__(self, name: str, namespace: Mapping[str, Any], replace: bool = False) -> None:
        self.name, self._namespace, self._replace = name, namespace, replace
        self._names = parameter_names(namespace)
        self._given = ""
        self._follow_parameters()

        self.connection = connect(namespace.get("scheduler"))
        pd.set_option("display.html.use_mathjax", False)  # a label such as $5 is not mathematics
        pd.set_option(
            "display.max_rows", 100, "display.max_columns", 30, "display.max_colwidth", None, "display.width", 160
        )

    @property
    def folder(self) -> Path | None:
        """Where this run writes, if it has an `output_dir`."""
        self._follow_parameters()
        return self._folder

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
        """Redraw a figure as a slider moves. The saved notebook keeps the last picture, headed by its value.

        Parameters
        ----------
        draw : function
            From a value to its figure.
        label : str
            What the value is called.
        values : list
            The slider's positions.
        start : object
            The first position.
        alt : str
            What the figures show, for readers who cannot see them.
        """
        from ipywidgets import HTML, Output, SelectionSlider, VBox

        def picture(value: Any) -> Image:
            figure = draw(value)
            figure.suptitle(f"{label} = {value}\n{figure.get_suptitle()}".strip(), weight="bold", size="medium")
            return _picture(figure, f"{alt} Here {label} = {value}.")

        def redraw(change: Any) -> None:
            latest = picture(change.new)
            saved.update(latest)
            # A plain picture no longer follows the kernel after a page reload. So a widget shows it in its place.
            data, metadata = latest._repr_mimebundle_()
            live.outputs = ({"output_type": "display_data", "data": data, "metadata": metadata},)
            style.value = HIDE_NEXT_OUTPUT

        slider = SelectionSlider(options=values, value=start, description=label, continuous_update=False)
        slider.style.description_width = "initial"
        live, style = Output(), HTML()
        display(VBox([slider, live, style]))
        saved = display(picture(start), display_id=True)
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
        self._follow_parameters()
        self._rows[results[KEYS].to_csv(index=False)] = results  # a cell that runs again replaces its rows
        self.save(pd.concat(self._rows.values()), f"results/{self.name}.csv")
        if self.folder:
            self.save(pd.concat(map(read_results, sorted(self.folder.glob("results/[!.]*.csv")))), "results.csv")
        return pick(results)

    def check(self, tolerance: float, by_metric: Mapping[str, float] | None = None) -> None:
        """Say whether the results agree with the stored run's, if that had the same parameters.

        nbval compares this sentence, where the figures themselves would shift with the BLAS library.

        Parameters
        ----------
        tolerance : float
            The largest difference that counts as agreement, in points.
        by_metric : dict of str to float, optional
            Another tolerance for some metrics, as in {"calibration error": 0.3}.
        """
        self._follow_parameters()
        stored, both = bundled(f"notebooks/expected/{self.name}.json"), pd.DataFrame()
        if self._rows and stored.exists() and json.loads(stored.read_bytes()) == self.parameters:
            expected = read_results(stored.with_suffix(".csv"))
            both = pd.concat(self._rows.values()).merge(expected, on=KEYS, suffixes=("", "_stored"))
        if both.empty:
            print("There is no stored run with these parameters to compare with.")
            return

        allowed = both["metric"].map(by_metric or {}).fillna(tolerance)
        agrees = (both["value"] - both["value_stored"]).abs() <= allowed
        others = " (or their metric's own limit)" if by_metric else ""
        print(f"{agrees.sum()} of {len(both)} results are within {tolerance} points{others} of the stored run.")
        if not agrees.all():
            print(both.loc[~agrees, ["method", "split", "condition", "metric", "value", "value_stored"]].to_string())

    def _follow_parameters(self) -> None:
        """Start a new run if a parameter has changed since the last look."""
        given = {name: self._namespace[name] for name in self._names}
        if repr(given) == self._given:
            return
        for name, value in given.items():
            check(name, value)

        output_dir, dataset = given.get("output_dir"), given.get("dataset") if self._replace else None
        self._folder = output_dir and claim_for_chapter(Path(output_dir).expanduser(), self.name, dataset)
        self._given = repr(given)
        self._rows: dict[str, pd.DataFrame] = {}

        deciding = {name: value for name, value in given.items() if name not in NO_EFFECT_ON_RESULTS}
        text = json.dumps(deciding, default=str, indent=1)
        self.parameters = json.loads(text)
        self._write(f"parameters/{self.name}.json", f"{text}\n".encode())

    def _write(self, name: str, contents: Any) -> None:
        if self.folder:
            with atomic(self.folder / name) as temporary:
                temporary.write_bytes(contents)


def _picture(figure: Figure, alt: str) -> Image:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90, metadata={"Software": None})
    return Image(png.getvalue(), alt=alt)
