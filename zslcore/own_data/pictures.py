"""Galleries as HTML. Names stay text, which the browser draws in any script, where a figure would need a font."""

import base64
import io
from collections.abc import Iterable
from functools import lru_cache
from html import escape
from pathlib import Path

from zslcore.features.images import read_image
from zslcore.own_data.batch import Batch

SIDE = 128  # pixels
# These two classes keep MathJax 2 and 3 from reading a label such as $5 as mathematics.
AS_TEXT = 'class="tex2jax_ignore mathjax_ignore"'


def tile(batch: Batch, row: int, remark: str = "", side: int = SIDE) -> str:
    """One image above its name. Ready features have only the name."""
    name, picture = escape(batch.ids[row]), ""
    if batch.images:
        style = f"width:{side}px;height:{side}px;object-fit:contain;display:block"
        picture = f'<img src="{_thumbnail(batch.images[row], side)}" alt="{name}" style="{style}">'

    style = f"width:{side}px;font-size:12px;line-height:1.3;overflow-wrap:anywhere"
    return f'<div {AS_TEXT} style="{style}">{picture}{name}<br>{escape(remark)}</div>'


def strip(title: object, text: str, tiles: Iterable[str]) -> str:
    """A heading, a few sentences, and a row of tiles that wraps on a narrow screen."""
    row = f'<div style="display:flex;flex-wrap:wrap;gap:8px">{"".join(tiles)}</div>'
    return f'<div {AS_TEXT} style="margin:1em 0"><b>{escape(str(title))}</b>{paragraph(text)}{row}</div>'


def paragraph(text: str) -> str:
    """Text as it is, whatever characters it holds."""
    return f'<p {AS_TEXT} style="max-width:60em;line-height:1.4;margin:0.3em 0">{escape(text)}</p>'


def page(title: str, body: str) -> str:
    """A whole page that needs no other file."""
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    return f'<!doctype html>\n<html lang="en">{head}<body style="font-family:sans-serif">{body}</body></html>\n'


def _thumbnail(image: Path, side: int) -> str:
    return _encoded(image, side, image.stat().st_mtime_ns)


@lru_cache(maxsize=500)
def _encoded(image: Path, side: int, modified: int) -> str:
    jpeg = io.BytesIO()
    read_image(image, side).save(jpeg, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
