"""Fetch the published data sets into `ZSLCORE_DATA`, checking what arrives."""

import csv
import hashlib
import logging
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import pooch
import requests
from tqdm.auto import tqdm

from zslcore.storage import data_home

SOURCES = Path(__file__).with_name("sources.tsv")
MINIPLACES_URL = "https://places.csail.mit.edu/miniplaces/data/data.tar.gz"
MINIPLACES_FINGERPRINT = "b947013cbbc5f4d3b8a100a20c9db51ade3beb6ebc09259779ca890c563a67fe"
# The folder that each archive unpacks into, with its address and checksum, where one is published.
ARCHIVES: dict[str, list[tuple[str, str | None]]] = {
    "xlsa17": [("https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip", None)],
    "cub_att": [
        (
            "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
            "md5:97eceeb196236b17998738112f37df78",
        )
    ],
    "hsun": [
        ("http://groups.csail.mit.edu/vision/Hcontext/data/sun09.tar", None),
        ("http://groups.csail.mit.edu/vision/Hcontext/data/datasetMat.tar", None),
    ],
}


def fetch_files(prefix: str, verify: bool = False) -> Path:
    """Download the missing files that sources.tsv lists under `prefix`; `verify` checks the rest too."""
    home = data_home()
    rows = csv.DictReader(SOURCES.read_text("utf-8").splitlines(), delimiter="\t")
    wanted = [row for row in rows if row["path"].startswith(f"{prefix}/")]
    wanted = [row for row in wanted if verify or not (home / row["path"]).exists()]
    for row in tqdm(wanted, desc=prefix, unit="file", disable=len(wanted) < 2):
        target = home / row["path"]
        _download(row["url"], row["sha256"], target, f"save it as {target}")
    return home / prefix


def fetch_archives(name: str) -> Path:
    """Download and unpack a benchmark, unless its folder is already filled."""
    folder = data_home() / name
    if not any(folder.glob("*")):
        _install(folder, ARCHIVES[name], _extract_all)
    return folder


def fetch_miniplaces(verify: bool = False) -> Path:
    """Keep only the annotated images of the publisher's archive. It has no checksum, but they have."""
    folder = fetch_files("miniplaces", verify)
    if not (folder / "objects").is_dir():
        _install(folder, [(MINIPLACES_URL, None)], _extract_annotated)
    elif verify:
        _check_miniplaces(folder, str(folder))
    return folder


def _download(url: str, checksum: str | None, target: Path, remedy: str, progress: bool = False) -> None:
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        pooch.retrieve(url, checksum, target.name, target.parent, progressbar=progress)
    except requests.RequestException as error:
        raise OSError(f"Could not download {url} ({type(error).__name__}). Get it by hand and {remedy}") from None
    except ValueError:
        raise OSError(f"{url} did not have the expected checksum, so it was not kept.") from None


def _install(folder: Path, archives: list[tuple[str, str | None]], extract: Callable) -> None:
    """Unpack beside the folder and move in at the end, so that an interruption leaves no half."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        unpacked = Path(scratch, "unpacked")
        for url, checksum in archives:
            archive = Path(scratch, url.rsplit("/", 1)[1])
            _download(url, checksum, archive, f"unpack it in {folder}", progress=True)
            try:
                extract(archive, unpacked)
            except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
                raise OSError(f"{url} could not be unpacked: {error}") from None
        for part in sorted(unpacked.iterdir()):
            if not (folder / part.name).exists():
                part.rename(folder / part.name)


def _extract_all(archive: Path, folder: Path) -> None:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder)  # drops ".." and leading slashes
    else:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")  # refuses members that would land outside


def _extract_annotated(archive: Path, folder: Path) -> None:
    pattern = re.compile(r"(?:^|/)((images|objects)/((?:train|val)(?:/[\w-]+)+)\.(?:jpg|xml))$")
    with tarfile.open(archive) as tar:
        found = [(match, member) for member in tar if member.isfile() and (match := pattern.search(member.name))]
        annotated = {match[3] for match, _ in found if match[2] == "objects"}
        for match, member in found:
            if match[3] in annotated:
                tar.extract(member.replace(name=match[1]), folder, filter="data")
    _check_miniplaces(folder, MINIPLACES_URL)


def miniplaces_fingerprint(folder: Path) -> str:
    """SHA-256 over each annotation's name, its contents and its image, in order of name."""
    digest = hashlib.sha256()
    for name in sorted(p.relative_to(folder / "objects").as_posix() for p in folder.glob("objects/**/*.xml")):
        image = (folder / "images" / name).with_suffix(".jpg")
        digest.update(name.encode() + (folder / "objects" / name).read_bytes() + image.read_bytes())
    return digest.hexdigest()


def _check_miniplaces(folder: Path, source: str) -> None:
    if miniplaces_fingerprint(folder) != MINIPLACES_FINGERPRINT:
        raise OSError(f"The annotated images in {source} are not those that the recorded results used.")
