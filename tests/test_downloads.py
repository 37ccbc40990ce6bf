import hashlib
import io
import json
import socket
import tarfile
import time
from urllib.parse import parse_qs, urlparse

import pytest

from zslcore import Cooccurrence
from zslcore.cli import main
from zslcore.datasets import downloads
from zslcore.datasets.hit_counts import FlickrCounter, collect_hit_counts


@pytest.fixture
def sources(tmp_path, monkeypatch, cache):
    def point_at(url):
        (tmp_path / "sources.tsv").write_text(
            f"path\tsha256\turl\nsun09/a.txt\t{hashlib.sha256(b'right').hexdigest()}\t{url}/a\n"
        )
        monkeypatch.setattr(downloads, "SOURCES", tmp_path / "sources.tsv")

    return point_at


def tar_of(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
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
        downloads.fetch_files("sun09")
    assert not list(cache.glob("sun09/*"))


def test_no_network_names_the_address_and_the_folder(sources, cache, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        sources(url := f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert main(["fetch", "sun09"]) == 1
    message = capsys.readouterr().err
    assert url in message and str(cache / "sun09") in message


def test_miniplaces_keeps_only_annotated_images_with_the_right_fingerprint(server, sources, cache, monkeypatch):
    sources(server.url)
    files = {"images/train/a/1.jpg": b"one", "images/train/a/2.jpg": b"two", "./objects/train/a/1.xml": b"xml"}
    server.reply = lambda path: (200, tar_of(files))
    monkeypatch.setattr(downloads, "MINIPLACES_URL", f"{server.url}/data.tar.gz")
    with pytest.raises(OSError, match="not those that the recorded results used"):
        downloads.fetch_miniplaces()
    monkeypatch.setattr(downloads, "MINIPLACES_FINGERPRINT", hashlib.sha256(b"train/a/1.xmlxmlone").hexdigest())
    assert sorted(path.name for path in downloads.fetch_miniplaces().rglob("*.*")) == ["1.jpg", "1.xml"]


def test_an_archive_cannot_write_outside_its_folder(server, cache, monkeypatch):
    server.reply = lambda path: (200, tar_of({"fine.txt": b"", "../../outside.txt": b""}))
    monkeypatch.setitem(downloads.ARCHIVES, "hsun", [(f"{server.url}/a.tar", None)])
    with pytest.raises(OSError, match="could not be unpacked"):
        downloads.fetch_archives("hsun")
    assert not list(cache.parent.rglob("*.txt"))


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
    assert [round(wait, -2) for wait in waits] == [0, 100, 200, 400]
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
