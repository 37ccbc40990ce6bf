"""Fetch the published data sets into `ZSLCORE_DATA`, checking what arrives."""

import csv
import hashlib
import os
import re
import shutil
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import requests
from tqdm.auto import tqdm

from zslcore.storage import atomic, data_home, file_digest

SOURCES = Path(__file__).with_name("sources.tsv")
BUSY = (429, 500, 502, 503, 504)
WAITS = (1, 2, 4, 8, None)  # the seconds before each further try, unless the host's Retry-After says otherwise
TIMEOUT_SECONDS = 60


def _is_annotated(file: Path) -> bool:
    """Of MiniPlaces' 120,000 images, only those whose objects are annotated are kept."""
    return Path(re.sub(r"(.*)/images/(.*)\.jpg", r"\1/objects/\2.xml", file.as_posix())).exists()


@dataclass(frozen=True)
class Archive:
    """A download that is unpacked.

    Attributes
    ----------
    url : str
        Its address.
    files : tuple of str
        Patterns of the files that it gives. It is not fetched while each has a match.
    checksum : str or None
        The archive's, as "md5:..." or "sha256:...", where it has a stable one.
    fingerprint : str or None
        What `fingerprint` gives for those files.
    keep : str
        A regular expression for the paths in it that are kept. Its group is the name that they get.
    into : str
        A folder for those names.
    is_wanted : callable
        A further test of an unpacked file.
    """

    url: str
    files: tuple[str, ...]
    checksum: str | None = None
    fingerprint: str | None = None
    keep: str = "(.*)"
    into: str = ""
    is_wanted: Callable[[Path], bool] = Path.is_file


# By the folder that they unpack into.
ARCHIVES = {
    "miniplaces": [
        Archive(
            "https://places.csail.mit.edu/miniplaces/data/data.tar.gz",
            ("objects/**/*.xml", "images/**/*.jpg"),
            fingerprint="db91fec3d81902c754ed11744dd7a1ed70caf30092ec9f2b0ff1f72608007eb3",
            keep=r"(?:.*/)?((?:images|objects)/(?:train|val)/.*\.(?:jpg|xml))",
            is_wanted=_is_annotated,
        )
    ],
    "ucmerced": [
        Archive(
            "https://codeload.github.com/siddhant3c/GNR638_Assignment1/tar.gz/e6ad4f752b24ba5051c4c3d9924dfc55478eef5a",
            ("data/*/*/*.jpg",),
            fingerprint="5a512e154a165977e84f9c4088d8aae7ccb9aa9abe22f2ccf0824964c7b1ad07",
            keep=r"[^/]+/(data/[^/]+/[^/]+/[^/]+\.jpg)",
        ),
        Archive(
            "https://raw.githubusercontent.com/rsim-tu-berlin/bigearth.eu/0b0d5aef0ac752daa8a37dbe8c735816d031833a"
            "/assets/docs/multilabels.zip",
            ("multilabels/LandUse_Multilabeled.txt",),
            checksum="sha256:65dcd64d619975ff28bbd15447c70df23a5ee9ebe40335b364af6b3e211943e6",
            fingerprint="8c5630755d34a492a2af827edcab62b78bf986cc0f78534b32a8634de0648143",
            keep=r"(?:.*/)?(LandUse_Multilabeled\.txt)",
            into="multilabels",
        ),
    ],
    "cub_photos": [
        Archive(
            "https://codeload.github.com/Tejash241/DayInTheLife/tar.gz/0a650601c74e51de58b683c229e1d225c6ea67a7",
            ("images/*/*.jpg",),
            fingerprint="d4cdfe5f64c9c727cd1f2016cf69c69adb5a13552a1d499c8dcc611f57f8d48c",
            keep=r"[^/]+/(images/[^/]+/[^/]+\.jpg)",
        )
    ],
    "voc": [
        Archive(
            "https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/VOCtrainval_06-Nov-2007.tar",
            ("ImageSets/Main/*_train.txt", "JPEGImages/*.jpg"),
            checksum="md5:c52e279531787c972589f7e41ab4ae64",
            keep="VOCdevkit/VOC2007/((?:JPEGImages|ImageSets/Main)/.*)",
        )
    ],
    "xlsa17": [Archive("https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip", ("**/res101.mat",))],
    "cub_att": [
        Archive(
            "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
            ("**/train_test_split.txt",),
            checksum="md5:97eceeb196236b17998738112f37df78",
        )
    ],
    "hsun": [
        Archive("http://groups.csail.mit.edu/vision/Hcontext/data/sun09.tar", ("**/*.jpg",)),
        Archive("http://groups.csail.mit.edu/vision/Hcontext/data/datasetMat.tar", ("**/sun09_groundTruth.mat",)),
    ],
}


def fetch(name: str, verify: bool = False) -> Path:
    """Download what is missing from a folder under `ZSLCORE_DATA`, and return the folder.

    Parameters
    ----------
    name : str
        The folder. Its files are those that sources.tsv lists under it, and those of its `ARCHIVES`.
    verify : bool, default False
        Check what is there too. A damaged file is fetched again, and a wrong fingerprint is an error.
        What cannot be checked is reported.
    """
    home = data_home()
    folder = home / name
    rows = csv.reader(SOURCES.read_text("utf-8").splitlines(), delimiter="\t")
    files = [(home / path, sha256, url) for path, sha256, url in rows if path.startswith(f"{name}/")]
    wanted = [(f, sha256, url) for f, sha256, url in files if not f.exists() or (verify and file_digest(f) != sha256)]

    for file, sha256, url in tqdm(wanted, desc=name, unit="file", disable=len(wanted) < 2):
        _download(url, f"sha256:{sha256}", file, f"save it as {file}")

    for archive in ARCHIVES.get(name, []):
        is_new = not all(any(folder.glob(pattern)) for pattern in archive.files)
        if is_new:
            _install(archive, folder)
        elif verify:
            _check(archive, folder, folder, "Delete the folder to fetch it again.")
        if verify and not (archive.fingerprint or (is_new and archive.checksum)):
            print(f"Not verified: no checksum is known for the files from {archive.url}.", file=sys.stderr)
    return folder


def _download(url: str, checksum: str | None, target: Path, remedy: str) -> None:
    """Ask a busy host again, and repeat a download that is cut off. With no network, stop at once."""
    with atomic(target) as temporary:
        for wait in WAITS:
            reply = None
            try:
                with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as reply:
                    reply.raise_for_status()
                    _save(reply, temporary, target.name)
                break
            except requests.RequestException as error:
                cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
            if not wait or reply is None or reply.status_code not in (200, *BUSY):
                raise OSError(f"Could not download {url} ({cause}). Try again, or get it by hand and {remedy}")
            asked = reply.headers.get("Retry-After", "")
            seconds = int(asked) if asked.isdecimal() else wait
            print(f"{url} failed ({cause}). Trying again in {seconds} s.", file=sys.stderr)
            time.sleep(seconds)

        algorithm, _, expected = (checksum or "").partition(":")
        if checksum and file_digest(temporary, algorithm) != expected:
            raise OSError(f"{url} did not have the expected checksum, so it was not kept.")


def _save(reply: requests.Response, target: Path, title: str) -> None:
    size = int(reply.headers.get("Content-Length", 0))
    with target.open("wb") as file, tqdm.wrapattr(file, "write", size, desc=title, leave=False, delay=3) as shown:
        for chunk in reply.iter_content(2**20):
            shown.write(chunk)


def _install(archive: Archive, folder: Path) -> None:
    """Unpack beside the folder and move in at the end, so that an interruption leaves no half."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        packed, unpacked, kept = (Path(scratch, name) for name in ("download", "unpacked", "kept"))
        remedy = f"unpack it in {folder}, so that it holds {' and '.join(archive.files)}"
        _download(archive.url, archive.checksum, packed, remedy)
        try:
            if archive.url.endswith(".zip"):
                shutil.unpack_archive(packed, unpacked, "zip")  # skips names that lead outside
            else:
                shutil.unpack_archive(packed, unpacked, "tar", filter=_usual_permissions)
        except (tarfile.TarError, shutil.ReadError, zipfile.BadZipFile, EOFError) as error:
            raise OSError(f"{archive.url} could not be unpacked: {error}") from None

        for file in list(filter(archive.is_wanted, unpacked.rglob("*"))):
            if match := re.fullmatch(archive.keep, file.relative_to(unpacked).as_posix()):
                os.renames(file, Path(kept, archive.into, match[1]))
        _check(archive, kept, archive.url, "They were not kept.")

        for part in kept.iterdir():
            if (target := folder / part.name).is_dir():  # another archive has a folder of this name
                shutil.copytree(part, target, copy_function=shutil.move, dirs_exist_ok=True)
            else:
                part.replace(target)


def _usual_permissions(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    """Refuse a member that would land outside the folder, and drop the permissions that it was packed with."""
    return tarfile.data_filter(member, folder).replace(mode=None)  # type: ignore[arg-type]


def fingerprint(folder: Path, patterns: tuple[str, ...]) -> str:
    """SHA-256 over the name and the SHA-256 of each file in `folder` that fits a pattern, in order of name."""
    names = sorted(file.relative_to(folder).as_posix() for pattern in patterns for file in folder.glob(pattern))
    lines = "".join(f"{name} {file_digest(folder / name)}\n" for name in names)
    return hashlib.sha256(lines.encode()).hexdigest()


def _check(archive: Archive, folder: Path, source: object, remedy: str) -> None:
    if archive.fingerprint and fingerprint(folder, archive.files) != archive.fingerprint:
        raise OSError(f"The files in {source} are not those that the recorded results used. {remedy}")
