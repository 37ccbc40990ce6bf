"""Show a fault in the user's input as advice for a notebook, with no traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

OPTION = re.compile(r'-p (\w+) (?:"([^"]*)"|([\w/-]+))')


def for_notebook(message: str) -> str:
    """The message, with the command's options written as in the parameters cell.

    >>> for_notebook('Try -p features siglip2 and -p new_names "snow, boat".')
    'Try features = "siglip2" and new_names = "snow, boat".'
    """
    return OPTION.sub(r'\1 = "\2\3"', message)


@contextmanager
def plain_errors() -> Iterator[None]:
    """The error is raised as it is. Jupyter shows what `_render_traceback_` gives in place of its traceback."""
    try:
        yield
    except (ValueError, OSError, ImportError) as error:
        lines = [for_notebook(str(error)), "The parameters are in the first code cell. After a change, choose Run All."]
        error._render_traceback_ = lambda: lines  # type: ignore[union-attr]
        raise
