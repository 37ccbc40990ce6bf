"""Seeded synthetic inputs for scale.py: as arrays, and in each kind of file that users bring."""

import json
import os

import numpy as np
import pandas as pd
from scipy.io import savemat

from zslcore.datasets.drawings import INDOORS, OBJECTS, OUTDOORS
from zslcore.datasets.scenes import CHANCES, NEW_CLASSES, NEW_LABELS, STRAY, draw_scene

rng = np.random.default_rng(0)


def noise(n, d):
    return rng.standard_normal((n, d), np.float32)


def label_table(n, k):
    """Labels that follow 50 scene types."""
    chances = np.where(rng.random((50, k)) < 0.05, 0.5, 0.01).astype(np.float32)
    present = rng.random((n, k), np.float32) < chances[rng.integers(50, size=n)]
    return pd.DataFrame(present.astype(np.int8), [f"{i}.jpg" for i in range(n)]).add_prefix("label")


def tagging(n, d, k):
    """Features and their labels."""
    labels, X = label_table(n, k), noise(n, d)
    X += labels.to_numpy(np.float32) @ (0.1 * noise(k, d))
    return X, labels


def recognition(n, d, seen, batch, unseen):
    """Features and their classes, the first n of seen classes, and the attributes."""
    attributes = rng.random((seen + unseen, 100), np.float32)
    means = 0.08 * (attributes - 0.5) @ noise(100, d) + 0.1 * noise(seen + unseen, d) + 0.5
    y, X = np.append(np.arange(n) % seen, seen + np.arange(batch) % unseen), noise(n + batch, d)
    for c, mean in enumerate(means):
        X[y == c] += mean
    return np.abs(X, out=X), y, pd.DataFrame(attributes).add_prefix("attribute")


def typed_lines(labels):
    """A new label for every four known ones."""
    return {f"new{j}": "{}, {}, not {}".format(*rng.choice(labels, 3, False)) for j in range(len(labels) // 4)}


def captions(n, k):
    words = np.array([f"label{j}" for j in range(5 * k)])
    return [" ".join(row) for row in words[rng.integers(len(words), size=(n, 12))]]


def _write_lines(folder, lines):
    (folder / "new_labels.txt").write_text("".join(f"{name}: {line}\n" for name, line in lines.items()))


def write_drawings(folder, n):
    """Scenes like the built-in ones, as JPEGs of 128 x 128, for both tasks. A tenth as many are to predict."""
    scenes, rows = INDOORS | OUTDOORS, {}
    chances = pd.DataFrame({name: dict(zip(things.split(), CHANCES, strict=True)) for name, things in scenes.items()})
    chances = chances.T.reindex(columns=list(OBJECTS)).fillna(STRAY)
    for i in range(n + n // 10):
        scene = rng.choice([name for name in scenes if i >= n or name not in NEW_CLASSES])
        present = rng.random(len(OBJECTS)) < chances.loc[scene].to_numpy()
        name = f"{scene if i < n else 'predict'}/{i}.jpg"
        (folder / name).parent.mkdir(exist_ok=True)
        draw_scene(list(chances.columns[present]), scene in INDOORS, rng).resize((128, 128)).save(folder / name)
        rows[name] = present.astype(int)
    labels = pd.DataFrame.from_dict(rows, "index", columns=chances.columns).iloc[:n].drop(columns=list(NEW_LABELS))
    labels.to_csv(folder / "labels.csv", index_label="image")
    chances.to_csv(folder / "attributes.csv", index_label="class")
    _write_lines(folder, NEW_LABELS)


def write_tagging(folder, n, d, k):
    X, labels = tagging(n, d, k)
    np.savez(folder / "features.npz", X=X, Y=labels.to_numpy(), label_names=labels.columns.to_numpy(str))
    _write_lines(folder, typed_lines(labels.columns))


def write_recognition(folder, n, d, seen, batch, unseen):
    """Every class annotated, with unseen.txt for the split; and under own/, the unseen ones as a batch to predict."""
    X, y, attributes = recognition(n, d, seen, batch, unseen)
    table = {"attributes": attributes.to_numpy(), "class_names": attributes.index.to_numpy(str)}
    first = max(0, len(X) - 100_000)  # the readers' limit
    np.savez(folder / "features.npz", X=X[first:], y=y[first:].astype(str), **table)
    (folder / "unseen.txt").write_text("\n".join(map(str, range(seen, seen + unseen))))
    (folder / "own" / "predict").mkdir(parents=True)
    np.savez(folder / "own" / "features.npz", X=X[:n], y=y[:n].astype(str), **table)
    np.save(folder / "own" / "predict" / "batch.npy", X[n:])


def write_annotations(folder, form, n, k):
    """Annotations in one of the forms of docs/your-own-data.md. Readers open no image, so those are empty files."""
    labels = label_table(n, k).rename_axis("image")
    found = {image: np.flatnonzero(row) for image, row in zip(labels.index, labels.to_numpy(), strict=True)}
    for i, (image, tags) in enumerate(found.items()):
        path = folder / (f"class{i % k}" if form == "class folders" else "") / image
        path.parent.mkdir(exist_ok=True)
        os.close(os.open(path, os.O_CREAT))
        if form == "VOC":
            objects = "".join(f"<object><name>label{j}</name><bndbox><xmin>1</xmin></bndbox></object>" for j in tags)
            path.with_suffix(".xml").write_text(f"<annotation><filename>{image}</filename>{objects}</annotation>")
        if form == "YOLO":
            path.with_suffix(".txt").write_text("".join(f"{j} 0.5 0.5 0.1 0.1\n" for j in tags))
    pairs = pd.DataFrame([(image, f"label{j}") for image in found for j in found[image]], columns=["image", "label"])
    if form == "yes/no CSV":
        labels.to_csv(folder / "labels.csv")
    elif form == "yes/no xlsx":
        labels.to_excel(folder / "labels.xlsx")
    elif form == "tags CSV":
        pairs.groupby("image").agg(";".join).to_csv(folder / "labels.csv")
    elif form == "row per label CSV":
        pairs.to_csv(folder / "labels.csv", index=False)
    elif form == "YOLO":
        (folder / "classes.txt").write_text("\n".join(labels.columns))
    elif form == "class folders":
        pd.DataFrame(noise(k, 100)).rename("class{}".format).add_prefix("a").to_csv(folder / "attributes.csv")
    elif form == "COCO":
        outline = [(100 * rng.random(48)).round(2).tolist()]
        coco = {
            "images": [{"id": image, "file_name": image} for image in found],
            "categories": [{"id": name, "name": name} for name in labels],
            "annotations": [{"image_id": i, "category_id": c, "segmentation": outline} for i, c in pairs.to_numpy()],
        }
        (folder / "instances.json").write_text(json.dumps(coco))


def write_features(folder, suffix, n, d, k):
    X, labels = tagging(n, d, k)
    path = folder / f"features.{suffix}"
    if suffix == "mat":
        return savemat(path, {"X": X, "Y": labels.to_numpy()})
    labels.to_csv(folder / "labels.csv", index=False)
    if suffix == "npy":
        np.save(path, X)
    else:
        header = "".join(["@relation made\n", *(f"@attribute f{j} numeric\n" for j in range(d)), "@data"])
        np.savetxt(path, X, "%.6f", ",", header=header if suffix == "arff" else "", comments="")
