"""The `zslcore` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import argparse
import io
import os
import sys
from pathlib import Path

from zslcore.datasets.catalogue import DATASETS, fetch


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("zslcore", description="Learn, reproduce and use zero-shot image recognition.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="run notebooks, and write their pages, figures and results")
    run.add_argument(
        "notebooks", nargs="*", metavar="NOTEBOOK", help="such as costa or 02; by default all that suit the data set"
    )
    run.add_argument("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter")
    run.add_argument("-f", type=Path, metavar="FILE.yaml", help="read parameters from a file; -p wins over it")
    run.add_argument("-o", type=Path, metavar="DIR", help="an empty or new folder; by default a new one under runs/")
    run.set_defaults(command=_run)

    predict = commands.add_parser("predict", help="tag or name new images with the model that a run saved")
    predict.add_argument("run", type=Path, metavar="RUN", help="the folder that `zslcore run your_own_data` wrote")
    predict.add_argument(
        "images", type=Path, nargs="+", metavar="IMAGES", help="folders or images, or one file of ready features"
    )
    predict.add_argument("-o", type=Path, required=True, metavar="FILE.csv", help="where the predictions go")
    predict.add_argument("--device", help="such as cpu or cuda; by default a graphics card if one can be used")
    predict.set_defaults(command=_predict)

    reproduce = commands.add_parser("reproduce", help="rerun the real-data studies behind data/results/")
    reproduce.add_argument("names", nargs="*", metavar="NAME", help="such as costa or costa.sun09; by default all")
    reproduce.add_argument("-o", type=Path, metavar="DIR", help="by default a new folder under runs/")
    reproduce.set_defaults(command=_reproduce)

    fetch = commands.add_parser("fetch", help="download and verify a data set ahead of time")
    fetch.add_argument("name", choices=[*DATASETS, "captions"])
    fetch.set_defaults(command=_fetch)

    notebooks = commands.add_parser("notebooks", help="copy the notebooks out for editing")
    notebooks.add_argument("folder", type=Path, metavar="DIR")
    notebooks.add_argument("--no-solutions", action="store_true", help="leave out the exercises' solutions")
    notebooks.set_defaults(command=_notebooks)
    return parser


def _run(arguments: argparse.Namespace) -> None:
    import yaml

    from zslcore.course.runner import run

    try:  # read as text, so that values are converted by their defaults' types as -p's are
        from_file = yaml.load(arguments.f.read_text("utf-8-sig"), yaml.BaseLoader) if arguments.f else {}
    except yaml.YAMLError as error:
        raise ValueError(f"{arguments.f} is not valid YAML: {error}") from None
    if not isinstance(from_file or {}, dict):
        raise ValueError(f'{arguments.f} must hold lines such as "dataset: cub".')
    run(arguments.notebooks, (from_file or {}) | dict(arguments.p), arguments.o)


def _predict(arguments: argparse.Namespace) -> None:
    from zslcore.own_data.keywords import write_keywords
    from zslcore.own_data.predictions import check_replaceable
    from zslcore.own_data.saved import load_model
    from zslcore.storage import write_csv

    output, model = arguments.o.expanduser().resolve(), load_model(arguments.run, arguments.device)
    check_replaceable(output, model.estimator.classes_)
    predictions = model.apply(model.read(arguments.images))
    write_csv(predictions.table(), output)
    print(*predictions.batch.notes, f"The predictions for {len(predictions.batch):,} images are in {output}", sep="\n")
    if predictions.batch.images:
        print(write_keywords(predictions, output.with_suffix(".keywords")))


def _reproduce(arguments: argparse.Namespace) -> None:
    from zslcore.course.folders import new_run_folder
    from zslcore.course.studies import STUDIES
    from zslcore.experiments.recorded import chosen_studies, reproduce

    studies = chosen_studies(STUDIES, arguments.names)
    folder = (arguments.o or new_run_folder()).absolute()
    reproduce(studies, folder)
    print(f"The results are in {folder}")


def _fetch(arguments: argparse.Namespace) -> None:
    print(f"{arguments.name} is in {fetch(arguments.name)}")


def _notebooks(arguments: argparse.Namespace) -> None:
    from zslcore.course.chapters import copy_notebooks

    copy_notebooks(arguments.folder, solutions=not arguments.no_solutions)
    print(f"Open them with: jupyter lab {arguments.folder}")


def main(argv: list[str] | None = None) -> int:
    """Run the command. A fault in the input is one message and exit status 1, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows would get a code page that lacks most letters
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # NumPy and SciPy each keep BLAS threads, which by default spin for a while after a job and so slow each other down.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    arguments = _parser().parse_args(argv)
    try:
        arguments.command(arguments)
    except (ValueError, OSError, RuntimeError) as error:
        print(f"zslcore: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("zslcore: interrupted. Features and studies that were finished are kept.", file=sys.stderr)
        return 130
    return 0
