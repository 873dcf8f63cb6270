"""Wavefront OBJ: the posed animals in the world, y up, with a material file and their textures."""

from functools import lru_cache

import numpy as np

from grevy.export.glb import Y_UP
from grevy.export.plan import Format, Item, png
from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel


def _write(item: Item) -> None:
    model, camera = item.dataset.model, item.dataset.scene(item.row).camera
    text, materials = [f"mtllib {item.stem}.mtl\n"], []
    for a, animal in enumerate(item.animals("vertices", "full_texture")):
        vertices = (camera.to_world(animal["vertices"].astype(np.float64)) @ Y_UP.T).astype(np.float32)
        text += [f"o animal_{a}\n", _lines("v {:.6f} {:.6f} {:.6f}", vertices)]
        text += [_lines("vn {:.4f} {:.4f} {:.4f}", vertex_normals(vertices, model.faces)), _surface(model, a)]
        texture = f"{item.stem}_coat_{a}.png"
        materials.append(f"newmtl coat_{a}\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd {texture}\n")
        item.save(png(animal["full_texture"]), item.split, texture)
    item.save("".join(text).encode(), item.split, f"{item.stem}.obj")
    item.save("\n".join(materials).encode(), item.split, f"{item.stem}.mtl")
    item.copy_image(item.split)


@lru_cache(maxsize=16)
def _surface(model: AnimalModel, animal: int) -> str:
    """Texture coordinates, which OBJ counts from the bottom, and faces, whose numbers run on from object to object."""
    vertex, uv = model.faces + animal * len(model.template) + 1, model.uv_faces + animal * len(model.uv) + 1
    coordinates = _lines("vt {:.6f} {:.6f}", model.uv * (1, -1) + (0, 1))
    return f"{coordinates}usemtl coat_{animal}\n" + _lines("f" + " {}/{}/{}" * 3, np.dstack([vertex, uv, vertex]))


def _lines(pattern: str, rows: np.ndarray) -> str:
    return (f"{pattern}\n" * len(rows)).format(*rows.ravel().tolist())


OBJ = Format(_write, batch=8, has_keypoints=False)
