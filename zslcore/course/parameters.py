"""The notebooks' parameters and what each may be. Standard library only, so that checks are instant."""

import ast
import difflib
import math
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from zslcore.datasets.catalogue import DATASETS

AT_LEAST = {"seed": 0, "partitions": 1, "repeats": 1, "trials": 1, "splits": 1}
WEIGHTS = ("lambda_s", "lambda_t")
SWITCHES = ("new_vocabulary", "generalized", "estimate")
CHOICES = {
    "task": ("auto", "tagging", "recognition"),
    "base": ("BL-ZSL", "DAP", "ESZSL", "SSE", "JLSE", "SJE", "ALE", "DeViSE"),
}
FEATURES = ("fisher", "deep", "siglip")
# Parameters that are a path, unless they are one of these names.
NAMES_OR_PATH: dict[str, Collection[str]] = {
    "dataset": DATASETS,
    "split": ("standard", "proposed", "random"),
    "outside": ("captions",),
    "new_labels": (),
    "predict": (),
}
# Text that may come as a list or a mapping too. The readers judge what it says.
LISTS = ("new_names", "prevalence")
TEXT = {*CHOICES, *NAMES_OR_PATH, *LISTS, "features", "output_dir", "scheduler", "answers", "read_as"}
OPTIONAL = {*TEXT, *WEIGHTS} - {*CHOICES, "dataset", "features"}
KNOWN = {*AT_LEAST, *WEIGHTS, *SWITCHES, *TEXT}

TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# What any other parameter may be, by its default's type: the types, and the words for them.
LIKE_DEFAULT: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "True or False"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    str: ((str,), "text"),
    list: ((list, tuple), "a list, such as [1, 2]"),
    tuple: ((list, tuple), "a list, such as [1, 2]"),
}


def suggestion(name: str, options: Iterable[str]) -> str:
    """A sentence that offers the near match, or else all the options."""
    options = sorted(options)
    near = difflib.get_close_matches(name.lower(), [option.lower() for option in options], n=1)
    best = [option for option in options if option.lower() in near]
    return f"Did you mean {best[0]}?" if best else f"The choices are: {', '.join(options)}."


def assignments(source: str) -> dict[str, Any]:
    """The names that a parameters cell assigns, with their values. A value that is no literal counts as None.

    >>> assignments("shots: int = 4; size = 2 * shots")
    {'shots': 4, 'size': None}
    """
    found = {}
    for line in ast.parse(source).body:
        if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
            target = line.targets[0] if isinstance(line, ast.Assign) else line.target
            found[ast.unparse(target)] = _literal(ast.unparse(line.value), otherwise=None)
    return found


def convert(name: str, text: Any, default: Any) -> Any:
    """A command-line value as its default's type, with paths made absolute. `check` judges the result.

    >>> convert("shots", "4", 1), convert("C", "1e-3", 1.0), convert("sizes", "1, 2", [8]), convert("tag", "4", "a")
    (4, 0.001, [1, 2], '4')
    """
    if isinstance(default, list | tuple):
        items = _literal(f"[{text.strip('[]()')}]", otherwise=text.split(",")) if isinstance(text, str) else text
        like = default[0] if default else None
        return [convert(name, item, like) for item in items] if isinstance(items, list) else text
    if not isinstance(text, str):
        return text
    if isinstance(default, bool):
        return TRUTH.get(text.lower(), text)
    if (name in OPTIONAL or default is None) and text.lower() in ("none", "null", "~", ""):
        return None

    is_path = name in NAMES_OR_PATH and text and text not in NAMES_OR_PATH[name] and Path(text).expanduser().exists()
    if is_path or name == "answers":  # which need not exist yet
        return str(Path(text).expanduser().absolute())
    if name in TEXT or isinstance(default, str):
        return text
    return int(text) if re.fullmatch(r"[+-]?[0-9]+", text) else _literal(text, otherwise=text)


def check(name: str, value: Any, default: Any = None) -> None:
    """Raise a ValueError that says what the parameter should be, unless the value will do."""
    if value is None and name in OPTIONAL:
        return
    if name in AT_LEAST:
        right, words = (
            type(value) is int and AT_LEAST[name] <= value < 2**31,
            f"a whole number from {AT_LEAST[name]} up",
        )
    elif name in WEIGHTS:
        right, words = type(value) in (int, float) and 0 <= value < math.inf, "a number from 0 up, or None"
    elif name in SWITCHES:
        right, words = isinstance(value, bool), "True or False"
    elif name in LISTS:
        right, words = isinstance(value, str | Path | list | tuple | dict), "text"
    elif name in TEXT:
        right, words = isinstance(value, str | Path) and bool(str(value)), "text"
    else:
        types, words = LIKE_DEFAULT.get(type(default), ((type(value),), ""))
        right = type(value) in types

    if not right:
        raise ValueError(f"{name} must be {words}, not {value!r}.")
    if name in TEXT:
        _check_text(name, str(value))


def notebook_parameters(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """A running notebook's parameters, checked. So are the names that papermill injected, which it only warns of."""
    defaults: dict[str, Any] = {}
    for source in namespace.get("In", []):  # IPython keeps the cells that have run there
        if source.startswith("# Parameters\n") and defaults:
            for name in assignments(source).keys() - defaults.keys():
                raise ValueError(f"This notebook has no parameter {name}. {suggestion(name, defaults)}")
        elif re.search(r"^output_dir\b", source, re.MULTILINE):
            with suppress(SyntaxError):  # an attempt that the user has since mended
                defaults |= assignments(source)

    parameters = {name: namespace[name] for name in defaults or sorted(KNOWN) if name in namespace}
    for name, value in parameters.items():
        check(name, value)
    return parameters


def _check_text(name: str, value: str) -> None:
    if name in CHOICES and value not in CHOICES[name]:
        raise ValueError(f"{name} cannot be {value!r}. {suggestion(value, CHOICES[name])}")

    if name in NAMES_OR_PATH and value not in NAMES_OR_PATH[name] and not Path(value).expanduser().exists():
        hint = f", and it is not a known name. {suggestion(value, NAMES_OR_PATH[name])}" if NAMES_OR_PATH[name] else "."
        raise ValueError(f"{name}: the path {value} does not exist{hint}")

    if name == "scheduler" and not re.fullmatch(r"(tcp|tls)://.+:\d+", value):
        raise ValueError(f"scheduler must be a Dask address such as tcp://127.0.0.1:8786, not {value!r}.")

    # Any other name is a model's, which its library checks.
    is_near_miss = "/" not in value and value not in FEATURES and difflib.get_close_matches(value.lower(), FEATURES)
    if name == "features" and is_near_miss:
        raise ValueError(f"features cannot be {value!r}. {suggestion(value, FEATURES)}")


def _literal(text: str, otherwise: Any) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return otherwise
