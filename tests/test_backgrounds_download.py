"""Fetching COCO's photos, from a mirror that the tests serve."""

import socket
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from photo_folders import coco, record

from generator.backgrounds import download, find_backgrounds
from grevy.errors import GrevyError


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GREVY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def copyfile(self, source, target):
        content = source.read()
        target.write(content[:200] if Path(self.directory, "drop").exists() and "zips" in self.path else content)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder laid out like COCO's site, served on the loopback interface."""
    source, site = tmp_path / "source", tmp_path / "site"
    file = coco(source)
    for name, members in (
        ("annotations/annotations_trainval2017.zip", [file]),
        ("zips/val2017.zip", source.glob("*/*.jpg")),
    ):
        (site / name).parent.mkdir(parents=True)
        with zipfile.ZipFile(site / name, "w") as archive:
            for member in members:
                archive.write(member, member.relative_to(source))
            archive.writestr("annotations/instances_train2017.json", "not wanted")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GREVY_COCO_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield site
        server.shutdown()


def test_coco_is_fetched_once_and_then_serves_by_default(mirror, tmp_path, cache, monkeypatch, capfd):
    with monkeypatch.context() as offline:
        offline.delattr(socket, "socket")
        before = find_backgrounds(None, ["zebra"])
    assert "--backgrounds coco" in before.summary and "\n" not in before.summary
    assert [entry["name"] for entry in record(before, tmp_path)] == ["savanna", "bush", "paddock", "zoo"]

    fetched = find_backgrounds("coco", ["zebra"], report=lambda line: None)
    assert fetched.fingerprint == find_backgrounds(str(tmp_path / "source"), ["zebra"]).fingerprint
    assert len([path for path in (cache / "coco").rglob("*") if path.is_file()]) == 6
    assert capfd.readouterr() == ("", "")

    monkeypatch.delattr(socket, "socket")
    assert find_backgrounds(None, ["zebra"]).fingerprint == fetched.fingerprint
    assert find_backgrounds("coco", ["zebra"]).fingerprint == fetched.fingerprint
    assert find_backgrounds("builtin", ["zebra"]).fingerprint == before.fingerprint


@pytest.mark.parametrize("fault", ["absent", "dropped", "flipped bit", "web page", "interrupted"])
def test_a_failed_download_leaves_nothing_and_can_be_retried(fault, mirror, cache, monkeypatch):
    archive = mirror / "zips/val2017.zip"
    sound = archive.read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        {
            "absent": archive.unlink,
            "dropped": (mirror / "drop").touch,
            "flipped bit": lambda: archive.write_bytes(sound[:300] + bytes([sound[300] ^ 1]) + sound[301:]),
            "web page": lambda: archive.write_text("<html>Please log in</html>"),
            "interrupted": lambda: patch.setattr(download._Bar, "update", interrupt),
        }[fault]()
        with pytest.raises(KeyboardInterrupt) if fault == "interrupted" else pytest.raises(GrevyError, match="mirror"):
            find_backgrounds("coco", ["zebra"], report=lambda line: None)
    assert {path.name for path in cache.iterdir()} <= {"coco.lock"}
    archive.write_bytes(sound)
    (mirror / "drop").unlink(missing_ok=True)
    assert len(find_backgrounds("coco", ["zebra"], report=lambda line: None)) == 3


def test_an_unwritable_cache_stops_a_download_with_the_remedy(mirror, cache):
    cache.touch()
    with pytest.raises(GrevyError, match="Set GREVY_CACHE"):
        find_backgrounds("coco", ["zebra"])
