"""The built-in, synthetic data set. It is written in the files that users bring, so it is their example too."""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from zslcore.datasets import drawings
from zslcore.datasets.drawings import INDOORS, OBJECTS, OUTDOORS
from zslcore.readers.dataset import indicator_table
from zslcore.storage import data_home

SIZE = 96
IMAGES_PER_SCENE = 40
CHANCES = (0.9, 0.7, 0.55, 0.4, 0.25)  # of a scene's first to fifth object
STRAY = 0.015  # of any other object
# These are drawn but never annotated, for the chapter on one's own data to find.
NEW_LABELS = {"stove": "cupboard, sink, cup, not tree", "cactus": "sun, mountain, not table, not tree"}
NEW_CLASSES = ("hotel room", "lake")


def scenes_folder() -> Path:
    """The folder of the scenes, which are drawn on first use."""
    recipe = hashlib.sha256(Path(__file__).read_bytes() + Path(drawings.__file__).read_bytes()).hexdigest()[:8]
    folder = data_home() / f"scenes-{recipe}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            _write(Path(scratch, "scenes"))
            with suppress(OSError):  # a parallel run got there first
                Path(scratch, "scenes").rename(folder)
    return folder


def _write(folder: Path) -> None:
    rng, scenes = np.random.default_rng(0), INDOORS | OUTDOORS
    chances = pd.DataFrame({name: dict(zip(things.split(), CHANCES, strict=True)) for name, things in scenes.items()})
    chances = chances.T.reindex(columns=list(OBJECTS)).fillna(STRAY)
    names, tags = [], []
    for scene, chance in chances.iterrows():
        for number in range(IMAGES_PER_SCENE + 4):
            present = list(chance.index[rng.random(len(chance)) < chance])
            annotated = scene not in NEW_CLASSES and number < IMAGES_PER_SCENE
            if annotated:
                names.append(f"images/{scene}/{number:02}.png")
                tags.append(set(present) - set(NEW_LABELS))
            if annotated or number >= IMAGES_PER_SCENE or number < 20:
                path = folder / (names[-1] if annotated else f"predict/{scene} {number:02}.png")
                path.parent.mkdir(parents=True, exist_ok=True)
                draw_scene(present, scene in INDOORS, rng).save(path, compress_level=1)
    indicator_table(tags).set_axis(names).to_csv(folder / "labels.csv", index_label="image")
    # People describe classes imperfectly, so the attributes are the chances plus noise.
    attributes = (chances + rng.normal(0, 0.05, chances.shape)).clip(0, 1).round(2)
    attributes.to_csv(folder / "attributes.csv", index_label="class")
    (folder / "new_labels.txt").write_text("".join(f"{name}: {line}\n" for name, line in NEW_LABELS.items()))


def draw_scene(objects: list[str], indoors: bool, rng: np.random.Generator) -> Image.Image:
    """The objects at random places and sizes, on a wall and floor or a sky and ground."""
    side = 3 * SIZE  # drawn large and then reduced, for smooth edges
    above, below = ((225, 210, 185), (170, 140, 110)) if indoors else ((160, 200, 235), (140, 185, 120))
    image = Image.new("RGB", (side, side), tuple(int(c) for c in above + rng.integers(-20, 20, 3)))
    pen = ImageDraw.Draw(image)
    pen.rectangle(
        [0, int(side * rng.uniform(0.4, 0.7)), side, side], tuple(int(c) for c in below + rng.integers(-20, 20, 3))
    )
    cells = rng.permutation(9)
    for index, name in enumerate(objects):
        size = side * rng.uniform(0.28, 0.38)
        corner = np.array(divmod(cells[index % 9], 3)) * (side - size) / 2 + rng.normal(0, side / 40, 2)
        for shape in OBJECTS[name].split("; "):
            kind, colour, *numbers = shape.split()
            points = (np.array(numbers, float).reshape(-1, 2) * size / 10 + corner).astype(int).ravel().tolist()
            if kind == "L":
                pen.line(points, colour, width=6)
            else:
                {"R": pen.rectangle, "E": pen.ellipse, "P": pen.polygon}[kind](points, colour, "black", width=2)
    noisy = np.asarray(image.reduce(3)) + rng.integers(-4, 5, (SIZE, SIZE, 1))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
