"""The viewer's server: what it serves, and what it refuses."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import psutil
import pytest
from viewing import add_companions, altering, copy_of, indexed, served

import grevy
from grevy.dataset.format import subject_path
from grevy.viewer.api import Api
from grevy.viewer.server import serving


def ask(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def data(port, path):
    return json.loads(ask(port, f"/api/{path}").body)


def array(port, sample, name):
    """Its bytes, or the reason why there are none."""
    header, _, body = ask(port, f"/api/sample/{sample}/arrays?name={name}").body.partition(b"\n")
    return json.loads(header)[name].get("error", body)


def verified(port):
    ask(port, "/api/verification", "POST")
    for _ in range(2400):
        if (state := data(port, "verification"))["stage"] == "done":
            return state
        time.sleep(0.1)
    raise TimeoutError(state)


@pytest.fixture(scope="module")
def port(small):
    with served(small.root) as port:
        yield port


def test_arrays_are_the_readers(small, port):
    sample = grevy.open_dataset(small.root, extras=["depth", "parts", "vertices"])[8]
    for name in ("silhouette", "uv_flow", "uv_visible", "texture", "depth", "parts", "vertices"):
        assert array(port, "1/2", name) == sample[name].tobytes(), name
    assert array(port, "1/2", "drawn") == sample["whole_silhouette"].tobytes()
    record = data(port, "sample/1/2")
    assert record["number"] == 8 and record["animals"][0]["pose"] == sample["pose"].tolist()
    assert all(check["error"] <= check["limit"] for check in data(port, "sample/1/2/residuals")[0])


def test_several_animals(small, tmp_path):
    root, _ = copy_of(small.root, tmp_path / "set")
    add_companions(root)
    dataset = grevy.open_dataset(root)
    with served(root) as port:
        expected = np.stack([dataset.sample(1, animal)["silhouette"] for animal in (0, 1)])
        assert array(port, "0/1", "silhouette") == expected.tobytes()
        assert [animal["subject"] for animal in data(port, "sample/0/1")["animals"]] == [0, 2]
        checks = data(port, "sample/0/1/residuals")
        assert len(checks) == 2 and all(check["error"] <= check["limit"] for own in checks for check in own)


def test_a_wrong_pose_shows_in_the_residuals_and_the_findings(small, tmp_path):
    root, shards = copy_of(small.root, tmp_path / "set")
    with altering(shards[-1]) as file:
        file["animals/pose"][-1, 0] += 0.05
    with served(root) as port:
        assert all(check["error"] > check["limit"] for check in data(port, "sample/2/5/residuals")[0])
        state = verified(port)
        assert state["done"] == 18 and {tuple(finding["sample"]) for finding in state["findings"]} == {(2, 5)}


def test_parameters_that_are_no_numbers_are_outliers(small, tmp_path):
    root, shards = copy_of(small.root, tmp_path / "set")
    with altering(shards[0]) as file:
        file["animals/pose"][1] = file["animals/keypoints"][1] = np.nan
        file["images/K"][1] = np.inf
    with served(root) as port:
        first = data(port, "page/0?sort=outliers")["rows"][0]
        assert first["key"] == [0, 1] and "not a finite number" in first["reasons"][0]
        assert "no mesh" in array(port, "0/1", "vertices")
        for path in ("statistics", "facets", "sample/0/1", "sample/0/1/thumbnail?labels=on"):
            assert ask(port, f"/api/{path}").status == 200


def test_a_damaged_image_names_its_shard(small, tmp_path):
    root, shards = copy_of(small.root, tmp_path / "set")
    with altering(shards[0]) as file:
        file["images/image"][1] = file["images/image"][1][::-1]
    with served(root) as port:
        assert shards[0].name in data(port, "sample/0/1/thumbnail")["error"]
        assert shards[0].name in data(port, "status")["problems"][0]
        assert ask(port, "/api/sample/0/0/thumbnail").status == 200


def test_one_shard_inside_its_dataset_and_alone(small, tmp_path):
    span = grevy.open_dataset(small.root).spans[-1]
    with served(span.path(small.root)) as port:
        assert data(port, "page/0")["total"] == span.size and isinstance(array(port, "2/5", "depth"), bytes)
        assert ask(port, "/api/sample/0/0").status == 404
    shutil.copy(small.root / "model.npz", tmp_path)  # beside it, but not what the user pointed at
    with served(shutil.copy(span.path(small.root), tmp_path / "renamed.h5")) as port:
        assert data(port, "page/0")["rows"][-1]["key"] == [2, 5] and not data(port, "status")["problems"]
        assert isinstance(array(port, "2/5", "uv_flow"), bytes)
        assert "outside its dataset" in data(port, "model")["error"]
        assert verified(port)["count"] == 0


@pytest.mark.parametrize("host", ["localhost", "localhost:9000", "127.0.0.1:1", "[::1]:8080"])
def test_any_loopback_name_and_port_is_served(port, host):
    response = ask(port, "/api/status", Host=host, Origin=f"http://{host}")
    assert response.status == 200 and "default-src 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize("host", ["grevy.test", "localhost.grevy.test", "127.0.0.1.test:80", "a@localhost", ""])
def test_foreign_hosts_are_refused(port, host):
    for path, method in (("/", "GET"), ("/api/status", "GET"), ("/api/verification", "POST")):
        assert ask(port, path, method, Host=host).status == 403


def test_other_sites_cannot_use_the_api(port):
    assert ask(port, "/api/verification", "POST", Origin="http://grevy.test").status == 403
    assert ask(port, "/api/sample/0/0/image", Sec_Fetch_Site="cross-site").status == 403
    assert ask(port, "/", Sec_Fetch_Site="cross-site").status == 200  # a link to the page


@pytest.mark.parametrize(
    "path",
    [
        *("/../server.py", "/%2e%2e/server.py", "/grid/../../server.py", "/dataset.json", "/api/../main.js"),
        *("/api/sample/../../dataset.json", "/api/sample/0/6", "/api/sample/0/-1", "/api/coat/0/7"),
    ],
)
def test_only_known_paths_are_served(port, path):
    assert ask(port, path).status == 404


@pytest.mark.parametrize("name", ["shard", "subject", "model", "backgrounds", "shards"])
def test_links_out_of_the_dataset_are_not_followed(small, tmp_path, name):
    root, shards = copy_of(small.root, tmp_path / "set")
    path, request = {
        "shard": (shards[0], "sample/0/0/image"),
        "shards": (root / "shards", "sample/0/0/image"),
        "subject": (subject_path(root, 0), "coat/0/0"),
        "model": (root / "model.npz", "model"),
        "backgrounds": (root / "backgrounds.json", None),
    }[name]
    path.symlink_to(path.rename(tmp_path / "set-neighbour"))
    with served(root) as port:
        if request is None:
            assert list(data(port, "sample/0/0")["background"]) == ["id"]
        else:
            assert "error" in data(port, request)
            assert "links to outside" in data(port, "status")["problems"][0]
        assert verified(port)["done"] == 0


def test_a_linked_manifest_is_refused_but_links_within_are_fine(small, tmp_path):
    root, shards = copy_of(small.root, tmp_path / "set")
    shards[0].symlink_to(shards[0].rename(root / "moved.h5"))
    (tmp_path / "alias").symlink_to(root)
    assert len(indexed(tmp_path / "alias").table) == 18
    (root / "dataset.json").symlink_to((root / "dataset.json").rename(tmp_path / "elsewhere.json"))
    with pytest.raises(grevy.GrevyError, match="links to outside"):
        indexed(root)


@pytest.mark.parametrize("how", ["link", "virtual", "storage"])
def test_hdf5_references_to_other_files_are_not_followed(small, tmp_path, how):
    root, shards = copy_of(small.root, tmp_path / "set")
    other = str(shutil.copy(shards[0], tmp_path / "other.h5"))
    with h5py.File(shards[0], "r+") as file:
        shape = file["images/t"].shape
        del file["images/t"]
        if how == "link":
            file["images/t"] = h5py.ExternalLink(other, "images/t")
        elif how == "virtual":
            layout = h5py.VirtualLayout(shape, "f4")
            layout[:] = h5py.VirtualSource(other, "images/t", shape)
            file.create_virtual_dataset("images/t", layout)
        else:
            file.create_dataset("images/t", shape, "f4", external=[(other, 0, 4096)])
    with served(root) as port:
        assert "error" in data(port, "sample/0/0")
        assert "refers to data outside" in data(port, "status")["problems"][0]


def test_a_dataset_that_is_made_again_drops_what_was_known_of_the_old_one(small, tmp_path):
    root, shards = copy_of(small.root, tmp_path / "set")
    for shard in shards[1:]:
        shard.unlink()
    index = indexed(root)
    api = Api(index)
    api.verification.state["stage"] = "done"

    def known():
        index.update()
        status, verdict = (json.loads(api.get(path, []).body) for path in ("status", "verification"))
        return status["run"], status["layout"]["image_size"], verdict["stage"]

    before = known()
    shutil.copy(small.root / "shards" / shards[1].name, shards[1])
    assert known() == before
    shards[1].unlink()
    with altering(shards[0]) as file:
        file.attrs["image_size"] = (64, 64)
    (root / "dataset.json").write_text((root / "dataset.json").read_text() + "\n")
    run, size, stage = known()
    assert run != before[0] and (size, stage) == ([64, 64], "idle")


def test_a_taken_port_is_explained(small, port):
    with pytest.raises(grevy.GrevyError, match="Choose another --port"), serving(indexed(small.root), port):
        pass


def test_the_command_serves_on_loopback_without_blender_and_stops_cleanly(small, tmp_path):
    link = tmp_path / ("caf\udce9" if sys.platform == "linux" else "café")  # on Linux, a name that is not UTF-8
    link.symlink_to(small.root)
    script = "import sys; from grevy.cli import main; main(); assert not sys.modules.keys() & {'bpy', 'torch'}"
    with subprocess.Popen(
        [sys.executable, "-c", script, "view", link, "--port", "0", "--no-browser"],
        env=os.environ | {"PYTHONIOENCODING": "utf-8:strict"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        try:
            port = int(re.search(r":(\d+)/", process.stdout.readline())[1])
            assert isinstance(array(port, "0/0", "depth"), bytes)
            server = psutil.Process(process.pid)
            sockets = server.net_connections() if hasattr(server, "net_connections") else server.connections()
            assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
            ask(port, "/api/verification", "POST")
            while not (children := server.children()) and data(port, "verification")["stage"] != "done":
                time.sleep(0.02)
            os.kill(process.pid, signal.SIGINT)
            assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
            assert not any(child.is_running() for child in children)
        finally:
            process.kill()
