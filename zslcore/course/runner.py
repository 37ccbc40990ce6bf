"""`zslcore run`: check everything that can be checked, then run notebooks through papermill."""

import logging
import sys
import time
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from zslcore.course.chapters import Chapter, all_chapters, find_chapter, to_html
from zslcore.course.parameters import check, convert, suggestion
from zslcore.datasets.names import TASKS, WITH_IMAGES
from zslcore.storage import atomic

NEEDS = {"tagging": "many labels an image", "recognition": "class attributes", "images": "images"}


def run(names: list[str], given: dict[str, Any], folder: Path | None) -> Path:
    """Run the named notebooks, or all that suit the data set, into a new folder, and return it."""
    if "output_dir" in given:
        folder = folder or Path(str(given["output_dir"]))
        given = {name: value for name, value in given.items() if name != "output_dir"}
    chapters = list({c.path: c for c in map(find_chapter, names)}.values()) or all_chapters()
    parameters = _checked(chapters, given)
    if "dataset" in parameters:
        offers = _offers(parameters["dataset"])
        unsuited = [chapter for chapter in chapters if chapter.task not in offers]
        if names and (refused := [chapter for chapter in unsuited if "dataset" in chapter.defaults]):
            raise ValueError(
                f"{refused[0].path.stem} needs a data set with {NEEDS[refused[0].task]}; {given['dataset']} has none."
            )
        chapters = [chapter for chapter in chapters if names or chapter not in unsuited]
    folder = _new_folder(folder)
    for chapter in chapters:
        wanted = parameters | {"output_dir": str(folder)}
        _execute(chapter, {name: value for name, value in wanted.items() if name in chapter.defaults}, folder)
    _print_headline(folder)
    return folder


def _checked(chapters: list[Chapter], given: dict[str, Any]) -> dict[str, Any]:
    defaults = {name: value for chapter in chapters for name, value in chapter.defaults.items()}
    parameters = {}
    for name, value in given.items():
        if name not in defaults:
            raise ValueError(f"No chosen notebook has a parameter {name}. {suggestion(str(name), defaults)}")
        parameters[name] = convert(name, value, defaults[name])
        check(name, parameters[name])
    features = parameters.get("features", "fisher")
    for module, extra, needed in [
        ("timm", "deep", features != "fisher"),
        ("distributed", "dask", parameters.get("scheduler")),
    ]:
        if needed and find_spec(module) is None:
            raise ValueError(f'These parameters need the {extra} extra: pip install ".[{extra}]" in a clone.')
    if features not in ("fisher", "deep"):
        from zslcore.features.deep import check_model_name

        check_model_name(features)
    return parameters


def _offers(dataset: str) -> set[str]:
    """The kinds of notebook that can run on this data set."""
    if dataset in TASKS:
        tasks, has_images = TASKS[dataset], dataset in WITH_IMAGES
    else:
        from zslcore.readers.layout import find_layout
        from zslcore.readers.own import own_tasks

        tasks, has_images = own_tasks(Path(dataset)), find_layout(Path(dataset)).features is None
    return {*tasks, "any", *["images"] * has_images}


def _new_folder(folder: Path | None) -> Path:
    """Claim a folder that no other run has used."""
    stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
    for candidate in [folder] if folder else (Path("runs", f"{stamp}_{n}" if n else stamp) for n in count()):
        candidate = candidate.expanduser().absolute()
        candidate.mkdir(parents=True, exist_ok=True)
        try:
            if not any(candidate.iterdir()):
                (candidate / "figures").mkdir()
                return candidate
        except FileExistsError:
            continue
    raise FileExistsError(f"{folder} is not empty, and a run never overwrites another. Choose a new folder.")


def _execute(chapter: Chapter, parameters: dict[str, Any], folder: Path) -> None:
    import papermill
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    name, start = chapter.path.stem, time.perf_counter()
    bar = {"desc": name, "leave": False, "disable": not sys.stderr.isatty()}
    try:
        with atomic(folder / chapter.path.name) as temporary:
            try:
                notebook = papermill.execute_notebook(
                    chapter.path, temporary, parameters, progress_bar=bar, request_save_on_cell_execute=False,
                    extra_arguments=["--log-level=CRITICAL"],
                )  # fmt: skip
            except papermill.PapermillExecutionError:
                temporary.replace(folder / chapter.path.name)
                raise
    except papermill.PapermillExecutionError as error:
        line = next((line for line in error.source.splitlines() if line and not line.startswith("#")), "")
        raise RuntimeError(
            f"{name} failed in cell [{error.exec_count}], which starts: {line}\n{error.ename}: {error.evalue}\n"
            f"The notebook up to that point is in {folder}."
        ) from None
    except DeadKernelError:
        raise RuntimeError(f"{name} failed because its kernel died, most likely from lack of memory.") from None
    with atomic(folder / f"{name}.html") as temporary:
        temporary.write_text(to_html(notebook, name), "utf-8")
    print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)


def _print_headline(folder: Path) -> None:
    import pandas as pd

    if (folder / "results.csv").exists():
        results = pd.read_csv(
            folder / "results.csv", keep_default_na=False, na_values={"value": [""]}, dtype={"item": str}
        )
        headline = results[
            (results["item"] == "") & results["metric"].isin(["mAP", "accuracy over classes", "harmonic mean"])
        ]
        few_shot = headline["condition"].str.endswith("positives")
        for rows, columns in [(headline[~few_shot], "split"), (headline[few_shot], "condition")]:
            for (dataset, metric), group in rows.groupby(["dataset", "metric"], sort=False):
                index = ["method", "condition"] if columns == "split" and group["condition"].nunique() > 1 else "method"
                print(f"\n{dataset}: {metric} (%)")
                print(
                    group.pivot_table("value", index, columns, sort=False).to_string(
                        float_format="{:.1f}".format, na_rep=""
                    )
                )
    print(f"\nEverything is in {folder}")
