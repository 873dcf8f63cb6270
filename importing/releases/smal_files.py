"""The files that go with a SMAL model. Each function takes the model's path, and the file that an option names."""

import fnmatch
import glob
import zipfile
from pathlib import Path

import numpy as np

from grevy.console import say
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from grevy.model.limbs import bends
from importing.mirror import mirror_map
from importing.releases.body import sound_covariance, sound_mirror, unit_rows
from importing.releases.pickles import checked, content_of, entry, read_pickle, reading
from importing.unwrap import Layout, overlap, regions, unwrap

_POSE_SIZES = {96: 0, 99: 3, 102: 0, 105: 3}
"""The numbers in a pose of 33 or 35 joints, and how many of them are the root's."""
_ROOT_SPREAD = np.radians(2)


def families(model: Path, given: Path | None, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The five families' (5, `count`) mean betas and their covariances."""
    # The shape data's name is the model's with "_data" in it. That of another model would not suit these betas.
    words = [glob.escape(word) for word in model.stem.split("_")]
    patterns = ["_".join([*words[:k], "data", *words[k:]]) + ".pkl" for k in range(1, len(words) + 1)]
    patterns += ["*_data_00781_4_all.pkl"] * ("00781_4_all" in model.stem)
    if not (file := _find(model, given, patterns, "Families", "--shape-data", "subjects range over all of them")):
        return None
    with reading(file, "SMAL's shape data", _remedy("--shape-data")):
        table = read_pickle(file)
        means, covariances = (_rows(table, key) for key in ("cluster_means", "cluster_cov"))
        return (
            np.array([checked(mean, "cluster_means", count) for mean in means]),
            np.array([sound_covariance(checked(c, "cluster_cov", count, count), "cluster_cov") for c in covariances]),
        )


def mirror(model: Path, given: Path | None, template: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V,) each vertex's partner."""
    names = ["symIdx.pkl", "symmetry_indexes.pkl"]
    if not (file := _find(model, given, names, "Mirror map", "--symmetry", "it is found from the mesh")):
        return mirror_map(template, faces)
    with reading(file, "SMAL's mirror map", _remedy("--symmetry")):
        content = read_pickle(file)
        table = content if isinstance(content, dict) else {"symIdx": content}
        return sound_mirror(entry(table, "symIdx", len(template), below=len(template)), template)


def layout(model: Path, given: Path | None, template: np.ndarray, faces: np.ndarray) -> Layout:
    """The texture coordinates. SMALST's `template_w_tex_uv.obj` has another atlas, so it is not looked for."""
    names = ["*template_w_tex_uv_001.pkl", "*template_w_tex_uv_001.obj"]
    if not (file := _find(model, given, names, "Texture coordinates", "--uv", "the mesh is unwrapped")):
        return unwrap(template, faces)
    with reading(file, "SMAL's texture coordinates", _remedy("--uv")):
        table = _obj(file) if file.suffix.lower() == ".obj" else read_pickle(file)
        uv = entry(table, "vt", None, 2)
        uv_faces = entry(table, "ft", len(faces), 3, below=len(uv))
        owners = np.zeros(len(uv), int)
        owners[uv_faces] = faces
        if (owners[uv_faces] == faces).mean() < 0.95:
            raise ValueError("its faces are not those of the model, or not in the same order")
        if np.abs(uv - 0.5).max() > 0.51:
            raise ValueError("they do not lie between 0 and 1")
        uv = (uv * [1, -1] + [0, 1]).clip(0, 1).astype(np.float32)
        if overlap(uv, uv_faces) > 0.05:
            raise ValueError("its faces lie on top of each other")
    return Layout(uv, uv_faces, regions(uv, uv_faces))


def keypoints(model: Path, given: Path | None, count: int) -> np.ndarray | None:
    """(28, V) the weights of SMALST's keypoints."""
    otherwise = "the landmarks are joints and tips, and there are none on the face"
    if not (file := _find(model, given, ["verts2kp.pkl"], "SMALST's keypoints", "--keypoint-vertices", otherwise)):
        return None
    with reading(file, "SMALST's keypoints", _remedy("--keypoint-vertices")):
        return unit_rows(checked(read_pickle(file), "its matrix", 28, count), "its rows")


def poses(model: Path, given: Path | None, body: AnimalModel, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The pose prior's (J, 3) mean and its covariance, in the file's frame, which `turn` takes to `body`'s.

    Joints that the file lacks, or all if it holds a mean alone, bend as they would without a prior.
    """
    names = ["*pose_prior_with_cov*.pkl", "*pose_prior*.pkl", "*mean_pose.npz"]
    if not (file := _find(model, given, names, "Pose prior", "--pose-prior", "it stands, and turns head and tail")):
        return None
    size = body.joints.size
    mean, covariance = np.zeros(size), np.cov((bends(body, np.random.default_rng(0), 500) @ turn).reshape(-1, size).T)
    covariance[:3, :3] += _ROOT_SPREAD**2 * np.eye(3)
    with reading(file, "SMAL's pose prior", _remedy("--pose-prior")):
        table = _npz(file) if file.suffix.lower() == ".npz" else read_pickle(file)
        if (count := len(own := entry(table, "mean_pose", None))) not in _POSE_SIZES or np.abs(own).max() > 2 * np.pi:
            raise ValueError("mean_pose is not a pose of 33 or 35 joints")
        shared = min(count - _POSE_SIZES[count], size - 3)
        theirs, ours = slice(_POSE_SIZES[count], _POSE_SIZES[count] + shared), slice(3, 3 + shared)
        mean[ours] = own[theirs]
        if "cov" in table or "pic" in table:
            matrix = entry(table, "cov" if "cov" in table else "pic", count, count)
            matrix = matrix if "cov" in table else np.linalg.inv(matrix @ matrix.T)
            covariance[ours], covariance[:, ours] = 0, 0
            covariance[ours, ours] = sound_covariance(matrix[theirs, theirs], "its matrix")
            if covariance.max() > np.pi**2:
                raise ValueError("its joints vary by more than half a turn")
    return mean.reshape(-1, 3), covariance


def _find(model: Path, given: Path | None, patterns: list[str], what: str, option: str, otherwise: str) -> Path | None:
    """The `given` file, or the first beside the `model` with one of these names. It says which."""
    beside = sorted(file for file in model.parent.iterdir() if not file.name.startswith("."))
    found = (file for pattern in patterns for file in beside if fnmatch.fnmatchcase(file.name.lower(), pattern.lower()))
    file = user_path(given) if given else next(found, None)
    say(f"{what} from {file}." if file else f"{what}: no file beside the model, and no {option}, so {otherwise}.")
    return file


def _remedy(option: str) -> str:
    return f"Name the one that goes with this model with {option}, or move this one away."


def _rows(table: object, key: str) -> list[object]:
    """The five arrays that a file holds as a list, or stacked."""
    if isinstance(table, dict) and isinstance(table.get(key), list):
        rows = table[key]
    else:
        rows = list(entry(table, key, *[None] * (2 if key == "cluster_means" else 3)))
    if len(rows) != 5:
        raise ValueError(f"{key} is of {len(rows)} families, and not of 5")
    return rows


def _obj(file: Path) -> dict[str, np.ndarray]:
    """Only `vt` and `ft`: SMALR's OBJ has its vertices in another order than the model."""
    lines = [line.split("#")[0].split() for line in content_of(file).decode("utf-8-sig", "replace").splitlines()]
    corners = [[corner.split("/") for corner in words[1:]] for words in lines if words[:1] == ["f"]]
    if not all(len(face) == 3 and all(len(corner) > 1 and corner[1] for corner in face) for face in corners):
        raise ValueError("not all its faces are triangles with texture coordinates")
    vt = np.array([words[1:3] for words in lines if words[:1] == ["vt"]], float)
    return {"vt": vt, "ft": np.array([[int(corner[1]) - 1 for corner in face] for face in corners])}


def _npz(file: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        if "mean_pose.npy" not in archive.namelist() or archive.getinfo("mean_pose.npy").file_size > 2**16:
            raise ValueError("it holds no mean_pose")
        with archive.open("mean_pose.npy") as stream:
            return {"mean_pose": np.lib.format.read_array(stream, allow_pickle=False).ravel()}
