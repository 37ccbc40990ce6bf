import hashlib
import io
import json
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pkgutil import resolve_name
from types import SimpleNamespace
from urllib.parse import parse_qs, urlparse

import pytest

from zslcore import Cooccurrence
from zslcore.cli import main
from zslcore.datasets import catalogue, downloads
from zslcore.datasets.hit_counts import FlickrCounter, collect_hit_counts


@pytest.fixture
def sources(tmp_path, monkeypatch, cache):
    def point_at(url):
        (tmp_path / "sources.tsv").write_text(
            f"path\tsha256\turl\nsun09/a.txt\t{hashlib.sha256(b'right').hexdigest()}\t{url}/a\n"
        )
        monkeypatch.setattr(downloads, "SOURCES", tmp_path / "sources.tsv")

    return point_at


@pytest.fixture
def busy():
    """A server on loopback that gives its `replies` in turn: a status, a Retry-After or None, a body, any length."""
    state = SimpleNamespace(replies=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, after, body, *promised = state.replies.pop(0)
            self.send_response_only(status)
            self.send_header("Content-Length", max([len(body), *promised]))
            if after:
                self.send_header("Retry-After", after)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as web:
        state.url = f"http://127.0.0.1:{web.server_port}"
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        yield state
        web.shutdown()


def tar_of(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o600
            tar.addfile(member, io.BytesIO(content))
    return data.getvalue()


def test_fetch_downloads_once_and_repairs_damage(server, sources, cache):
    sources(server.url)
    server.reply = lambda path: (200, b"right")
    assert main(["fetch", "sun09"]) == main(["fetch", "sun09"]) == 0 and len(server.requests) == 1
    (cache / "sun09/a.txt").write_text("damaged")
    assert main(["fetch", "sun09"]) == 0 and (cache / "sun09/a.txt").read_text() == "right"


def test_wrong_bytes_are_not_kept(server, sources, cache):
    sources(server.url)
    server.reply = lambda path: (200, b"wrong")
    with pytest.raises(OSError, match="checksum"):
        downloads.fetch("sun09")
    assert not list(cache.glob("sun09/*"))


def test_no_network_names_the_address_and_the_folder(sources, cache, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        sources(url := f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert main(["fetch", "sun09"]) == 1
    message = capsys.readouterr().err
    assert url in message and str(cache / "sun09") in message


def test_a_busy_host_is_asked_again_when_it_says(busy, sources, cache, monkeypatch):
    sources(busy.url)
    busy.replies, waits = [(429, "7", b""), (503, "3", b""), (200, None, b"right")], []
    monkeypatch.setattr(time, "sleep", waits.append)
    assert (downloads.fetch("sun09") / "a.txt").read_text() == "right" and waits == [7, 3]


def test_a_download_that_is_cut_off_is_repeated(busy, sources, monkeypatch):
    sources(busy.url)
    busy.replies = [(200, None, b"rig", 5), (200, None, b"right")]
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    assert (downloads.fetch("sun09") / "a.txt").read_text() == "right"


def test_a_host_that_stays_busy_is_reported_at_each_try(busy, sources, monkeypatch, capsys):
    sources(busy.url)
    busy.replies, waits = [(503, None, b"")] * 9, []
    monkeypatch.setattr(time, "sleep", waits.append)
    with pytest.raises(OSError, match="HTTP 503"):
        downloads.fetch("sun09")
    assert waits == [1, 2, 4, 8] and capsys.readouterr().err.count("(HTTP 503). Trying again") == 4


def test_fetch_says_what_it_could_not_verify(server, cache, monkeypatch, capsys):
    tar = tar_of({"birds/train_test_split.txt": b""})
    server.reply = lambda path: (200, tar)
    for checksum, n_unverified in [(None, 2), (f"md5:{hashlib.md5(tar).hexdigest()}", 1)]:
        archive = replace(downloads.ARCHIVES["cub_att"][0], url=f"{server.url}/a.tgz", checksum=checksum)
        monkeypatch.setitem(downloads.ARCHIVES, "cub_att", [archive])
        catalogue.fetch("cub_att")
        shutil.rmtree(catalogue.fetch("cub_att"))  # an archive's checksum says nothing of files that are unpacked
        assert capsys.readouterr().err.count("Not verified") == n_unverified


def serve_archives(server, monkeypatch, name, contents, **changes):
    """Point a data set's archives at the server, which has `contents` for each, or None for a failure."""
    archives = [
        replace(archive, url=f"{server.url}/{i}/{archive.url.rsplit('/', 1)[1]}", checksum=None, **changes)
        for i, archive in enumerate(downloads.ARCHIVES[name])
    ]
    monkeypatch.setitem(downloads.ARCHIVES, name, archives)
    server.reply = lambda path: (200, body) if (body := contents[int(path.split("/")[1])]) else (404, b"")


def kept(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_miniplaces_keeps_only_annotated_images_with_the_right_fingerprint(server, sources, cache, monkeypatch):
    sources(server.url)
    files = {"images/train/a/1.jpg": b"one", "images/train/a/2.jpg": b"two", "./objects/train/a/1.xml": b"xml"}
    serve_archives(server, monkeypatch, "miniplaces", [tar_of(files)])
    with pytest.raises(OSError, match="not those that the recorded results used"):
        downloads.fetch("miniplaces")
    assert not kept(cache)

    wanted = {"images/train/a/1.jpg": b"one", "objects/train/a/1.xml": b"xml"}
    lines = "".join(f"{name} {hashlib.sha256(content).hexdigest()}\n" for name, content in wanted.items())
    right = hashlib.sha256(lines.encode()).hexdigest()
    serve_archives(server, monkeypatch, "miniplaces", [tar_of(files)], fingerprint=right)
    assert kept(downloads.fetch("miniplaces")) == list(wanted)

    (cache / "miniplaces/images/train/a/1.jpg").write_text("damaged")
    with pytest.raises(OSError, match="Delete the folder"):
        catalogue.fetch("miniplaces")


def test_photographs_are_taken_out_of_a_repositorys_archive(server, sources, cache, monkeypatch):
    sources(server.url)
    tags = io.BytesIO()
    with zipfile.ZipFile(tags, "w") as zipped:
        zipped.writestr("any/LandUse_Multilabeled.txt", "IMAGE\tsand\tsea\nbeach1\t1\t0\nbeach2\t1\t1\n")
    names = ["data/test/beach/beach1.jpg", "data/train/beach/beach2.jpg"]
    commit = tar_of({f"repo-e6ad/{name}": b"" for name in [*names, "main.py", "old/data/a/b/c.jpg"]})
    serve_archives(server, monkeypatch, "ucmerced", [commit, tags.getvalue()], fingerprint=None)
    assert catalogue.read("ucmerced", "tagging").labels.to_dict("list") == {"sand": [1, 1], "sea": [0, 1]}
    assert kept(cache / "ucmerced") == [*names, "multilabels/LandUse_Multilabeled.txt"]

    commit = tar_of({"repo/images/001.Albatross/a.jpg": b"", "repo/images/plot.jpg": b""})
    serve_archives(server, monkeypatch, "cub_photos", [commit], fingerprint=None)
    assert kept(catalogue.fetch("cub_photos")) == ["images/001.Albatross/a.jpg"]


def test_voc_is_checked_by_its_md5_and_difficult_is_not_annotated(server, cache, monkeypatch):
    files = {
        "ImageSets/Main/diningtable_train.txt": b"000012 -1\n000017  1\n000023  0\n",
        "ImageSets/Main/train_train.txt": b"000012  1\n000017 -1\n000023 -1\n",
        "ImageSets/Main/train_val.txt": b"000005  1\n",
        "JPEGImages/000012.jpg": b"",
        "Annotations/000012.xml": b"",
    }
    tar = tar_of({f"VOCdevkit/VOC2007/{name}": content for name, content in files.items()})
    server.reply = lambda path: (200, tar)
    archive = replace(downloads.ARCHIVES["voc"][0], url=f"{server.url}/voc.tar")
    monkeypatch.setitem(downloads.ARCHIVES, "voc", [archive])
    with pytest.raises(OSError, match="checksum"):
        catalogue.read("voc", "tagging")

    monkeypatch.setitem(downloads.ARCHIVES, "voc", [replace(archive, checksum=f"md5:{hashlib.md5(tar).hexdigest()}")])
    data = catalogue.read("voc", "tagging")
    assert data.labels.fillna(9).to_dict("list") == {"dining table": [0, 1, 9], "train": [1, 0, 0]}
    assert data.ids == ["000012.jpg", "000017.jpg", "000023.jpg"] and data.images[0].exists()
    assert not (cache / "voc/Annotations").exists()


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["miniplaces", "ucmerced", "cub_photos"])
def test_the_fingerprints_are_those_of_the_real_files(real, name):
    for archive in downloads.ARCHIVES[name]:
        assert downloads.fingerprint(real(name), archive.files) == archive.fingerprint


def test_a_failure_on_the_second_archive_keeps_the_first(server, cache, monkeypatch):
    contents = [tar_of({"sun09/a.jpg": b""}), None]
    serve_archives(server, monkeypatch, "hsun", contents)
    with pytest.raises(OSError, match="datasetMat.tar .HTTP 404"):
        downloads.fetch("hsun")
    contents[:] = None, tar_of({"sun09/sun09_groundTruth.mat": b""})
    assert kept(downloads.fetch("hsun")) == ["sun09/a.jpg", "sun09/sun09_groundTruth.mat"]


def test_files_get_the_usual_permissions(server, sources, cache, monkeypatch):
    serve_archives(server, monkeypatch, "cub_att", [tar_of({"birds/train_test_split.txt": b""})])
    sources(server.url)
    downloads.fetch("cub_att")
    server.reply = lambda path: (200, b"right")
    downloads.fetch("sun09")
    (cache / "usual").touch()
    assert len(kept(cache)) == 3
    for path in cache.rglob("*"):
        assert path.stat().st_mode == (cache if path.is_dir() else cache / "usual").stat().st_mode


def test_an_archive_cannot_write_outside_its_folder(server, cache, monkeypatch):
    serve_archives(server, monkeypatch, "hsun", [tar_of({"fine.txt": b"", "../../outside.txt": b""})])
    with pytest.raises(OSError, match="could not be unpacked"):
        downloads.fetch("hsun")
    assert not list(cache.parent.rglob("*.txt"))


def test_the_registry_is_light_and_every_entry_leads_somewhere():
    check = "import sys, zslcore.datasets.catalogue; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
    listed = downloads.SOURCES.read_text("utf-8")
    for entry in catalogue.DATASETS.values():
        assert all(callable(resolve_name(f"zslcore.datasets.{getattr(entry, task)}")) for task in entry.tasks)
        assert all(name in downloads.ARCHIVES or f"\n{name}/" in listed for name in entry.downloads)


def test_the_collector_keeps_what_it_has(tmp_path):
    asked = []

    def count(query):
        asked.append(query)
        if len(asked) == 4:
            raise KeyboardInterrupt
        return 10 if len(query) == 1 else 3

    with pytest.raises(KeyboardInterrupt):
        collect_hit_counts(["NA", "=1+1", "sky"], count, tmp_path / "hits.csv")
    counts = Cooccurrence.from_hit_counts(collect_hit_counts(["sky", "NA", "=1+1"], count, tmp_path / "hits.csv"))
    assert len(asked) == 6 + 1
    assert counts.to_frame().loc["=1+1"].to_dict() == {"=1+1": 10, "NA": 3, "sky": 3}
    assert "\n=" not in (tmp_path / "hits.csv").read_text()


def flickr(**body):
    return 200, json.dumps(body).encode()


def test_flickr_retries_passing_faults_and_paces_itself(server, monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", "s3cret")
    replies = [
        (429, b""),
        flickr(stat="fail", code=105, message="later"),
        (200, b"<html>"),
        flickr(stat="ok", photos={"total": "42"}),
    ]
    server.reply, waits = (lambda path: replies.pop(0)), []
    monkeypatch.setattr(time, "sleep", waits.append)
    assert FlickrCounter(server.url, interval=100)(("Coffee table", "-sofa")) == 42
    assert [round(wait, -2) for wait in waits] == [100, 200, 400, 800]
    query = parse_qs(urlparse(server.requests[-1]).query)
    assert (query["tags"], query["tag_mode"], query["api_key"]) == (["coffeetable,sofa"], ["all"], ["s3cret"])


@pytest.mark.parametrize(
    ("reply", "tries"), [(flickr(stat="fail", code=100, message="Bad key s3cret"), 1), ((500, b""), 3)]
)
def test_flickr_errors_never_show_the_key(server, monkeypatch, reply, tries):
    monkeypatch.setenv("FLICKR_API_KEY", "s3cret")
    server.reply = lambda path: reply
    with pytest.raises(OSError, match="no count for sky") as caught:
        FlickrCounter(server.url, interval=0, retries=2)("sky")
    assert len(server.requests) == tries and "s3cret" not in str(caught.value) and caught.value.__context__ is None


@pytest.mark.parametrize("code", [0, 201, "201"])
def test_flickr_waits_out_an_unavailable_service(busy, monkeypatch, code):
    monkeypatch.setenv("FLICKR_API_KEY", "s3cret")
    down, fine = flickr(stat="fail", code=code, message="later")[1], flickr(stat="ok", photos={"total": 5})[1]
    busy.replies, waits = [(200, None, down), (429, "300", b""), (200, None, fine)], []
    monkeypatch.setattr(time, "sleep", waits.append)
    assert FlickrCounter(busy.url, interval=0)("sky") == 5 and round(waits[-1], -2) == 300


def test_flickr_queries_keep_their_vowels(server, monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", "s3cret")
    server.reply = lambda path: flickr(stat="ok", photos={"total": 1})
    FlickrCounter(server.url, interval=0)(("बिल्ली", "น้ำ ตก"))
    assert parse_qs(urlparse(server.requests[0]).query)["tags"] == ["बिल्ली,น้ำตก"]
