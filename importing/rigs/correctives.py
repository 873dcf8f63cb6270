"""Measuring our skinning against Blender's, and pose blend shapes for what skin weights alone cannot do."""

import numpy as np

from grevy.geometry.rotation import rotation_matrix
from grevy.model.animal import AnimalModel
from grevy.model.skinning import bulged, joint_transforms, skin
from importing.figure import Figure
from importing.rigs.links import Linkage

TOLERANCE = 0.005
"""The most that any vertex should be from Blender's, as a share of the length."""
MOST_NUMBERS = 2**26
"""In the pose blend shapes. A rig that would need more does without."""

_AIM, _BATCH = 0.004, 32
_RIDGES = (1e-2, 1e-3, 1e-4, 1e-5)


def skinning_errors(model: AnimalModel, linkage: Linkage, truth: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """(N, n) distances in lengths from the model's vertices `judged` to those of the (N, V, 3) `truth`."""
    errors, weights = np.empty((len(truth), len(judged)), np.float32), model.weights[judged]
    pose_dirs = None if model.pose_dirs is None else model.pose_dirs.take(judged, axis=1)
    for start in range(0, len(truth), _BATCH):  # one frame at a time would read all the blend shapes for each
        rows = slice(start, min(start + _BATCH, len(truth)))
        poses, rest = linkage.poses[rows], model.template[judged]
        if pose_dirs is not None:
            rest = bulged(rest, pose_dirs, rotation_matrix(poses).astype(np.float32))
        transforms = joint_transforms(np.broadcast_to(model.joints.astype(float), poses.shape), model.parents, poses)
        posed = skin(rest, weights, transforms.astype(np.float32)) + linkage.translations[rows, None]
        errors[rows] = np.linalg.norm(posed - truth[rows, judged], axis=-1) / model.length
    return errors


def fit_correctives(figure: Figure, linkage: Linkage, truth: np.ndarray, judged: np.ndarray) -> np.ndarray | None:
    """(9(J - 1), V, 3) blend shapes that bring the vertices `judged` close to the (N, V, 3) `truth`, if needed.

    A vertex answers only to the joints round it, and as weakly as will do, so that new poses do not tear it away.
    """
    count, joints = len(truth), len(linkage.names)
    if 27 * (joints - 1) * len(figure.vertices) > MOST_NUMBERS:
        return None
    poses, weights = linkage.poses[:count], figure.weights[:, linkage.serves] * ~linkage.is_link
    transforms = joint_transforms(np.broadcast_to(linkage.joints, poses.shape), linkage.parents, poses)
    transforms[..., 3] += linkage.translations[:count, None]
    features = (rotation_matrix(poses[:, 1:]) - np.eye(3)).reshape(count, 9 * (joints - 1))
    shapes, needed = np.zeros((features.shape[1], len(weights), 3), np.float32), False
    patterns, groups = np.unique(figure.weights[judged] > 0, axis=0, return_inverse=True)
    for k, bones in enumerate(patterns):
        own = judged[groups.ravel() == k]
        active = weights[own].any(axis=0)
        blends = np.einsum("vj,njab->nvab", weights[own][:, active], transforms[:, active], optimize=True)
        turns = blends[..., :3]
        gaps = truth[:, own] - np.einsum("nvab,vb->nva", turns, figure.vertices[own]) - blends[..., 3]
        worst = np.linalg.norm(gaps, axis=-1).max(initial=0) / figure.length
        needed |= worst > 0.95 * TOLERANCE
        if worst > _AIM / 2:
            columns = np.flatnonzero(np.repeat(_round_about(figure, bones)[linkage.serves[1:]], 9))
            shapes[columns[:, None], own] = _fit(features[:, columns], turns, gaps / figure.length) * figure.length
    return shapes if needed and shapes.any() else None


def _round_about(figure: Figure, bones: np.ndarray) -> np.ndarray:
    """(J,) the joints of the (J,) `bones`, those between them, and those at their far ends."""
    above = figure.below[:, bones]
    return bones | (above.any(axis=1) & ~above.all(axis=1)) | np.isin(figure.parents, np.flatnonzero(bones))


def _fit(features: np.ndarray, turns: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """(K, n, 3) from (N, K) `features` to offsets at rest, which (N, n, 3, 3) `turns` take to (N, n, 3) `gaps`."""
    flipped = turns.swapaxes(-1, -2)
    # Blended turns are singular where a joint folds right over.
    due = np.linalg.solve(flipped @ turns + 1e-3 * np.eye(3), flipped @ gaps[..., None]).reshape(len(gaps), -1)
    emphasis, best = np.ones(len(gaps)), (np.inf, np.zeros((features.shape[1], due.shape[1])))
    for ridge in np.repeat(_RIDGES, (3, 3, 4, 10)):
        stressed = features.T * (emphasis / emphasis.sum())
        shapes = np.linalg.solve(stressed @ features + ridge * np.eye(len(stressed)), stressed @ due)
        left = gaps - np.einsum("nvab,nvb->nva", turns, (features @ shapes).reshape(gaps.shape))
        errors = np.linalg.norm(left, axis=-1).max(axis=1)
        if errors.max() < 0.98 * best[0]:
            best = errors.max(), shapes
        if best[0] < _AIM:
            break
        emphasis *= (errors / _AIM).clip(1, 3)  # it is the worst frame that counts
    return best[1].reshape(len(best[1]), *gaps.shape[1:])
