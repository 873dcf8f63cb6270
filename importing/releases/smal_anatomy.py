"""What a SMAL file does not say, found from its joints and its mesh: axes, names, parts and landmarks."""

import itertools
from dataclasses import replace

import numpy as np

from grevy.model.animal import AnimalModel
from grevy.model.keypoints import CONVENTIONS, own_convention
from importing.releases.body import members

JOINTS = (
    *("pelvis", "pelvis0", "spine", "spine0", "spine1", "spine2", "spine3"),
    *("LLeg1", "LLeg2", "LLeg3", "LFoot", "RLeg1", "RLeg2", "RLeg3", "RFoot", "Neck", "Head"),
    *("LLegBack1", "LLegBack2", "LLegBack3", "LFootBack", "RLegBack1", "RLegBack2", "RLegBack3", "RFootBack"),
    *("Tail1", "Tail2", "Tail3", "Tail4", "Tail5", "Tail6", "Tail7", "Mouth", "LEar", "REar"),
)
FEET = ("LFoot", "RFoot", "LFootBack", "RFootBack")

_CHAINS = (
    "chin noseTip poll neckMiddle neckBase backCentre tailStart tailMiddle TailTip",
    "poll {side}EarBase {side}Ear",
    "neckBase {side}Shoulder front{Side}Knee front{Side}Ankle front{Side}Foot",
    "tailStart {side}Hip back{Side}Knee back{Side}Ankle back{Side}Foot",
)
_TIP = 0.01
"""A tip is the mean of the vertices within this share of the animal's length of the farthest."""


def axes(joints: np.ndarray) -> np.ndarray:
    """(3, 3) forward, left and up, each along one of the axes of the file that has these `joints`."""
    front, back = (joints[[JOINTS.index(name) for name in pair]].mean(axis=0) for pair in (FEET[:2], FEET[2:]))
    ways = front - back, joints[:7].mean(axis=0) - (front + back) / 2
    forward, up = (np.sign(way) * (np.arange(3) == np.abs(way).argmax()) for way in ways)
    if not (left := np.cross(up, forward)).any():
        raise ValueError("its joints are not those of an animal on four legs")
    return np.array([forward, left, up])


def joint_names(joints: np.ndarray) -> tuple[str, ...]:
    """Of the 33 or 35 `joints`, in Grevy's frame. L is always the animal's own left."""
    names = JOINTS[: len(joints)]
    if joints[JOINTS.index("LFoot"), 1] > joints[JOINTS.index("RFoot"), 1]:
        return names
    return tuple({"L": "R", "R": "L"}.get(name[0], name[0]) + name[1:] for name in names)


def part_of(joint: str) -> str:
    """The part that a joint's skin belongs to, named as the built-in equid's are."""
    if side := {"L": "left", "R": "right"}.get(joint[0]):
        end, level = "back" if "Back" in joint else "front", "upper" if joint[-1] in "12" else "lower"
        return f"{side}_ear" if joint[1:] == "Ear" else f"{end}_{side}_{level}_leg"
    return {"Neck": "neck", "Head": "head", "Mout": "head", "Tail": "tail"}.get(joint[:4], "torso")


def with_landmarks(model: AnimalModel, smalst: np.ndarray | None) -> AnimalModel:
    """With landmarks at its joints and tips. The (28, V) weights of SMALST's keypoints, if given, come first."""
    marks = _from_joints(model)
    if smalst is not None:
        marks |= dict(zip(CONVENTIONS["smalst"].landmarks, smalst, strict=True))
    chains = [chain.format(side=side, Side=side.title()).split() for side in ("left", "right") for chain in _CHAINS]
    names = list(dict.fromkeys(name for chain in chains for name in chain if name in marks))
    lines = [pair for chain in chains for pair in itertools.pairwise(names.index(n) for n in chain if n in names)]
    own = own_convention(names, np.array([marks[name] for name in names]) @ model.template, dict.fromkeys(lines))
    return replace(
        model,
        landmark_names=tuple(marks),
        landmark_weights=np.array(list(marks.values()), np.float32),
        conventions={"smal": own},
        keypoints="smal" if smalst is None else "smalst",
    )


def _from_joints(model: AnimalModel) -> dict[str, np.ndarray]:
    at, place = (dict(zip(model.joint_names, rows, strict=True)) for rows in (model.joint_regressor, model.joints))

    def owned(*joints: str) -> np.ndarray:
        return members(model.weights, [model.joint_names.index(joint) for joint in joints])

    def mean(vertices: np.ndarray) -> np.ndarray:
        return np.bincount(vertices, minlength=len(model.template)) / len(vertices)

    def tip(joint: str, start: str | None = None) -> np.ndarray:
        """The farthest from the joint `start`, or else the foremost."""
        points = model.template[vertices := owned(joint)]
        reach = np.linalg.norm(points - place[start], axis=1) if start else points[:, 0]
        return mean(vertices[reach >= reach.max() - _TIP * model.length])

    marks = {"noseTip": tip("Head"), "chin": tip("Mouth", "Head"), "poll": at["Head"]}
    marks |= {"neckMiddle": (at["Neck"] + at["Head"]) / 2, "neckBase": at["Neck"], "backCentre": at["spine0"]}
    marks |= {"tailStart": at["Tail1"], "tailMiddle": at["Tail4"], "TailTip": tip("Tail7", "Tail6")}
    for side in ("left", "right"):
        letter = side[0].upper()
        marks |= {f"{side}Shoulder": at[f"{letter}Leg1"], f"{side}Hip": at[f"{letter}LegBack1"]}
        for end, back in ((f"front{side.title()}", ""), (f"back{side.title()}", "Back")):
            marks |= {f"{end}Knee": at[f"{letter}Leg{back}2"], f"{end}Ankle": at[f"{letter}Leg{back}3"]}
            marks[f"{end}Foot"] = mean(owned(f"{letter}Foot{back}"))
        if (ear := f"{letter}Ear") in at:
            marks |= {f"{side}EarBase": at[ear], f"{side}Ear": tip(ear, ear)}
    return marks
