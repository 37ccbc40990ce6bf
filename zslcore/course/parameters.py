"""The notebooks' parameters and what each may be. Standard library only, so that checks are instant."""

import ast
import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from zslcore.datasets.names import TASKS

AT_LEAST = {"seed": 0, "partitions": 1, "repeats": 1, "trials": 1}
SWITCHES = ("new_vocabulary", "generalized", "estimate")
CHOICES = {"task": ("auto", "tagging", "recognition"), "base": ("BL-ZSL", "DAP", "ESZSL", "SSE", "JLSE")}
# Parameters that are a path, unless they are one of these names.
NAMES_OR_PATH: dict[str, Collection[str]] = {
    "dataset": TASKS,
    "split": ("standard", "proposed", "random"),
    "outside": ("captions",),
    "new_labels": (),
    "predict": (),
}
OPTIONAL = ("output_dir", "scheduler", "split", "outside", "new_labels", "new_names", "predict")
KNOWN = {*AT_LEAST, *SWITCHES, *CHOICES, *NAMES_OR_PATH, *OPTIONAL, "features"}


def suggestion(name: str, options: Iterable[str]) -> str:
    """A sentence that offers the near match, or else all the options."""
    options = sorted(options)
    near = difflib.get_close_matches(name.lower(), [option.lower() for option in options], n=1)
    best = [option for option in options if option.lower() in near]
    return f"Did you mean {best[0]}?" if best else f"The choices are: {', '.join(options)}."


def assignments(source: str) -> dict[str, Any]:
    """The names and literal values in a parameters cell."""
    lines = (line for line in ast.parse(source).body if isinstance(line, ast.Assign))
    return {ast.unparse(line.targets[0]): ast.literal_eval(line.value) for line in lines}


def convert(name: str, text: Any, default: Any) -> Any:
    """A command-line value as its default's type, with paths made absolute. `check` judges the result."""
    if not isinstance(text, str):
        return text
    if isinstance(default, bool):
        return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(text.lower(), text)
    if isinstance(default, int):
        return int(text) if re.fullmatch(r"[+-]?[0-9]+", text) else text
    if name in OPTIONAL and text.lower() in ("none", "null", "~", ""):
        return None
    is_path = name in NAMES_OR_PATH and text and text not in NAMES_OR_PATH[name] and Path(text).expanduser().exists()
    return str(Path(text).expanduser().absolute()) if is_path else text


def check(name: str, value: Any) -> None:
    """Raise a ValueError that says what the parameter should be, unless the value will do."""
    if name in AT_LEAST:
        if type(value) is not int or not AT_LEAST[name] <= value < 2**31:
            raise ValueError(f"{name} must be a whole number from {AT_LEAST[name]} up, not {value!r}.")
    elif name in SWITCHES:
        if not isinstance(value, bool):
            raise ValueError(f"{name} must be True or False, not {value!r}.")
    elif value is None and name in OPTIONAL:
        return
    elif not isinstance(value, str | Path) or not str(value):
        raise ValueError(f"{name} must be text, not {value!r}.")
    elif name in CHOICES and value not in CHOICES[name]:
        raise ValueError(f"{name} cannot be {value!r}. {suggestion(str(value), CHOICES[name])}")
    elif name in NAMES_OR_PATH and str(value) not in NAMES_OR_PATH[name] and not Path(value).expanduser().exists():
        hint = (
            f", and it is not a known name. {suggestion(str(value), NAMES_OR_PATH[name])}"
            if NAMES_OR_PATH[name]
            else "."
        )
        raise ValueError(f"{name}: the path {value} does not exist{hint}")
    elif name == "scheduler" and not re.fullmatch(r"(tcp|tls)://.+:\d+", str(value)):
        raise ValueError(f"scheduler must be a Dask address such as tcp://127.0.0.1:8786, not {value!r}.")
    elif (
        name == "features"
        and value not in ("fisher", "deep")
        and difflib.get_close_matches(str(value).lower(), ["fisher", "deep"])
    ):
        raise ValueError(f"features cannot be {value!r}. {suggestion(str(value), ['fisher', 'deep'])}")


def check_notebook(namespace: Mapping[str, Any]) -> None:
    """Check a running notebook's parameters, and the names that papermill injected, which it only warns of."""
    cells = [source for source in namespace.get("In", []) if source]
    for before, source in zip(cells, cells[1:], strict=False):
        if source.startswith("# Parameters\n"):
            defaults = assignments(before)
            for name in assignments(source).keys() - defaults.keys():
                raise ValueError(f"This notebook has no parameter {name}. {suggestion(name, defaults)}")
    for name in KNOWN & namespace.keys():
        check(name, namespace[name])
