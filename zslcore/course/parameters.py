"""The notebooks' parameters and what each may be. Standard library only, so that checks are instant."""

import ast
import difflib
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from zslcore.datasets.catalogue import DATASETS

# The types that a parameter may have, and the words for them.
Kind = tuple[tuple[type, ...], str]
SWITCH: Kind = (bool,), "True or False"
WHOLE: Kind = (int,), "a whole number"
NUMBER: Kind = (int, float), "a number"
TEXT: Kind = (str, Path), "text"
NAMES: Kind = (str, Path, list, tuple, dict), "text"  # the readers judge what it says
LIST: Kind = (list, tuple), "a list, such as [1, 2]"
ANYTHING: Kind = (object, bool), "anything"

KINDS = {
    **dict.fromkeys(["seed", "partitions", "repeats", "trials", "splits"], WHOLE),
    **dict.fromkeys(["lambda_s", "lambda_t"], NUMBER),
    **dict.fromkeys(["new_vocabulary", "generalized", "estimate"], SWITCH),
    **dict.fromkeys(["new_names", "prevalence"], NAMES),
    **dict.fromkeys(["dataset", "features", "split", "outside", "task", "base", "new_labels", "predict"], TEXT),
    **dict.fromkeys(["answers", "read_as", "output_dir", "scheduler", "device", "next_folder"], TEXT),
}
# A parameter that a teacher adds takes the kind of its default.
KIND_OF_DEFAULT = {bool: SWITCH, int: WHOLE, float: NUMBER, str: TEXT, list: LIST, tuple: LIST}
NEVER_NONE = ("dataset", "task", "base")
AT_LEAST = {"seed": 0, "partitions": 1, "repeats": 1, "trials": 1, "splits": 1, "lambda_s": 0, "lambda_t": 0}
CHOICES = {
    "task": ("auto", "tagging", "recognition"),
    "base": ("BL-ZSL", "DAP", "ESZSL", "SSE", "JLSE", "SJE", "ALE", "DeViSE"),
}
FEATURES = ("fisher", "deep", "siglip", "siglip2")
# Parameters that are a path, unless they are one of these names.
NAMES_OR_PATH: dict[str, Collection[str]] = {
    "dataset": DATASETS,
    "split": ("standard", "proposed", "random"),
    "outside": ("captions",),
    "new_labels": (),
    "predict": (),
    "answers": (),
    "next_folder": (),
}
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def suggestion(name: object, options: Collection[str]) -> str:
    """A sentence that offers the near match, or else all the options, if there are any."""
    for near in difflib.get_close_matches(str(name), options):
        return f"Did you mean {near}?"
    return f"The choices are: {', '.join(options)}." if options else ""


def assignments(source: str) -> dict[str, Any]:
    """The names that a parameters cell assigns, with their values. A value that is no literal counts as None.

    >>> assignments("shots: int = 4; size = 2 * shots")
    {'shots': 4, 'size': None}
    """
    found = {}
    for line in ast.parse(source).body:
        match line:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=value):
                found[name] = _literal(value, otherwise=None)
    return found


def convert(name: str, given: Any, default: Any) -> Any:
    """A command-line value as its default's type, with paths made absolute. `check` judges the result.

    >>> convert("shots", "4", 1), convert("C", "1e-3", 1.0), convert("sizes", "[1, 2]", [8]), convert("tag", "4", "a")
    (4, 0.001, [1, 2], '4')
    """
    kind = _kind(name, default)
    if isinstance(given, list) and kind is LIST:  # from a YAML file, where every item is text
        return [_literal(item, otherwise=item) for item in given]
    if not isinstance(given, str):
        return given
    if kind is SWITCH:
        return TRUTH.get(given.lower(), given)
    if default is None and given.lower() in ("none", "null", "~", ""):
        return None

    if _is_path(name, given) and os.path.exists(path := os.path.expanduser(given)):
        return str(Path(path).absolute())
    return given if kind in (TEXT, NAMES) else _literal(given, otherwise=given)


def check(name: str, value: Any, default: Any = None) -> None:
    """Raise a ValueError that says what the parameter should be, unless the value will do."""
    types, words = kind = _kind(name, default)
    if value is None and kind not in (WHOLE, SWITCH) and name not in NEVER_NONE:
        return
    right_type = bool in types if isinstance(value, bool) else isinstance(value, types)
    if not right_type:
        raise ValueError(f"{name} must be {words}, not {value!r}.")
    least, choices = AT_LEAST.get(name), CHOICES.get(name)
    if least is not None and not least <= value < 2**31:
        raise ValueError(f"{name} must be {words} from {least} up, not {value!r}.")
    if choices and value not in choices:
        raise ValueError(f"{name} cannot be {value!r}. {suggestion(value, choices)}")
    if _is_path(name, value) and not os.path.exists(os.path.expanduser(value)):
        raise ValueError(f"{name}: the path {value} does not exist. {suggestion(value, NAMES_OR_PATH[name])}")

    # Any other name is a model's, which its library checks.
    if name == "features" and value not in FEATURES and "/" not in str(value):
        for near in difflib.get_close_matches(str(value).lower(), FEATURES):
            raise ValueError(f"features cannot be {value!r}. Did you mean {near}?")


def parameter_names(namespace: Mapping[str, Any]) -> list[str]:
    """A running notebook's parameters. A name that papermill injected and that is none of them is refused."""
    defaults: dict[str, Any] = {}
    for source in namespace.get("In", []):  # IPython keeps the cells that have run there
        if source.startswith("# Parameters\n") and defaults:
            for name in assignments(source).keys() - defaults.keys():
                raise ValueError(f"This notebook has no parameter {name}. {suggestion(name, defaults)}")
        elif re.search(r"^output_dir\b", source, re.MULTILINE):
            with suppress(SyntaxError):  # an attempt that the user has since mended
                defaults |= assignments(source)
    return [name for name in defaults or KINDS if name in namespace]


def _kind(name: str, default: Any) -> Kind:
    return KINDS.get(name, KIND_OF_DEFAULT.get(type(default), ANYTHING))


def _is_path(name: str, value: Any) -> bool:
    return name in NAMES_OR_PATH and value not in NAMES_OR_PATH[name]


def _literal(source: Any, otherwise: Any) -> Any:
    try:
        return ast.literal_eval(source)
    except ValueError, SyntaxError, TypeError:
        return otherwise
