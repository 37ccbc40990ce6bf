"""`zslcore run`: check everything that can be checked, then run notebooks through papermill."""

import logging
import sys
import time
from pathlib import Path
from typing import Any

from zslcore.course.chapters import Chapter, all_chapters, find_chapter, moved
from zslcore.course.folders import claim_for_command
from zslcore.course.parameters import check, convert, suggestion
from zslcore.datasets.catalogue import offers
from zslcore.storage import atomic, write_text

NEEDS = {"tagging": "many labels per image", "recognition": "class attributes", "images": "images"}
OWN_DATA = "07_your_own_data"
HEADLINE_METRICS = ["mAP", "accuracy over classes", "harmonic mean"]


def run(names: list[str], given: dict[str, Any], folder: Path | None) -> Path:
    """Run the named notebooks, or all that suit the data set, into a folder of their own, and return it."""
    if "output_dir" in given:
        folder = folder or Path(given["output_dir"])

    chapters = [*map(find_chapter, names)] or all_chapters()
    parameters = _checked(chapters, given)
    if "dataset" in parameters:
        chapters = _suited(chapters, parameters["dataset"], parameters.get("read_as"), named=bool(names))
    for chapter in chapters:
        if chapter.on_own_data:
            from zslcore.own_data.reading import check_job

            print(*check_job(chapter.defaults | parameters), sep="\n", flush=True)

    with claim_for_command(folder) as folder:
        parameters["output_dir"] = str(folder)
        for chapter in chapters:
            own = {name: value for name, value in parameters.items() if name in chapter.defaults}
            _execute(chapter, own, folder, chapters)

    _print_outcome(folder)
    return folder


def _checked(chapters: list[Chapter], given: dict[str, Any]) -> dict[str, Any]:
    defaults = {name: value for chapter in chapters for name, value in chapter.defaults.items()}
    parameters = {}
    for name, value in given.items():
        if name not in defaults:
            raise ValueError(f"No chosen notebook has a parameter {name}. {suggestion(name, defaults)}")
        default = defaults[name]
        parameters[name] = converted = convert(name, value, default)
        check(name, converted, default)
    return parameters


def _suited(chapters: list[Chapter], dataset: str, read_as: str | None, named: bool) -> list[Chapter]:
    """The chapters that can run on this data set. One that the user named and that cannot is an error."""
    choosy = [chapter for chapter in chapters if chapter.task != "any"]
    offered = offers(dataset, read_as) if choosy else set()
    unsuited = [chapter for chapter in choosy if chapter.task not in offered]
    if not named:
        return [chapter for chapter in chapters if chapter not in unsuited]

    for chapter in unsuited:
        if "dataset" in chapter.defaults:
            raise ValueError(f"{chapter.path.stem} needs a data set with {NEEDS[chapter.task]}; {dataset} has none.")
    return chapters


def _execute(chapter: Chapter, parameters: dict[str, Any], folder: Path, chapters: list[Chapter]) -> None:
    """Run one chapter, and write it as a notebook and as a page, with links to the run's other chapters."""
    import nbformat
    import papermill
    from nbclient.exceptions import DeadKernelError

    from zslcore.course.pages import to_html

    def placed(suffix: str) -> Any:
        links = {other.path.resolve(): other.path.stem + suffix for other in chapters}
        return moved(nbformat.read(temporary, 4), chapter.path, links)

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    name, start, failure = chapter.path.stem, time.perf_counter(), None
    bar = {"desc": name, "leave": False, "disable": not sys.stderr.isatty()}

    with atomic(folder / chapter.path.name) as temporary:
        try:
            papermill.execute_notebook(
                chapter.path, temporary, parameters, progress_bar=bar, request_save_on_cell_execute=False,
                kernel_name="python3", language="python",  # whichever kernel the notebook was saved with
                coalesce_streams=True, extra_arguments=["--log-level=CRITICAL"],
            )  # fmt: skip
        except papermill.PapermillExecutionError as error:
            failure = error
        except DeadKernelError:
            raise RuntimeError(f"{name} stopped because its kernel died, most likely from lack of memory.") from None
        page = placed(".html")
        nbformat.write(placed(".ipynb"), temporary)

    if failure:
        # Faults in the input come as these, with a message that is written for the user.
        plain = failure.ename in ("ValueError", "OSError", "FileNotFoundError", "ImportError")
        cause = failure.evalue if plain else f"{failure.ename}: {failure.evalue}"
        raise RuntimeError(f"{name} stopped. {cause}\nThe notebook up to that point is in {folder}")

    write_text(to_html(page, name), folder / f"{name}.html")
    print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)


def _print_outcome(folder: Path) -> None:
    """Print the headline results. A job on the user's own data has a summary in words instead."""
    from zslcore.experiments.recorded import read_results
    from zslcore.experiments.rows import means, pick

    for file in sorted(folder.glob("results/[!.]*.csv")):
        if file.stem == OWN_DATA:
            continue
        headline = pick(read_results(file), metric=HEADLINE_METRICS)
        for (dataset, metric), rows in headline.groupby(["dataset", "metric"], sort=False):
            print(f"\n{file.stem}, on {dataset}: {metric} (%)\n{means(rows).to_string(na_rep='')}")

    for summary in folder.glob("summary.txt"):
        print(f"\n{summary.read_text('utf-8-sig').rstrip()}")
    print(f"\nEverything is in {folder}")
