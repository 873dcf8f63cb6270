"""Subject files: each individual's shape, and its part of the texture bank."""

from pathlib import Path

import cv2
import numpy as np

from grevy import files
from grevy.colour import to_linear, to_srgb
from grevy.dataset.format import FLOW_SIZE
from grevy.dataset.sealed import Publish, open_file, pack, reading, unpack, write_packed, writing
from grevy.model.subject import Subject


def small_textures(subject: Subject) -> np.ndarray:
    """Its textures at the size of uv-flow."""
    small = [cv2.resize(to_linear(t), (FLOW_SIZE, FLOW_SIZE), interpolation=cv2.INTER_AREA) for t in subject.textures]
    return to_srgb(np.stack(small))


def save_subject(path: Path, subject: Subject, publish: Publish = files.publish, /, **notes: str) -> None:
    """Write it with its textures at full size, and also at the size of uv-flow. `notes` become attributes."""
    with writing(path, publish) as file:
        file.attrs.update(notes | {"kind": subject.kind})
        for name, array in (("betas", subject.betas), ("offsets", subject.offsets)):
            file.create_dataset(name, data=array, dtype="f4", fletcher32=True)
        for name, bank in (("textures", subject.textures), ("small_textures", small_textures(subject))):
            write_packed(file, name, [pack(texture) for texture in bank], bank.shape[1:], "u1")


def load_subject(path: Path, small: bool = False) -> Subject:
    """Read one, with the textures at the size of uv-flow if `small`."""
    with reading(path), open_file(path) as file:
        bank = file["small_textures" if small else "textures"]
        textures = np.stack([unpack(bank, row) for row in range(len(bank))])
        return Subject(file.attrs["kind"], file["betas"][()], file["offsets"][()], textures)
