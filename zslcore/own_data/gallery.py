"""A label's images as HTML, in pages. Names stay text, which the browser draws in any script."""

import uuid
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from zslcore.features.images import read_image
from zslcore.own_data.batch import Batch
from zslcore.storage import atomic, data_home, write_bytes

SIDE = 200  # pixels
PAGE = 24  # images
# The last two classes keep MathJax 2 and 3 from reading a label such as $5 as mathematics.
OURS = 'class="zsl tex2jax_ignore mathjax_ignore"'
STYLE = f"""<style>
p.zsl {{max-width: 60em; line-height: 1.4; margin: 0.3em 0}}
.zsl summary {{cursor: pointer; padding: 0.4em 0}}
figure.zsl {{display: inline-block; vertical-align: top; width: {SIDE}px; margin: 0 8px 8px 0}}
figure.zsl img {{display: block; width: 100%; aspect-ratio: 4 / 3; object-fit: contain; background: #8882}}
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


def state(probability: float, answered: bool, tagged: bool = True) -> str:
    """What stands under an image."""
    if answered:
        return "You said yes" if tagged else "You said no"
    return f"{'Tagged' if tagged else 'Not tagged'}, {probability:.0%}"


def outlook(about: Any, tags: Any) -> str:
    """How many images have a label's tag, and what that rests on. `about` is its row of the tagger's summary."""
    finding = about.finding and f"Note: {about.finding.rstrip('.')}. "
    evidence = f"Evidence: {about.evidence} ({about.yes:,} yes, {about.no:,} no)."
    return f"Tagged on {tags.sum():,} of {len(tags):,} images. {finding}{evidence}"


def tile(batch: Batch, row: int, caption: str, side: int = SIDE, folder: Path | None = None) -> str:
    """One image above its caption and name. Ready features have no picture.

    The picture is part of the HTML, unless there is a `folder`. Then it is kept there, and links to the image's file.
    """
    name, picture = escape(batch.ids[row]), ""
    with suppress(IndexError, OSError, ValueError):  # the image may have been removed since it was encoded
        image = batch.images[row]
        cached = _thumbnail(image, side)
        if folder is None:
            picture = f'<img src="data:image/jpeg;base64,{b64encode(cached.read_bytes()).decode()}" alt="{name}">'
        else:
            address = f"thumbnails/{cached.name}"
            if not (folder / address).exists():
                write_bytes(cached.read_bytes(), folder / address)
            picture = f'<a href="{image.absolute().as_uri()}"><img src="{address}" alt="{name}" loading="lazy"></a>'
    return f"<figure {OURS}>{picture}<figcaption><b>{caption}</b><br>{name}</figcaption></figure>"


def paragraph(text: str) -> str:
    """Text as it is, whatever characters it holds."""
    return f"<p {OURS}>{escape(text)}</p>"


def gallery(batch: Batch, sections: list[Section], notes: list[str], folder: Path | None = None) -> str:
    """Every section, in pages. A closed page costs the browser nothing, so thousands of images open at once.

    Without a `folder` for the pictures, there are only the first pages.
    """
    parts = [STYLE, *map(paragraph, notes)]
    for section in sections:
        parts += [f"<h2 {OURS}>{escape(str(section.label))}</h2>", paragraph(section.text)]
        rows = list(section.captions)
        for number, start in enumerate(range(0, len(rows) if folder else 1, PAGE), 1):
            tiles = "".join(tile(batch, row, section.captions[row], SIDE, folder) for row in rows[start : start + PAGE])
            opened = "" if start else "open"
            parts.append(f"<details {OURS} {opened}><summary>Page {number}</summary>{tiles}</details>")
    return "\n".join(parts)


def _thumbnail(image: Path, side: int) -> Path:
    """A small JPEG of the image. It is kept in the cache, since a camera's file takes long to decode."""
    about = image.stat()
    version = f"{image.absolute()!a} {about.st_size} {about.st_mtime_ns} {side}"
    path = data_home() / f"thumbnails/{uuid.uuid5(uuid.NAMESPACE_URL, version)}.jpg"
    if not path.exists():
        with atomic(path) as temporary:
            read_image(image, side).save(temporary, quality=80)
    return path
