"""Toys in the layouts of SMAL and AVES, pickles as Python 2 wrote them, and both forward models written out plainly."""

import json
import struct
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

CORNERS = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]], float)
SIDES = np.array([[0, 2, 4], [2, 1, 4], [1, 3, 4], [3, 0, 4], [2, 0, 5], [1, 2, 5], [3, 1, 5], [0, 3, 5]])
AVES_PARENTS = [-1, 0, 1, 0, 3, 3, 5, 6, 7, 3, 9, 10, 11, 3, 13, 14, 15, 3, 17, 18, 19, 3, 21, 22, 23]


class Chumpy(NamedTuple):
    x: np.ndarray


def python2(value, protocol=0):
    """The bytes of Python 2's pickle, with the NumPy, SciPy and chumpy of its day."""

    def name(module, attribute):
        return f"c{module}\n{attribute}\n".encode()

    def call(function, *arguments):
        return function + b"(" + b"".join(arguments) + b"tR"

    def instance(kind, state):
        if protocol == 2:
            return kind + b")\x81" + write(state) + b"b"
        return call(name("copy_reg", "_reconstructor"), kind, name("__builtin__", "object"), b"N") + write(state) + b"b"

    def write(value):
        if isinstance(value, Chumpy):
            state = {"x": value.x, "_dirty_vars": {"x"}, "_itr": None, "_depends_on_deps": {}, "_make_dense": False}
            return instance(name("chumpy.ch", "Ch"), state)
        if sparse.issparse(value):
            state = {key: getattr(value, key) for key in ("data", "indices", "indptr")}
            state |= {"_shape": value.shape, "maxprint": 50, "format": "csc"}
            return instance(name("scipy.sparse.csc", "csc_matrix"), state)
        if isinstance(value, np.ndarray):
            fortran = value.flags.f_contiguous and not value.flags.c_contiguous
            dtype = call(name("numpy", "dtype"), *map(write, (value.dtype.str[1:], 0, 1)))
            dtype += write((3, value.dtype.str[0], None, None, None, -1, -1, 0)) + b"b"
            empty = call(
                name("numpy.core.multiarray", "_reconstruct"), name("numpy", "ndarray"), write((0,)), write("b")
            )
            data = write(value.tobytes("F" if fortran else "C"))
            return empty + b"(" + write(1) + write(value.shape) + dtype + write(fortran) + data + b"tb"
        if isinstance(value, str | bytes):
            data = value.encode() if isinstance(value, str) else value
            return (
                b"T" + struct.pack("<i", len(data)) + data if protocol else b"S" + repr(data)[1:].encode() + b"\np1\n"
            )
        if isinstance(value, dict):
            return b"(d" + b"".join(write(key) + write(item) + b"s" for key, item in value.items())
        if isinstance(value, set):
            return call(name("__builtin__", "set"), write(list(value)))
        if isinstance(value, list):
            return b"(l" + b"".join(write(item) + b"a" for item in value)
        if isinstance(value, tuple):
            return b"(" + b"".join(map(write, value)) + b"t"
        if isinstance(value, bool):
            return b"I0%d\n" % value
        return b"N" if value is None else b"J" + struct.pack("<i", value) if protocol else b"I%d\n" % value

    return b"\x80\x02" * (protocol == 2) + write(value) + b"."


def beads(joints, parents, radius):
    """An octahedron round each joint, whose top follows the parent in part: vertices, faces and weights."""
    count = len(joints)
    weights = np.repeat(np.eye(count), 6, axis=0)
    for joint, parent in enumerate(parents[1:], 1):
        weights[6 * joint + 4, [joint, parent]] = 0.7, 0.3
    faces = (SIDES + 6 * np.arange(count)[:, None, None]).reshape(-1, 3)
    return (joints[:, None] + radius * CORNERS).reshape(-1, 3), faces, weights


def covariance(rng, size, spread):
    factor = spread * (np.eye(size) + 0.5 * rng.standard_normal((size, size)) / np.sqrt(size))
    return factor @ factor.T


def toy_smal(equid, count=35, turn=None):
    """The entries of a model with `count` joints, off the origin, and in a frame that is turned by (3, 3) `turn`."""
    rng, parents = np.random.default_rng(count), equid.parents[:count]
    vertices, faces, weights = beads(equid.joints[:count].astype(float), parents, 0.02)
    vertices = (vertices + np.array([0.3, -0.05, -0.7])) @ (np.eye(3) if turn is None else turn).T
    return {
        "v_template": vertices,
        "f": faces.astype(np.uint32),
        "weights": weights,
        "J_regressor": np.kron(np.eye(count), np.full(6, 1 / 6)),
        "kintree_table": np.array([parents, range(count)]).astype(np.uint32),
        "shapedirs": np.repeat(rng.normal(0, 0.004, (count, 3, 7)), 6, axis=0) + rng.normal(0, 1e-3, (6 * count, 3, 7)),
        "posedirs": rng.normal(0, 1e-3, (6 * count, 3, 9 * (count - 1))).astype(np.float32),
        "bs_style": "lbs",
    }


def write_smal(path, table, protocol=2):
    stored = {"shapedirs": Chumpy(table["shapedirs"]), "J_regressor": sparse.csc_matrix(table["J_regressor"])}
    path.write_bytes(python2(table | stored, protocol))
    return path


def bent(vertices, weights, parents, pose, bones, pivots):
    """Each joint lies `bones[j]` from its parent, and carries the vertices as they lay round `pivots[j]`."""
    frames, result = [], np.zeros_like(vertices)
    for joint, parent in enumerate(parents):
        local = np.eye(4)
        local[:3, :3], local[:3, 3] = Rotation.from_rotvec(pose[joint]).as_matrix(), bones[joint]
        frames.append(frames[parent] @ local if joint else local)
        result += weights[:, [joint]] * ((vertices - pivots[joint]) @ frames[-1][:3, :3].T + frames[-1][:3, 3])
    return result


def smal_forward(table, betas, pose):
    parents = table["kintree_table"][0].astype(int)
    shaped = table["v_template"] + table["shapedirs"] @ betas
    joints = table["J_regressor"] @ shaped
    shaped = shaped + table["posedirs"] @ (Rotation.from_rotvec(pose[1:]).as_matrix() - np.eye(3)).ravel()
    return bent(shaped, table["weights"], parents, pose, [joints[0], *(joints[1:] - joints[parents[1:]])], joints)


def toy_aves():
    """The entries of aves.pt and of bird_template.json. Spare vertices make up the release's count."""
    rng, side = np.random.default_rng(0), np.array([-1, 1, 1])
    leg = np.array([[-1, -1, 1], [-2, 0, -1], [-2, -1, -3], [-2, 0, -5]])
    wing = np.array([[-1, 3, 2], [-2, 2, 3], [-3, 0, 2], [-3, -3, 2]])
    trunk, neck = (
        [[0, 0, 0], [0, -3, 1], [0, -7, 1], [0, -1, 2], [0, 2, 1]],
        [[0, 3, 3], [0, 4, 4], [0, 5, 5], [0, 7, 5]],
    )
    joints = np.vstack([trunk, leg, wing, neck, wing * side, leg * side]).astype(float)
    vertices, faces, weights = beads(joints, AVES_PARENTS, 0.4)
    spare = np.full(3932 - len(vertices), 16 * 6 + 2)
    vertices, weights = np.vstack([vertices, vertices[spare]]), np.vstack([weights, weights[spare]])
    vertices[[3928, 3492, 3842]] = [[0, 6.5, 5.2], [0, 6.2, 5], [0, 6.2, 5]]
    partners = np.linalg.norm(vertices[:150, None] * side - vertices[:150], axis=-1).argmin(axis=1)

    def points(*beads):
        return np.array([np.arange(3932) // 6 == bead for bead in beads]) / 6

    table = {
        "V": vertices,
        "F": faces,
        "J": joints,
        "weights": weights,
        "kintree_table": np.array([AVES_PARENTS, range(25)]),
        "Beta": np.linalg.qr(rng.standard_normal((3932 * 3, 3)))[0].T.reshape(3, -1, 3),
        "Beta_sigma": np.array([20.0, 10, 5]),
        "vert2kpt": points(15, 15, 15, 15, 14, 3, 13, 4, 16, 16, 8, 7, 24, 23, 1, 2, 12, 20),
        "vert2kpt_cub": points(3, 16, 0, 4, 15, 15, 15, 7, 11, 14, 15, 23, 19, 2, 13),
        "pose_mean": rng.normal(0, 0.02, 72),
        "pose_cov": covariance(rng, 72, 0.04),
        "bone_mean": np.where(np.arange(1, 25) == 14, 1.2, 1.0),
        "bone_cov": covariance(rng, 24, 0.1) * np.outer(*[np.isin(np.arange(1, 25), [2, 7, 14, 23])] * 2),
    }
    lists = {"V": vertices.tolist(), "lr": [[k, int(p)] for k, p in enumerate(partners) if k < p]}
    lists |= {"beak": list(range(96, 102)), "tail": list(range(12, 18)), "tail_index": [[12, 13, 14], [15, 16, 17]]}
    return table, lists | {"tail_closed": (vertices[12:18] * [0.3, 1, 1]).tolist()}


def write_aves(folder, table, lists=None, zipped=False):
    import torch

    (folder / "models").mkdir(parents=True, exist_ok=True)
    tensors = {key: torch.tensor(a, dtype=torch.float32 if a.dtype.kind == "f" else None) for key, a in table.items()}
    torch.save(tensors, folder / "models" / "aves.pt", _use_new_zipfile_serialization=zipped)
    if lists:
        (folder / "models" / "bird_template.json").write_text(json.dumps(lists))
    return folder


def write_aves_template(folder, table, lists):
    """bird_template.json and the priors beside it, without aves.pt."""
    import torch

    names = {"p_m": "pose_mean", "p_cov": "pose_cov", "b_m": "bone_mean", "b_cov": "bone_cov"}
    torch.save({key: torch.tensor(table[name]).float() for key, name in names.items()}, folder / "pose_bone_prior.pth")
    own = {key: table[key].tolist() for key in ("F", "J", "weights", "kintree_table", "vert2kpt")}
    (file := folder / "bird_template.json").write_text(json.dumps(lists | own))
    return file


def aves_forward(table, lists, betas, factors, pose, kappa=(1, 1), spread=1):
    """With the release's own betas, 24 bone factors, scales of beak and tail, and spread."""
    v, joints = table["V"].astype(float), table["J"].astype(float)
    v[lists["tail"]] += (1 - spread) * (np.array(lists["tail_closed"]) - np.array(lists["V"])[lists["tail"]])
    axis = (v[3850] + v[3853]) / 2 - v[3928]
    axis, origin = axis / np.linalg.norm(axis), np.array([v[3928, 0], (v[3492, 1] + v[3842, 1]) / 2, v[3928, 2]])
    for k in lists["beak"]:
        v[k] += (kappa[0] - 1) * ((v[k] - origin) @ axis) * axis
    for feather in lists["tail_index"]:
        v[feather, 1] = v[feather, 1].max() + kappa[1] * (v[feather, 1] - v[feather, 1].max())
    v += np.tensordot(betas * table["Beta_sigma"], table["Beta"], 1)
    bones = [joints[0], *(factors[:, None] * (joints[1:] - joints[AVES_PARENTS[1:]]))]
    return bent(v, table["weights"], AVES_PARENTS, pose, bones, joints)
