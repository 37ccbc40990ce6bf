"""Folders as phones, cameras and file servers leave them."""

import io
import os
import shutil
import struct
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageOps

from zslcore.datasets.catalogue import read
from zslcore.features.images import broken, read_image

PICTURE = Image.fromarray(np.kron([[0, 80, 160], [240, 40, 200]], np.ones((32, 32))).astype(np.uint8)).convert("RGB")
TAGS = "image,tags\n" + "".join(f"photos/img{i}.png,{('cat', 'dog')[i % 2]}\n" for i in range(12))


def saved(image, format="JPEG", **settings):
    data = io.BytesIO()
    image.save(data, format, **settings)
    return data.getvalue()


def difference(a, b):
    return np.abs(np.asarray(a.convert("RGB"), float) - np.asarray(b, float)).mean()


def exif(orientation, *others):
    entries = [struct.pack("<HHIHH", 274, 3, 1, orientation, 0), *others]
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + b"".join(entries) + bytes(4)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_as_pillow_gives_it(format, orientation):
    tags = Image.Exif()
    tags[274] = orientation
    data = saved(PICTURE, format, exif=tags.tobytes())
    assert difference(read_image(data), ImageOps.exif_transpose(Image.open(io.BytesIO(data)))) == 0
    assert read_image(data).size == ((64, 96) if orientation > 4 else (96, 64))


def test_a_bad_exif_tag_stops_nothing():
    resolution_as_text = struct.pack("<HHI", 282, 2, 3) + b"72\0\0"
    turned = saved(PICTURE.rotate(90, expand=True), exif=exif(6, resolution_as_text))
    for data in (turned, saved(PICTURE, exif=exif(77)), saved(PICTURE, exif=b"Exif\0\0nonsense")):
        assert difference(read_image(data), PICTURE) < 2


def test_a_jpeg_of_200_megapixels():
    assert read_image(saved(Image.new("L", (16_320, 12_240), 90))).getpixel((639, 479)) == 90


def test_files_that_are_cut_short_show_when_decoded():
    whole = [saved(PICTURE, format) for format in ("JPEG", "PNG", "HEIF", "TIFF", "WEBP")]
    files = [*whole, *(data[: -len(data) // 5] for data in whole), b"<html>"]
    assert list(broken(files)) == list(broken(files, quick=True)) == [5, 6, 7, 8, 9, 10]


@pytest.mark.parametrize("labels", [None, TAGS])
def test_what_cannot_be_read_is_left_out_and_listed(photos, labels):
    (photos / "photos/img0.png").write_bytes(b"")
    (photos / "photos/img1.png").unlink()
    (photos / "photos/img1.png").symlink_to(photos / "gone.png")
    (photos / "notes.txt").symlink_to(photos / "gone.txt")
    for i in range(30):
        (photos / f"DSC{i}.NEF").write_text("raw")
    if labels:
        (photos / "labels.csv").write_text(labels + "DSC3.NEF,cat\n")

    data = read(photos, "tagging")
    assert sorted(data.ids) == sorted(f"photos/img{i}.png" for i in range(2, 12)) and len(data.skipped) == 32
    for words in [
        "1 left out (the file is empty): 'photos/img0.png'",
        "link, or no permission): 'photos/img1",
        "30 left",
    ]:
        assert words in "\n".join(data.notes)
    if labels:
        assert data.labels["dog"].tolist() == [int(image.stem[3:]) % 2 for image in data.images]


def test_the_row_of_a_broken_image_does_not_go_to_its_namesake(photos):
    (photos / "img0.png").write_bytes(b"")
    (photos / "labels.csv").write_text(TAGS.replace("photos/", ""))
    assert read(photos, "tagging").unlabelled == [photos / "photos/img0.png"]


@pytest.mark.parametrize("task", ["tagging", "recognition"])
def test_images_that_fail_later_are_dropped_with_their_annotations(photos, task):
    (photos / "labels.csv").write_text(TAGS.replace("tags", "label"))
    shutil.copy(photos / "photos/img0.png", photos / "extra.png")
    data = read(photos, task)
    fewer = data.without({data.images[1]: "cut short", photos / "extra.png": "cut short"})
    is_dog = fewer.labels["dog"] if task == "tagging" else fewer.y == "dog"
    assert list(is_dog) == [int(image.stem[3:]) % 2 for image in fewer.images] and not fewer.unlabelled
    assert fewer.ids == [f"photos/{image.name}" for image in fewer.images] == np.delete(data.ids, 1).tolist()
    assert fewer.train.tolist() == np.delete(data.train, 1).tolist() and len(fewer.groups) == 11
    assert fewer.notes[-1] == "2 left out (cut short): 'photos/img1.png', 'extra.png'."
    with pytest.raises(ValueError, match="Most of the images cannot be read"):
        data.without(dict.fromkeys(data.images[:7], "cut short"))


def test_a_folder_of_mostly_empty_files_is_refused(photos):
    for i in range(7):
        (photos / f"photos/img{i}.png").write_bytes(b"")
    with pytest.raises(ValueError, match="(?s)Most of the images.*7 left out"):
        read(photos, "tagging")


@pytest.mark.parametrize(
    "place",
    ["#recycle", "#snapshot/GMT-2024", "photos/@eaDir/img0.png", "@Recycle", "$RECYCLE.BIN/S-1", "~snapshot/daily",
     ".Trash-1000", "photos/.@__thumb", "Thumbnails", "My Previews.lrdata/0"],
)  # fmt: skip
def test_bins_snapshots_and_thumbnails_are_not_the_collection(photos, place):
    for folder in (place, "trash", "#1 best"):  # the last two are a user's own
        (photos / folder).mkdir(parents=True)
        shutil.copy(photos / "photos/img0.png", photos / folder)
    assert len(read(photos, "tagging").ids) == 14


def test_a_name_that_is_not_utf8(photos):
    try:
        odd = (photos / "photos/img0.png").rename(photos / os.fsdecode(b"caf\xe9.png"))
    except OSError, UnicodeError:
        pytest.skip("this file system has no such names")
    data = read(photos, "tagging")
    assert (data.ids[0], data.images[0]) == ("caf%E9.png", odd)

    table = TAGS.replace("image,tags", "SourceFile,Subject").encode().replace(b"photos/img0", b"./caf\xe9")
    (photos / "keywords.csv").write_bytes(table)  # ExifTool writes the name's own bytes
    assert read(photos, "tagging").labels.iloc[0].to_dict() == {"cat": 1, "dog": 0}


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")
@pytest.mark.parametrize(("inside", "options"), [(True, []), (False, ["-G"])])
def test_exiftools_table_gives_the_keywords_and_nothing_else(tmp_path, inside, options):
    folder = tmp_path / "my photos"
    fields = {
        "a.jpg": ["-Subject=cat", "-Subject=old mill", "-Title=In the yard", "-Rating=1", "-Label=Red"],
        "2019/a.jpg": ["-Keywords=cat", "-Keywords=Dog", "-Subject=dog", "-Marked=True"],
        "b.jpg": ["-Rating=0", "-Description=dog, asleep"],
        "c.xmp": ["-Subject=łódź"],
        "d.jpg.xmp": ["-Subject=dog"],
        "shot.xmp": ["-Subject=raw"],
        "#recycle/e.jpg": ["-Subject=deleted"],
    }
    for name in ["a.jpg", "2019/a.jpg", "b.jpg", "c.jpg", "d.jpg", "#recycle/e.jpg"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        PICTURE.save(folder / name)
    PICTURE.save(folder / "shot.dng", "TIFF")
    (folder / "readme.txt").write_text("Holidays")
    writes = [word for name, tags in fields.items() for word in [*tags, "-overwrite_original", name, "-execute"]]
    subprocess.run(["exiftool", *writes[:-1]], cwd=folder, check=True, capture_output=True)
    with (folder / "keywords.csv").open("wb") as file:
        command = ["exiftool", "-csv", "-r", *options, "." if inside else folder.name]
        subprocess.run(command, cwd=folder if inside else tmp_path, stdout=file, stderr=subprocess.DEVNULL)

    data = read(folder, "tagging")
    found = {name: list(data.labels.columns[row == 1]) for name, row in zip(data.ids, data.labels.values, strict=True)}
    assert found == {
        "2019/a.jpg": ["cat", "dog"], "a.jpg": ["cat", "old mill"], "b.jpg": [], "c.jpg": ["łódź"], "d.jpg": ["dog"],
    }  # fmt: skip
