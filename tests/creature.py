"""A model that is as unlike the equid as can be: 0.2 m long, on two legs, of a few hundred vertices in open pieces
that pass through each other, with pose blend shapes, its own keypoints and names that must stay text."""

from dataclasses import replace

import numpy as np

from grevy.model.animal import AnimalModel, Kind, Species
from grevy.model.joints import following_joints
from grevy.model.keypoints import own_convention
from grevy.model.own_priors import prior_from_clips, prior_from_skeleton, with_prior

SPECIES = '../wee "b<i>rd": é'
JOINTS = {
    "root": (-1, (0, 0, 9)),
    "neck": (0, (3, 0, 10)),
    "head": (1, (5, 0, 13)),
    "tail" + ", which has a name that is longer than any that Blender can keep": (0, (-4, 0, 9)),
    "hip.L": (0, (0, 1.4, 7)),
    "knee.L": (4, (-1, 1.4, 3.5)),
    "hip.R": (0, (0, -1.4, 7)),
    "knee.R": (6, (-1, -1.4, 3.5)),
    "wing.L": (0, (2, 2, 10.5)),
    "wing.R": (0, (2, -2, 10.5)),
}
"""Parents, and places in centimetres."""
SIDES = 8


def _tube(*rings):
    """Each ring is x, y, z, its radius and its joint. The ends stay open."""
    rings, turn = np.array(rings, float), np.arange(SIDES) * 2 * np.pi / SIDES
    way = np.gradient(rings[:, :3], axis=0)
    up = np.cross(way, [0, 1, 0]) / np.linalg.norm(way, axis=1, keepdims=True)
    round_ = np.cos(turn)[:, None] * up[:, None] - np.sin(turn)[:, None] * [0, 1, 0]
    return rings[:, None, :3] + rings[:, 3, None, None] * round_, rings[:, 4].astype(int), True


def _pieces():
    body = [(-4.6, 0.05), (-4, 1.2), (-2.5, 2.2), (-1, 2.7), (1, 2.8), (3, 2.1), (4, 0.05)]
    head = [(3, 10, 1.5, 0), (4, 11.5, 1.2, 1), (5, 13, 1.5, 2), (6.3, 13.5, 1.3, 2), (7.3, 13.4, 0.5, 2)]
    pieces = {
        "body": _tube(*((x, 0, 9, r, 0) for x, r in body)),
        "head": _tube(*((x, 0, z, r, j) for x, z, r, j in (*head, (9.5, 13, 0.02, 2)))),
        "tail": _tube((-3.5, 0, 9, 0.8, 0), (-6, 0, 9.2, 0.7, 3), (-9, 0, 9.6, 0.9, 3), (-10.5, 0, 9.8, 0.02, 3)),
    }
    for side, y, hip, wing in (("port", 1, 4, 8), ("starboard", -1, 6, 9)):
        leg = [(0, 8, 1, hip), (-0.5, 5.2, 0.6, hip), (-1, 3.5, 0.35, hip + 1), (0, 0.6, 0.3, hip + 1)]
        pieces[f"{side} leg"] = _tube(*((x, 1.4 * y, z, r, j) for x, z, r, j in (*leg, (0, 0, 1, hip + 1))))
        plate = np.array([[(2 - 2 * a, y * (2 + b + 0.3 * a), 10.5 - b) for b in range(3)] for a in range(4)], float)
        pieces[f"{side} wing"] = plate, np.full(4, wing), False
    return pieces


def creature(legs=True, lopsided=False, scale=1.0):
    """Without `legs`, it has no soles, no texture and no animations. If `lopsided`, its tail hangs to one side."""
    pieces = {name: piece for name, piece in _pieces().items() if legs or "leg" not in name}
    vertices, owners, faces, uv, uv_faces, parts, rows = [], [], [], [], [], [], {}
    for part, (name, (grid, joints, wraps)) in enumerate(pieces.items()):
        count, width = grid.shape[:2]
        rows[name] = len(vertices) + np.arange(count * width).reshape(count, width)
        index = np.column_stack([rows[name], rows[name][:, :1]]) if wraps else rows[name]
        flat = len(uv) + np.arange(index.size).reshape(index.shape)
        for target, table in ((faces, index), (uv_faces, flat)):
            a, b, c, d = table[:-1, :-1], table[:-1, 1:], table[1:, 1:], table[1:, :-1]
            target += [*np.stack([a, b, c], -1).reshape(-1, 3), *np.stack([a, c, d], -1).reshape(-1, 3)]
        across, down = np.meshgrid(np.linspace(0.05, 0.95, index.shape[1]), np.linspace(0.05, 0.95, count))
        uv += list(np.stack([across + part % 3, down + part // 3], -1).reshape(-1, 2) / 3)
        vertices += list(grid.reshape(-1, 3))
        owners += list(joints.repeat(width))
        parts += [part] * (len(faces) - len(parts))
    template, joints = np.array(vertices), np.array([place for _, place in JOINTS.values()], float)
    template[rows["tail"], 1] += lopsided * np.arange(4)[:, None]
    floor = [0, 0, template[:, 2].min()]
    template, joints = (template - floor) * 0.01 * scale, (joints - floor) * 0.01 * scale
    weights = np.eye(len(JOINTS))[owners]
    marks = {"<b>beak</b>": rows["head"][-1], "nape": rows["head"][1], "=tail: 'tip'": rows["tail"][-1]}
    marks |= {"middle": rows["body"][3], "left eye": rows["head"][3, 6:7], "right eye": rows["head"][3, 2:3]}
    marks |= {name: own[-1] for name, own in rows.items() if " " in name}
    landmarks = np.array([np.isin(range(len(template)), own) / len(own) for own in marks.values()])
    longer = np.zeros_like(joints)
    longer[2] = 0.1 * (joints[2] - joints[1])
    # The body swells as the neck nods.
    pose_dirs = np.zeros((9 * (len(JOINTS) - 1), *template.shape))
    pose_dirs[2, rows["body"]] = 0.6 * (template[rows["body"]] - joints[0]) * [0, 1, 1]
    texture = np.full((96, 96, 3), (150, 90, 40), np.uint8)
    texture[:32, 10:22] = texture[:12, 32:64] = 240
    keypoints = own_convention(list(marks), landmarks @ template, [(1, 0), *((3, k) for k in (1, 2, 6, 7))])
    model = AnimalModel(
        name="creature",
        template=np.float32(template),
        faces=np.int32(faces),
        mirror=np.int32(np.linalg.norm(template[:, None] * [1, -1, 1] - template, axis=-1).argmin(axis=1)),
        uv=np.float32(uv),
        uv_faces=np.int32(uv_faces),
        uv_regions=np.float32([[0, 0, 1, 1]]),
        joint_names=tuple(JOINTS),
        parents=tuple(parent for parent, _ in JOINTS.values()),
        joints=np.float32(joints),
        joint_regressor=np.zeros(weights.T.shape, np.float32),
        weights=np.float32(weights),
        shape_names=("size", "girth", "neck"),
        shape_dirs=np.float32([0.08 * template, 0.1 * template * [0, 1, 0], weights @ longer]),
        landmark_names=tuple(marks),
        landmark_weights=np.float32(landmarks),
        keypoints="mine",
        part_names=tuple(pieces),
        face_parts=np.int32(parts),
        contacts=np.int32([own[-1] for name, own in rows.items() if "leg" in name]).reshape(-1, SIDES),
        pose_prior="",
        species={SPECIES: Species("bird", (Kind("adult", 1.0, (0.0,) * 3, (1.0,) * 3, ""),))},
        pck_scale=1.0,
        texture=texture if legs else None,
        pose_dirs=np.float32(pose_dirs),
        conventions={"mine": keypoints},
    )
    model = following_joints(model, np.array([0.08 * joints, 0.1 * joints * [0, 1, 0], longer]))
    if not legs:
        return with_prior(replace(model, pose_dirs=None), prior_from_skeleton(model))
    heights = {"hop": 0.2 * model.length * np.sin(np.linspace(0, 2 * np.pi, 16)).clip(0)}
    return with_prior(model, prior_from_clips(model, clips(), heights))


def clips():
    """It struts while it turns, and hops while it flaps."""
    beat = np.sin(np.linspace(0, 2 * np.pi, 16))
    strut, hop = np.zeros((2, 16, len(JOINTS), 3))
    strut[:, 0, 2], strut[:, 1, 1], strut[:, 4, 1], strut[:, 6, 1] = 2 + beat, 0.4 * beat, 0.5 * beat, -0.5 * beat
    strut[:, 5, 1], strut[:, 7, 1] = np.roll(beat, 4).clip(0), np.roll(-beat, 4).clip(0)
    hop[:, 8, 0], hop[:, 9, 0], hop[:, [5, 7], 1] = beat.clip(0), -beat.clip(0), -0.6 * beat.clip(0)[:, None]
    return {"strut": strut, "hop": hop}
