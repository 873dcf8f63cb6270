"""One sample as the page takes it: its parameters, its maps, and how well its labels fit its re-posed mesh."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from grevy.dataset.format import ANIMAL_FIELDS, IMAGE_FIELDS
from grevy.dataset.residuals import NEEDED, residuals
from grevy.dataset.shard import Shard
from grevy.errors import GrevyError
from grevy.frame import Frame
from grevy.metrics import Answer, aligned, pck_size
from grevy.scoring.samples import key_of
from grevy.viewer.source import Source

if TYPE_CHECKING:
    from grevy.viewer.results import Results

_IMAGE_VALUES = [name for name in IMAGE_FIELDS if not name.startswith("image")]
_ANIMAL_VALUES = [name for name, field in ANIMAL_FIELDS.items() if not field.packed]
_MAPS = [name for name, field in ANIMAL_FIELDS.items() if field.packed]

_PREDICTED = ("predicted_mask", "predicted_vertices", "predicted_faces", "aligned_vertices")

ARRAYS = (*_MAPS, "texture", "vertices", "seen_faces", "drawn", "depth", "parts", *_PREDICTED)


class SampleView:
    """Row `row` of `shard`. Whatever needs the mesh raises a `GrevyError` if the shard is alone."""

    def __init__(self, source: Source, shard: Shard, row: int, results: "Results | None" = None) -> None:
        self.source, self.shard, self.row, self.results = source, shard, row, results
        self.scene, self._animals = shard.scene(row), shard.animal_rows(row)

    def parameters(self) -> dict[str, Any]:
        """Every stored field but the image and the maps."""
        values = {name: np.asarray(self.shard.value(name, self.row)).tolist() for name in _IMAGE_VALUES}
        values["background"] = self.source.background(self.scene.background_id)
        values["animals"] = [
            {name: np.asarray(self.shard.value(name, own)).tolist() for name in _ANIMAL_VALUES}
            | {"tint": animal.tint.tolist()}
            for own, animal in zip(self._animals, self.scene.animals, strict=True)
        ]
        return values | {"prediction": self._prediction()}

    def _prediction(self) -> dict[str, Any] | None:
        if self.results is None or (key := key_of(self.shard, self.row)) not in self.results.scores:
            return None
        keypoints, entry = self._answer.keypoints, self.results.entries.get(key)
        size = pck_size(self.shard.value("box", self._animals[0]), self.results.pck_scale)
        return {"keypoints": None if keypoints is None else keypoints.tolist(), "size": size, "K": entry and entry.K}

    @cached_property
    def _answer(self) -> Answer:
        return self.results.answer(self.shard, self.row) if self.results else Answer()

    def _predicted(self, name: str) -> np.ndarray:
        if self.results is None or (key := key_of(self.shard, self.row)) not in self.results.entries:
            raise GrevyError("There is no usable prediction of this sample.")
        if name == "predicted_mask":
            return np.zeros(self.shard.size[::-1], bool) if self._answer.mask is None else self._answer.mask
        found = self.results.mesh(key)
        if name == "predicted_faces":
            return _seen_faces(Frame(found.model, replace(self.scene.camera, K=found.K), [found.vertices]))
        true = self.frame.vertices[self.frame.vertex_range(0)]
        return (aligned(found.vertices, true) if name == "aligned_vertices" else found.vertices).astype(np.float32)

    @cached_property
    def frame(self) -> Frame:
        """The meshes, posed from the stored pose, betas and translation."""
        model, camera = self.source.model(), self.scene.camera
        with np.errstate(all="ignore"):
            posed = [animal.posed(model, self.source.subject(animal.subject)).vertices for animal in self.scene.animals]
        if not (np.isfinite(posed).all() and np.isfinite(camera.K).all() and np.min(posed, axis=(0, 1))[2] > 0):
            raise GrevyError("The stored parameters give no mesh in front of the camera.")
        return Frame(model, camera, posed)

    @cached_property
    def drawn(self) -> np.ndarray:
        """(A, H, W) the whole silhouettes of those meshes."""
        return np.stack([self.frame.whole_silhouette(animal) for animal in range(self.frame.count)])

    def array(self, name: str) -> np.ndarray:
        """One of the `ARRAYS`. Depth and parts are (H, W), and predictions are of the subject; the others have a first
        axis over the animals."""
        if name in _PREDICTED:
            return self._predicted(name)
        if name in _MAPS:
            return np.stack([self.shard.value(name, own) for own in self._animals])
        if name == "texture":
            return np.stack([a.texture(self.source.subject(a.subject)) for a in self.scene.animals])
        frame = self.frame
        if name == "vertices":
            return frame.vertices.astype(np.float32).reshape(frame.count, -1, 3)
        if name == "seen_faces":
            return _seen_faces(frame)
        if name == "drawn":
            return self.drawn
        return (frame.depth() if name == "depth" else frame.parts()) * self.array("silhouette").any(axis=0)

    def residuals(self) -> list[list[dict[str, Any]]]:
        """For each animal, how far its stored labels lie from those of the re-posed mesh, with `verify`'s limits."""
        stored = ({name: self.shard.value(name, own) for name in NEEDED} for own in self._animals)
        return [[row._asdict() for row in residuals(self.frame, a, labels)] for a, labels in enumerate(stored)]


def _seen_faces(frame: Frame) -> np.ndarray:
    seen = np.zeros(len(frame.faces) + 1, bool)  # the last takes the background's -1
    seen[frame.samples.face] = True
    return seen[:-1].reshape(frame.count, -1)
