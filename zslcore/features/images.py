"""Open any ordinary image as upright, opaque, 8-bit pixels."""

import io
import re
import struct
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from pillow_heif import register_heif_opener
from sklearn.utils import gen_batches
from tqdm.auto import tqdm

from zslcore.parallel import parallel_map

ImageLike = str | Path | bytes | np.ndarray | Image.Image
MAX_MEGAPIXELS = 130  # as decoded: a large JPEG is decoded at a 64th of its pixels
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "HEIF", "PPM", "JPEG2000")
UNREADABLE = (
    OSError, ValueError, TypeError, SyntaxError, EOFError, RuntimeError, struct.error, Image.DecompressionBombError,
)  # fmt: skip
LAST_BYTES = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of a whole JPEG and a whole PNG
TURNS = {  # by EXIF's orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

register_heif_opener()
Image.MAX_IMAGE_PIXELS = 250_000_000  # Pillow's own limit refuses a phone's 200 megapixels, however they are decoded


class BrokenImageError(ValueError):
    """One or more images cannot be read. From a list of images, `reasons` has the cause for each, by position."""

    reasons: dict[int, str]


def read_image(source: ImageLike, max_side: int = 640) -> Image.Image:
    """Return a grey or RGB image whose longer side is at most `max_side` pixels."""
    image = _open(source, max_side).copy()
    image.thumbnail((max_side, max_side), Image.Resampling.BICUBIC, reducing_gap=2)
    return image


def read_square(source: ImageLike, side: int) -> Image.Image:
    """Return the whole image in RGB, stretched to a square."""
    return _open(source, side).convert("RGB").resize((side, side), Image.Resampling.BICUBIC)


def has_deep_pixels(contents: bytes) -> bool:
    """Whether a file's header says that it has more than 8 bits a channel."""
    try:
        image = Image.open(io.BytesIO(contents), formats=["PNG", "TIFF", "PPM", "JPEG2000"])
    except UNREADABLE:
        return False
    return image.mode.startswith(("I", "F")) or _has_16_bit_colour(image)


def _open(source: ImageLike, side: int) -> Image.Image:
    """The image, perhaps reduced, but not to less than `side` pixels each way."""
    source = file_bytes(source)
    try:
        if isinstance(source, bytes):
            source = _decode(source, side)
        return _from_array(source) if isinstance(source, np.ndarray) else _eight_bit(source)
    except UNREADABLE as error:
        raise BrokenImageError(str(error).partition(" (")[0]) from None  # less its byte count, so that causes group


def file_bytes(source: Any) -> Any:
    """Replace a path by the file's bytes, since a worker may not share this disk."""
    try:
        return Path(source).read_bytes() if isinstance(source, str | Path) else source
    except OSError as error:
        raise BrokenImageError(error.strerror) from None


def _decode(data: bytes, side: int) -> Image.Image | np.ndarray:
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except UnidentifiedImageError:
        raise ValueError("not an image in a known format" if data else "the file is empty") from None
    image.draft(None, (side, side))  # a large JPEG decodes much faster at a reduced size
    if image.width * image.height > MAX_MEGAPIXELS * 1e6:
        raise ValueError(f"{image.width} x {image.height} is past the limit of {MAX_MEGAPIXELS} megapixels")
    return _all_16_bits(data) if _has_16_bit_colour(image) else image


def _has_16_bit_colour(image: ImageFile.ImageFile) -> bool:
    return image.mode in ("RGB", "RGBA") and any(re.search(";16[BLN]", str(tile.args)) for tile in image.tile)


def _all_16_bits(data: bytes) -> np.ndarray:
    """Pillow keeps each colour's high byte alone. Told of the opposite byte order, it gives the low one."""
    opposite = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

    def swapped(args: Any) -> Any:
        return args[:-1] + opposite[args[-1]] if isinstance(args, str) else (swapped(args[0]), *args[1:])

    high, low = Image.open(io.BytesIO(data)), Image.open(io.BytesIO(data))
    low.tile = [tile._replace(args=swapped(tile.args)) for tile in low.tile]
    high_bytes, low_bytes = (np.asarray(_upright(image), np.uint16) for image in (high, low))
    return 256 * high_bytes + low_bytes


def _upright(image: Image.Image) -> Image.Image:
    """Read the orientation alone. Pillow's `exif_transpose` writes every tag again, and fails on a bad one."""
    image.load()
    try:
        return image.transpose(TURNS[image.getexif()[ExifTags.Base.Orientation]])
    except (KeyError, *UNREADABLE):
        return image


def _eight_bit(image: Image.Image) -> Image.Image:
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        return _from_array(np.asarray(image))  # Pillow's own conversion would clip at 255
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _from_array(pixels: np.ndarray) -> Image.Image:
    channels = pixels.shape[2:]
    if not pixels.size or pixels.ndim < 2 or channels not in [(), (1,), (2,), (3,), (4,)]:
        raise ValueError(f"an image is (height, width) or (height, width, channels), not {pixels.shape}")
    if pixels.dtype != np.uint8:
        has_opacity = channels in [(2,), (4,)]  # which has a range of its own
        pixels = np.dstack([_stretched(part) for part in (np.dsplit(pixels, [-1]) if has_opacity else [pixels])])
    return _eight_bit(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))


def _stretched(values: np.ndarray) -> np.ndarray:
    """An 8-bit picture in a wider type stays as it is. In any other, the brightest value becomes white.

    A file does not say how many of its 16 bits the camera used, so its own range has to serve.
    """
    values = values.astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError("the pixels include NaN or infinity")
    black, white = min(0, values.min()), max(1, values.max())
    for step in (257, 1):  # the usual ways to widen 8 bits
        if black == 0 and 1 < white <= 255 * step and not (values % step).any():
            return (values / step).astype(np.uint8)
    return np.rint(255 * (values - black) / (white - black)).astype(np.uint8)


def check_images(images: Iterable[ImageLike]) -> list[ImageLike]:
    """Return the images as a list, refusing an empty one and a single image."""
    is_single = isinstance(images, str | Path | bytes | Image.Image)
    if is_single or (isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] <= 4):
        raise ValueError("Give a list of images, even for one: [image].")
    images = list(images)
    if not images:
        raise ValueError("The list of images is empty.")
    return images


def broken(images: Iterable[ImageLike], quick: bool = False) -> dict[int, str]:
    """Why each image that cannot be read cannot, by its position.

    Damage shows only when a file is decoded. `quick` takes files, and passes a JPEG or PNG that is not cut short.
    """
    reasons = {}
    for position, image in enumerate(images):
        try:
            if not (quick and file_bytes(image).endswith(LAST_BYTES)):
                _open(image, side=32 if quick else 640)  # at a small size, HEIC gives its thumbnail
        except BrokenImageError as error:
            reasons[position] = str(error)
    return reasons


@contextmanager
def listing_broken(images: Sequence[ImageLike]) -> Iterator[None]:
    """When the block meets one broken image, try them all, so that one message names every one."""
    try:
        yield
    except BrokenImageError as first:
        reasons = broken(images)
        names = [image if isinstance(image, str | Path) else position for position, image in enumerate(images)]
        lines = [f"  {names[position]}: {reason}" for position, reason in reasons.items()]
        message = "\n".join([f"{len(lines)} of {len(images)} images cannot be read:", *lines])
        error = BrokenImageError(message if reasons else first)
        error.reasons = reasons
        raise error from None


def map_images(function: Callable, images: Sequence[ImageLike], n_jobs: int, verbose: bool) -> list:
    """Apply `function` to short lists of images in parallel, and join its results: one per image."""
    n_images = len(images)
    size = min(8, n_images // 16 + 1)  # enough to spread joblib's cost, and few enough for a network's memory
    batches = ([file_bytes(image) for image in images[part]] for part in gen_batches(n_images, size))
    results: list = []
    with listing_broken(images), tqdm(total=n_images, unit="image", disable=not verbose) as bar:
        for done in parallel_map(function, batches, n_jobs):
            results.extend(done)
            bar.update(len(done))
    return results
