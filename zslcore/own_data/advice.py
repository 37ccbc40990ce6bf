"""Show a fault in the user's input as advice for a notebook, with no traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

OPTION = re.compile(r'-p (\w+) (?:"([^"]*)"|([\w/-]+))( (?=-p ))?')


def for_notebook(message: str) -> str:
    """The message, with the command's options written as lines of the parameters cell.

    >>> for_notebook('Try -p features siglip -p new_names "snow, boat".')
    'Try features = "siglip"; new_names = "snow, boat".'
    """
    return OPTION.sub(lambda option: f'{option[1]} = "{option[2] or option[3]}"{"; " if option[4] else ""}', message)


@contextmanager
def plain_errors() -> Iterator[None]:
    """The error is raised as it is. Jupyter shows what `_render_traceback_` gives in place of its traceback."""
    try:
        yield
    except (ValueError, OSError, ImportError) as error:
        lines = [for_notebook(str(error)), "The parameters are in the first code cell. After a change, choose Run All."]
        error._render_traceback_ = lambda: lines  # type: ignore[union-attr]
        raise
