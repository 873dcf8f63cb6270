"""Keypoint conventions: tables from a dataset's names to a model's landmarks. Left is the animal's left."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from grevy.errors import GrevyError
from grevy.model.symmetry import pair_off

if TYPE_CHECKING:
    from grevy.model.animal import AnimalModel


@dataclass(frozen=True)
class Convention:
    """K named points, in the order in which a dataset lists them."""

    names: tuple[str, ...]
    landmarks: tuple[str, ...]
    """The model's landmark for each name."""
    skeleton: tuple[tuple[int, int], ...]
    """Pairs of points, counted from 0, to draw lines between."""
    flip: tuple[int, ...]
    """Each point's partner in a mirrored image."""


def _other_side(landmark: str) -> str:
    for one, other in (("left", "right"), ("right", "left"), ("Left", "Right"), ("Right", "Left")):
        if one in landmark:
            return landmark.replace(one, other)
    return landmark


def _convention(table: str, *limbs: str) -> Convention:
    """From a `table` of words and the left side's chains of landmarks.

    A word is `name=landmark`, or one name for both. A + in a name stands for a space.
    """
    names = tuple(entry.split("=")[0].replace("+", " ") for entry in table.split())
    landmarks = tuple(entry.split("=")[-1] for entry in table.split())
    flip = tuple(
        landmarks.index(_other_side(mark)) if _other_side(mark) != mark else k for k, mark in enumerate(landmarks)
    )
    chains = [[landmarks.index(mark) for mark in limb.split()] for limb in limbs]
    left = [(chain[k], chain[k + 1]) for chain in chains for k in range(len(chain) - 1)]
    return Convention(names, landmarks, tuple(dict.fromkeys(left + [(flip[a], flip[b]) for a, b in left])), flip)


CONVENTIONS: dict[str, Convention] = {
    "smalst": _convention(
        """leftEye rightEye chin frontLeftFoot frontRightFoot backLeftFoot backRightFoot tailStart
        frontLeftKnee frontRightKnee backLeftKnee backRightKnee leftShoulder rightShoulder
        frontLeftAnkle frontRightAnkle backLeftAnkle backRightAnkle neck TailTip leftEar rightEar
        nostrilLeft nostrilRight mouthLeft mouthRight cheekLeft cheekRight""",
        "leftEar leftEye nostrilLeft mouthLeft chin",
        "leftEye cheekLeft neck tailStart TailTip",
        "neck leftShoulder frontLeftKnee frontLeftAnkle frontLeftFoot",
        "tailStart backLeftKnee backLeftAnkle backLeftFoot",
    ),
    "ap10k": _convention(
        """L_Eye=leftEye R_Eye=rightEye Nose=noseTip Neck=neckMiddle Root+of+tail=tailStart
        L_Shoulder=frontLeftKnee L_Elbow=frontLeftAnkle L_F_Paw=frontLeftFoot
        R_Shoulder=frontRightKnee R_Elbow=frontRightAnkle R_F_Paw=frontRightFoot
        L_Hip=backLeftKnee L_Knee=backLeftAnkle L_B_Paw=backLeftFoot
        R_Hip=backRightKnee R_Knee=backRightAnkle R_B_Paw=backRightFoot""",
        "leftEye noseTip neckMiddle tailStart backLeftKnee backLeftAnkle backLeftFoot",
        "neckMiddle frontLeftKnee frontLeftAnkle frontLeftFoot",
    ),
    "animal-pose": _convention(
        """left_eye=leftEye right_eye=rightEye nose=noseTip left_ear=leftEarBase right_ear=rightEarBase
        left_front_elbow=frontLeftKnee right_front_elbow=frontRightKnee
        left_back_elbow=backLeftKnee right_back_elbow=backRightKnee
        left_front_knee=frontLeftAnkle right_front_knee=frontRightAnkle
        left_back_knee=backLeftAnkle right_back_knee=backRightAnkle
        left_front_paw=frontLeftFoot right_front_paw=frontRightFoot
        left_back_paw=backLeftFoot right_back_paw=backRightFoot
        throat withers tailbase=tailStart""",
        "leftEarBase leftEye noseTip throat withers tailStart backLeftKnee backLeftAnkle backLeftFoot",
        "withers frontLeftKnee frontLeftAnkle frontLeftFoot",
    ),
    "awa-pose": _convention(
        """back_base=backBase back_end=backEnd
        back_left_knee=backLeftAnkle back_left_paw=backLeftCoronet back_left_thai=leftThigh back_middle=backMiddle
        back_right_knee=backRightAnkle back_right_paw=backRightCoronet back_right_thai=rightThigh
        belly_bottom=bellyBottom body_middle_left=leftBarrel body_middle_right=rightBarrel
        front_left_knee=frontLeftAnkle front_left_paw=frontLeftCoronet front_left_thai=frontLeftKnee
        front_right_knee=frontRightAnkle front_right_paw=frontRightCoronet front_right_thai=frontRightKnee
        left_earbase=leftEarBase left_earend=leftEar left_eye=leftEye lower_jaw=lowerLip
        mouth_end_left=mouthLeft mouth_end_right=mouthRight neck_base=nape neck_end=neckEnd nose=noseTip
        right_earbase=rightEarBase right_earend=rightEar right_eye=rightEye tail_base=tailStart tail_end=TailTip
        throat_base=throat throat_end=breast upper_jaw=upperLip""",
        "leftEar leftEarBase leftEye noseTip upperLip mouthLeft lowerLip throat breast",
        "leftEarBase nape neckEnd backBase backMiddle backEnd tailStart TailTip",
        "backMiddle leftBarrel bellyBottom",
        "backBase frontLeftKnee frontLeftAnkle frontLeftCoronet",
        "backEnd leftThigh backLeftAnkle backLeftCoronet",
    ),
}

BIRD_CONVENTIONS: dict[str, Convention] = {
    "aves": _convention(
        """left_eye right_eye forehead crown nape back throat breast bill_base bill_tip left_foot left_shin right_foot
        right_shin tail_base tail_tip left_wingtip right_wingtip""",
        "bill_tip bill_base forehead crown nape back tail_base tail_tip",
        "bill_base throat breast left_shin left_foot",
        "forehead left_eye",
        "back left_wingtip",
    ),
    "cub": _convention(
        """back beak belly breast crown forehead left_eye left_leg left_wing nape right_eye right_leg right_wing tail
        throat""",
        "beak forehead crown nape back tail",
        "beak throat breast belly left_leg",
        "forehead left_eye",
        "back left_wing",
    ),
}
"""Those that bird models hold as their own."""


def own_convention(
    names: Sequence[str], places: np.ndarray, skeleton: Iterable[Sequence[int]], flip: Sequence[int] | None = None
) -> Convention:
    """The landmarks called `names` as keypoints. Without `flip`, their (K, 3) `places` at rest pair them off."""
    partners = pair_off(np.asarray(places)) if flip is None else flip
    return Convention(
        tuple(names), tuple(names), tuple((int(a), int(b)) for a, b in skeleton), tuple(map(int, partners))
    )


def conventions_of(model: "AnimalModel") -> dict[str, Convention]:
    """Those that `model` has the landmarks for, its own first."""
    marks = set(model.landmark_names)
    tables = {name: one for name, one in CONVENTIONS.items() if marks.issuperset(one.landmarks)}
    return model.conventions | tables | model.conventions


def find_convention(convention: str | Convention, model: "AnimalModel | None" = None) -> Convention:
    """The convention of that name, among the `model`'s own and the tables, or itself."""
    if isinstance(convention, Convention):
        return convention
    known = CONVENTIONS if model is None else CONVENTIONS | model.conventions
    if convention not in known:
        choices = ", ".join(known if model is None else conventions_of(model))
        raise GrevyError(f"There is no keypoint convention {convention!r}. Choose from: {choices}.")
    return known[convention]


def keypoint_weights(model: "AnimalModel", convention: str | Convention) -> np.ndarray:
    """(K, V) matrix that takes the model's vertices to the convention's points."""
    landmarks = find_convention(convention, model).landmarks
    if missing := [name for name in landmarks if name not in model.landmark_names]:
        raise GrevyError(
            f"The model {model.name} lacks landmarks that these keypoints need: {', '.join(missing)}. "
            f"It has those of: {', '.join(conventions_of(model))}."
        )
    return model.landmark_weights[[model.landmark_names.index(name) for name in landmarks]]


def keypoint_sides(model: "AnimalModel", convention: Convention) -> np.ndarray:
    """(K,) 1 for a point that lies to the left of its partner, -1 for one to the right, and 0 for its own partner."""
    across = keypoint_weights(model, convention) @ model.template[:, 1]
    return np.sign(across - across[list(convention.flip)]).astype(int)
