"""A label's images as HTML, in pages. Names stay text, which the browser draws in any script."""

import uuid
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from itertools import count
from pathlib import Path
from typing import Any

from zslcore.features.images import read_image
from zslcore.own_data.batch import Batch
from zslcore.storage import atomic, data_home

SIDE = 200  # pixels
PAGE = 24  # images
MOST_EMBEDDED = 1000  # pictures in gallery.html after the first pages, which take about 10 MB
# The last two classes keep MathJax 2 and 3 from reading a label such as $5 as mathematics.
OURS = 'class="zsl tex2jax_ignore mathjax_ignore"'
STYLE = f"""<style>
p.zsl {{max-width: 60em; line-height: 1.4; margin: 0.3em 0; overflow-wrap: anywhere}}
.zsl summary {{cursor: pointer; padding: 0.4em 0}}
figure.zsl {{display: inline-block; vertical-align: top; width: {SIDE}px; max-width: 45%; margin: 0 8px 8px 0}}
figure.zsl img {{display: block; width: 100%; height: 150px; object-fit: contain; background: #8882}}
.zsl figcaption {{font-size: 13px; line-height: 1.4; overflow-wrap: anywhere}}
</style>"""
HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Gallery</title>
<body style="font-family: sans-serif">
"""


@dataclass
class Section:
    """A label, a few sentences about it, and the caption of each image to show, by its row in the batch."""

    label: str
    text: str
    captions: dict[int, str]


def state(probability: float, tagged: bool = True) -> str:
    """What stands under an image. Only an answer has a probability of exactly 1."""
    return "You said yes" if probability == 1 else f"{'Tagged' if tagged else 'Not tagged'}, {probability:.0%}"


def outlook(about: Any, tags: Any) -> str:
    """How many images have a label's tag, and what that rests on. `about` is its row of the tagger's summary."""
    finding = about.finding and f"Note: {about.finding}. "
    evidence = f"Evidence: {about.evidence} ({about.yes:,} yes, {about.no:,} no)."
    return f"Tagged on {tags.sum():,} of {len(tags):,} images. {finding}{evidence}"


def tile(batch: Batch, row: int, caption: str, side: int = SIDE, embedded: bool = True, linked: bool = False) -> str:
    """One image above its caption and name. Ready features have no picture.

    A picture that is `embedded` in the HTML shows anywhere. Any other is loaded from the cache when it comes in sight.
    """
    name, picture = escape(batch.ids[row]), ""
    with suppress(IndexError, OSError, ValueError):  # the image may have been removed since it was encoded
        image = batch.images[row].absolute()
        cached = _thumbnail(image, side)
        source = f"data:image/jpeg;base64,{b64encode(cached.read_bytes()).decode()}" if embedded else cached.as_uri()
        picture = f'<img src="{source}" alt="{name}" loading="lazy">'
        if linked:
            picture = f'<a href="{image.as_uri()}">{picture}</a>'
    return f"<figure {OURS}>{picture}<figcaption><b>{caption}</b><br>{name}</figcaption></figure>"


def paragraph(text: str) -> str:
    """Text as it is, whatever characters it holds."""
    return f"<p {OURS}>{escape(text)}</p>"


def gallery(batch: Batch, sections: list[Section], notes: list[str], whole: bool = False) -> str:
    """Every section's first page or, if `whole`, all its pages with links to the files.

    A closed page costs the browser little, so thousands of images open at once.
    """
    parts, n_shown = [STYLE, *map(paragraph, notes)], count()
    for section in sections:
        parts += [f"<h2 {OURS}>{escape(str(section.label))}</h2>", paragraph(section.text)]
        rows = list(section.captions)
        for number, start in enumerate(range(0, len(rows), PAGE), 1):
            tiles = "".join(
                tile(batch, row, section.captions[row], SIDE, not start or next(n_shown) < MOST_EMBEDDED, whole)
                for row in rows[start : start + PAGE]
            )
            parts.append(f"<details {OURS} {'' if start else 'open'}><summary>Page {number}</summary>{tiles}</details>")
            if not whole:
                break
    return "\n".join(parts)


def _thumbnail(image: Path, side: int) -> Path:
    """A small JPEG of the image. It is kept in the cache, since a camera's file takes long to decode."""
    about = image.stat()
    version = f"{image!a} {about.st_size} {about.st_mtime_ns} {side}"
    path = data_home() / f"thumbnails/{uuid.uuid5(uuid.NAMESPACE_URL, version)}.jpg"
    if not path.exists():
        with atomic(path) as temporary:
            read_image(image, side).save(temporary, quality=70)
    return path
