"""A user's own keypoint convention, from a TOML table of names and landmarks."""

from pathlib import Path

import msgspec

from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention
from grevy.model.markers import spread_markers


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    keypoints: dict[str, str]
    skeleton: list[tuple[str, str]] = []


def load_keypoint_map(path: Path, model: AnimalModel) -> Convention:
    """Read one. Mirror partners follow from where the landmarks lie; a point whose partner is absent is its own."""
    try:
        table = msgspec.toml.decode(path.read_text("utf-8-sig"), type=_Table)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise GrevyError(
            f"Cannot read the keypoint map {path}: {getattr(error, 'strerror', error)}. It must be TOML in UTF-8: an "
            f'optional skeleton = [["nose", "eye"]], then [keypoints] with lines such as nose = "noseTip".'
        ) from error
    names, landmarks = tuple(table.keypoints), tuple(table.keypoints.values())
    if not names:
        raise GrevyError(f'{path} has no keypoints. Add lines such as nose = "noseTip" under [keypoints].')
    for name, landmark in table.keypoints.items():
        if landmark not in model.landmark_names:
            known = ", ".join(sorted(model.landmark_names, key=str.lower))
            raise GrevyError(f"{path} maps {name!r} to {landmark!r}, which is no landmark. Choose from: {known}.")
        if landmarks.count(landmark) > 1:
            raise GrevyError(f"{path} uses the landmark {landmark!r} twice. Give each keypoint its own.")
    for name in (name for link in table.skeleton for name in link if name not in names):
        raise GrevyError(f"{path} has {name!r} in its skeleton but not under [keypoints]. Add it, or mend the name.")
    skeleton = tuple((names.index(a), names.index(b)) for a, b in table.skeleton)
    rows = [model.landmark_names.index(mark) for mark in landmarks]
    partners = spread_markers(model, 0).mirror[rows].tolist()
    flip = tuple(rows.index(partner) if partner in rows else k for k, partner in enumerate(partners))
    return Convention(names, landmarks, skeleton, flip)
