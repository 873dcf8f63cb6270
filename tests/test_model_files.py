"""Model files, sound and unsound."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import grevy
from grevy import GrevyError
from grevy.model import storage
from grevy.model.animal import Kind, Species
from grevy.model.storage import fingerprint, save_model


def test_model_files_round_trip_and_run_no_code(model, tmp_path):
    save_model(model, path := tmp_path / "model.npz")
    assert fingerprint(grevy.load_model(path)) == fingerprint(model)
    np.savez(path, header=np.array([print], object))
    with pytest.raises(GrevyError, match=r"model\.npz"):
        grevy.load_model(path)


def with_last(value):
    def change(array):
        array = array.copy()
        array.flat[-1] = value
        return array

    return change


@pytest.mark.parametrize(
    ("field", "change", "cause"),
    [
        ("faces", with_last(10**6), "faces must lie from 0 to .* to 1000000"),
        ("faces", with_last(-1), "faces must lie .* from -1"),
        ("faces", np.float32, "faces must be .* of int32, not .* of float32"),
        ("uv_faces", lambda rows: rows + 1, "uv_faces must lie"),
        ("uv_faces", lambda rows: rows[1:], "uv_faces must be"),
        ("mirror", with_last(10**6), "mirror must lie"),
        ("contacts", with_last(10**6), "contacts must lie"),
        ("part_names", lambda names: names[:-1], "face_parts must lie"),
        ("uv", with_last(2), "uv must lie from 0 to 1"),
        ("template", with_last(np.nan), "template has a number that is not finite"),
        ("template", np.zeros_like, "its mesh is empty"),
        ("shape_dirs", with_last(np.inf), "shape_dirs has a number"),
        ("weights", np.transpose, "weights must be"),
        ("weights", with_last(3), "the rows of weights do not sum to one"),
        ("attributes", lambda _: {"hoof": np.zeros(3)}, "the attribute 'hoof' must be"),
        ("parents", lambda parents: parents[:-1], "parents must have an entry for each joint"),
        ("parents", lambda parents: (0, *parents[1:]), "start with the root's"),
        ("parents", lambda parents: (-1, 2, 1, *parents[3:]), "is 2, which is no earlier joint"),
        ("pck_scale", lambda _: 0, "pck_scale"),
        ("species", lambda _: {"okapi": Species("okapi", ())}, "'okapi' needs a kind"),
        ("species", lambda _: {"okapi": Species("okapi", (Kind("calf", 1, (0,), (1,), "zebra"),))}, "betas"),
        ("name", lambda _: np.zeros(1), "no array 'name'"),
    ],
)
def test_an_unsound_model_is_refused_with_the_cause(model, tmp_path, monkeypatch, field, change, cause):
    monkeypatch.setattr(np, "savez_compressed", np.savez)  # quicker
    save_model(replace(model, **{field: change(getattr(model, field))}), path := tmp_path / "mine.npz")
    for content in (None, path.read_bytes()):
        with pytest.raises(GrevyError, match=rf"mine\.npz is not a readable Grevy model: .*{cause}"):
            grevy.load_model(path, content)


@pytest.mark.parametrize("header", [b"[]", b"{}", b"{", b"[" * 100_000], ids=len)
def test_a_bad_header_is_refused(header):
    np.savez(content := io.BytesIO(), header=np.frombuffer(header, np.uint8))
    with pytest.raises(GrevyError, match=r"mine\.npz is not a readable"):
        grevy.load_model("mine.npz", content.getvalue())


def test_too_large_a_model_is_refused_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(storage, "MOST_BYTES", 2**20)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(GrevyError, match="unpacks to more than 1 MiB"):
        grevy.load_model(storage.BUILT_IN / "equid.npz")
