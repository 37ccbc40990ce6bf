"""Write data/sample/: twelve of each scene's photographs in UC Merced, with what SigLIP makes of them.

Usage: python scripts/make_sample.py
"""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from zslcore import load
from zslcore.datasets.published import UCMERCED_SCENES
from zslcore.features.image_text import as_bytes
from zslcore.numerics import unit_rows

FOLDER = Path(__file__).parents[1] / "data" / "sample"
PER_SCENE, SIDE = 12, 112
N_AXES, STEP = 320, 0.022  # the regions are stored as principal components, rounded to this step
OTHER_NAMES = """
boat, bus, car, train, aeroplane, bicycle, motorbike, person, horse, cow, sheep, dog, cat, bird, giraffe, tiger, zebra,
elephant, penguin, jellyfish, dinosaur, astronaut, submarine, fireworks, volcano, saxophone, pineapple, birthday cake,
chess board, hot air balloon, swimming pool, roof, bridge, highway, crossroads, roundabout, railway, truck, yacht, pier,
waves, shadow, snow, lawn, hedge, bushes, farmland, crops, desert, lake, island, factory, stadium, solar panels
"""

data = load("ucmerced", features="siglip")
scenes = pd.Series([UCMERCED_SCENES.get(image.parent.name, image.parent.name) for image in data.images])
rows = scenes.groupby(scenes).sample(PER_SCENE, random_state=0).sample(frac=1, random_state=0).index.to_numpy()


def thumbnail(path):
    file = io.BytesIO()
    Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.LANCZOS).save(file, "JPEG", quality=75, optimize=True)
    return file.getvalue()


FOLDER.mkdir(exist_ok=True)
jpegs = [thumbnail(data.images[row]) for row in rows]
np.savez_compressed(
    FOLDER / "pictures.npz",
    jpegs=np.frombuffer(b"".join(jpegs), np.uint8),
    starts=np.cumsum([len(jpeg) for jpeg in jpegs[:-1]]),
    labels=data.labels.iloc[rows].to_numpy(np.int8),
    tags=data.labels.columns.to_numpy(str),
    scenes=scenes[rows].to_numpy(str),
)

regions = unit_rows(np.vstack([np.asarray(image) for image in data.regions[rows]]))
centre = regions.mean(axis=0)
axes = np.linalg.eigh(np.cov(regions.T))[1][:, ::-1][:, :N_AXES].T
codes = np.rint((regions - centre) @ axes.T / STEP).astype(np.int8).reshape(len(rows), -1, N_AXES)
np.savez_compressed(FOLDER / "regions.npz", codes=np.asfortranarray(codes))  # axis by axis compresses best

everyday = [name.replace("_", " ") for name in load("miniplaces").labels]
names = list(dict.fromkeys([*data.labels, *scenes.unique(), *map(str.strip, OTHER_NAMES.split(",")), *everyday]))
text = data.encoder.transform_text(names)
np.savez_compressed(
    FOLDER / "vectors.npz",
    X=as_bytes(data.X[rows]),
    names=names,
    text=as_bytes(text.to_numpy()),
    background=as_bytes(np.asarray(text.attrs["background"])),
    centre=centre,
    axes=(STEP * axes).astype(np.float16),
)
