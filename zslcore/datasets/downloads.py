"""Fetch the published data sets into `ZSLCORE_DATA`, checking what arrives."""

import csv
import hashlib
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm.auto import tqdm

from zslcore.storage import atomic, data_home

SOURCES = Path(__file__).with_name("sources.tsv")
# A busy host is asked again when its Retry-After says, or else after doubling waits. With no network, stop at once.
RETRY = Retry(total=8, connect=0, other=0, backoff_factor=1, status_forcelist=[429, 500, 502, 503, 504])
TIMEOUT_SECONDS = 60


def _usual_permissions(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    """Refuse a member that would land outside the folder, and drop the permissions that it was packed with."""
    return tarfile.data_filter(member, folder).replace(mode=None)  # type: ignore[arg-type]


def _extract_all(archive: Path, folder: Path) -> None:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder)  # drops ".." and leading slashes
    else:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter=_usual_permissions)


def _extract_from_commit(pattern: str, archive: Path, folder: Path) -> None:
    """Keep the files that fit `pattern`, from below the one top folder of a repository's archive."""
    with tarfile.open(archive) as tar:
        for member in tar:
            name = member.name.partition("/")[2]
            if member.isfile() and PurePosixPath(f"/{name}").match(f"/{pattern}"):
                tar.extract(member.replace(name=name), folder, filter=_usual_permissions)


def _extract_voc(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            name = member.name.removeprefix("VOCdevkit/VOC2007/")
            if member.isfile() and name.startswith(("JPEGImages/", "ImageSets/Main/")):
                tar.extract(member.replace(name=name), folder, filter=_usual_permissions)


def _extract_ucmerced_tags(archive: Path, folder: Path) -> None:
    _extract_all(archive, archive.with_suffix(""))
    (folder / "multilabels").mkdir()
    for table in archive.with_suffix("").rglob("LandUse_Multilabeled.txt"):
        table.rename(folder / "multilabels" / table.name)


def _extract_annotated(archive: Path, folder: Path) -> None:
    """Of MiniPlaces' 120,000 images, keep those whose objects are annotated."""
    pattern = re.compile(r"(?:^|/)((images|objects)/((?:train|val)(?:/[\w-]+)+)\.(?:jpg|xml))$")
    with tarfile.open(archive) as tar:
        found = [(match, member) for member in tar if member.isfile() and (match := pattern.search(member.name))]
        annotated = {match[3] for match, _ in found if match[2] == "objects"}
        for match, member in found:
            if match[3] in annotated:
                tar.extract(member.replace(name=match[1]), folder, filter=_usual_permissions)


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
    extract : callable
        Unpacks the archive into a folder.
    """

    url: str
    files: tuple[str, ...]
    checksum: str | None = None
    fingerprint: str | None = None
    extract: Callable[[Path, Path], None] = _extract_all


# By the folder that they unpack into.
ARCHIVES = {
    "miniplaces": [
        Archive(
            "https://places.csail.mit.edu/miniplaces/data/data.tar.gz",
            ("objects/**/*.xml", "images/**/*.jpg"),
            fingerprint="db91fec3d81902c754ed11744dd7a1ed70caf30092ec9f2b0ff1f72608007eb3",
            extract=_extract_annotated,
        )
    ],
    "ucmerced": [
        Archive(
            "https://codeload.github.com/siddhant3c/GNR638_Assignment1/tar.gz/e6ad4f752b24ba5051c4c3d9924dfc55478eef5a",
            ("data/*/*/*.jpg",),
            fingerprint="5a512e154a165977e84f9c4088d8aae7ccb9aa9abe22f2ccf0824964c7b1ad07",
            extract=partial(_extract_from_commit, "data/*/*/*.jpg"),
        ),
        Archive(
            "https://raw.githubusercontent.com/rsim-tu-berlin/bigearth.eu/0b0d5aef0ac752daa8a37dbe8c735816d031833a"
            "/assets/docs/multilabels.zip",
            ("multilabels/LandUse_Multilabeled.txt",),
            checksum="sha256:65dcd64d619975ff28bbd15447c70df23a5ee9ebe40335b364af6b3e211943e6",
            fingerprint="8c5630755d34a492a2af827edcab62b78bf986cc0f78534b32a8634de0648143",
            extract=_extract_ucmerced_tags,
        ),
    ],
    "cub_photos": [
        Archive(
            "https://codeload.github.com/Tejash241/DayInTheLife/tar.gz/0a650601c74e51de58b683c229e1d225c6ea67a7",
            ("images/*/*.jpg",),
            fingerprint="d4cdfe5f64c9c727cd1f2016cf69c69adb5a13552a1d499c8dcc611f57f8d48c",
            extract=partial(_extract_from_commit, "images/*/*.jpg"),
        )
    ],
    "voc": [
        Archive(
            "https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/VOCtrainval_06-Nov-2007.tar",
            ("ImageSets/Main/*_train.txt", "JPEGImages/*.jpg"),
            checksum="md5:c52e279531787c972589f7e41ab4ae64",
            extract=_extract_voc,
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
        Check what is there too. A damaged file is fetched again; a wrong fingerprint is an error.
    """
    home = data_home()
    rows = csv.DictReader(SOURCES.read_text("utf-8").splitlines(), delimiter="\t")
    files = {home / row["path"]: row for row in rows if row["path"].startswith(f"{name}/")}
    wanted = [f for f, row in files.items() if not f.exists() or (verify and _digest(f, "sha256") != row["sha256"])]

    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        for file in tqdm(wanted, desc=name, unit="file", disable=len(wanted) < 2):
            _download(session, files[file]["url"], f"sha256:{files[file]['sha256']}", file, f"save it as {file}")

        for archive in ARCHIVES.get(name, []):
            if not all(any((home / name).glob(pattern)) for pattern in archive.files):
                _install(session, archive, home / name)
            elif verify:
                _check(archive, home / name, f"{home / name}", "Delete the folder to fetch it again.")
    return home / name


def _digest(file: Path, algorithm: str) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def _download(session: requests.Session, url: str, checksum: str | None, target: Path, remedy: str) -> None:
    with atomic(target) as temporary:
        try:
            with session.get(url, stream=True, timeout=TIMEOUT_SECONDS) as reply, temporary.open("wb") as file:
                reply.raise_for_status()
                size = int(reply.headers.get("Content-Length", 0)) or None
                with tqdm(total=size, desc=target.name, unit="B", unit_scale=True, leave=False, delay=3) as bar:
                    for chunk in reply.iter_content(2**20):
                        bar.update(file.write(chunk))
        except requests.RequestException as error:
            cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
            raise OSError(f"Could not download {url} ({cause}). Try again, or get it by hand and {remedy}") from None

        algorithm, _, expected = (checksum or "").partition(":")
        if checksum and _digest(temporary, algorithm) != expected:
            raise OSError(f"{url} did not have the expected checksum, so it was not kept.")


def _install(session: requests.Session, archive: Archive, folder: Path) -> None:
    """Unpack beside the folder and move in at the end, so that an interruption leaves no half."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        packed, unpacked = Path(scratch, archive.url.rsplit("/", 1)[1]), Path(scratch, "unpacked")
        remedy = f"unpack it in {folder}, so that it holds {' and '.join(archive.files)}"
        _download(session, archive.url, archive.checksum, packed, remedy)

        unpacked.mkdir()
        try:
            archive.extract(packed, unpacked)
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            raise OSError(f"{archive.url} could not be unpacked: {error}") from None
        _check(archive, unpacked, archive.url, "They were not kept.")

        for part in sorted(unpacked.iterdir()):
            if (folder / part.name).is_dir():  # another archive has a folder of this name
                shutil.copytree(part, folder / part.name, copy_function=shutil.move, dirs_exist_ok=True)
            else:
                part.replace(folder / part.name)


def fingerprint(folder: Path, patterns: tuple[str, ...]) -> str:
    """SHA-256 over the name and the SHA-256 of each file in `folder` that fits a pattern, in order of name."""
    names = sorted(file.relative_to(folder).as_posix() for pattern in patterns for file in folder.glob(pattern))
    lines = "".join(f"{name} {_digest(folder / name, 'sha256')}\n" for name in names)
    return hashlib.sha256(lines.encode()).hexdigest()


def _check(archive: Archive, folder: Path, source: str, remedy: str) -> None:
    if archive.fingerprint and fingerprint(folder, archive.files) != archive.fingerprint:
        raise OSError(f"The files in {source} are not those that the recorded results used. {remedy}")
