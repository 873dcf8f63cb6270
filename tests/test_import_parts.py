"""What all importers share: the mirror map, the unwrap and the check sheet."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from releases import beads
from scipy import ndimage, sparse

from grevy.geometry.mesh import directed_edges
from grevy.geometry.rasteriser import rasterise
from importing.mirror import REACH, asymmetry, mirror_map
from importing.panel import PAPER, Panel
from importing.sheet import sheet_path, write_check_sheet
from importing.unwrap import SMALLEST, overlap, regions, unwrap


def test_the_mirror_map_is_exact_and_survives_noise_and_a_one_sided_piece(model):
    assert np.array_equal(mirror_map(model.template, model.faces), model.mirror)
    rng, count = np.random.default_rng(0), len(model.template)
    rough = np.vstack([model.template + rng.normal(0, 3e-4, (count, 3)), rng.uniform(0.8, 0.9, (3, 3))])
    found = mirror_map(rough, np.vstack([model.faces, count + np.arange(3)]))
    assert (found[:count] == model.mirror).mean() > 0.99
    assert np.array_equal(found[count:], count + np.arange(3))


def test_vertices_that_coincide_are_paired_by_their_faces(model):
    soup = model.template[model.faces[np.abs(model.template[model.faces, 0].mean(axis=1)) < 0.2]].reshape(-1, 3)
    faces = np.arange(len(soup)).reshape(-1, 3)
    found = mirror_map(soup, faces)
    assert asymmetry(soup, found).max() < 1e-6 and not np.ptp(found[faces] // 3, axis=1).any()


@given(st.integers(0, 999), st.integers(3, 60), st.integers(1, 30))
def test_the_mirror_map_of_any_mesh_is_an_involution(seed, count, grid):
    rng = np.random.default_rng(seed)
    vertices = np.vstack([rng.integers(-grid, grid + 1, (count, 3)), [[40, 0, 0], [-40, 0, 0]]])
    found, own = mirror_map(vertices, rng.integers(count, size=(count, 3))), np.arange(count + 2)
    assert np.array_equal(found[found], own) and (asymmetry(vertices, found)[found != own] <= REACH).all()


def check_regions(uv, uv_faces, rectangles):
    inside = (uv[uv_faces][:, None] >= rectangles[:, None, :2]) & (uv[uv_faces][:, None] <= rectangles[:, None, 2:])
    assert inside.all(axis=(2, 3)).any(axis=1).all()
    assert np.isclose((rectangles[:, 2:] - rectangles[:, :2]).prod(axis=1).sum(), 1)


@pytest.mark.parametrize("scale", [1e-4, 1e3, pytest.param(None, marks=pytest.mark.full)])
def test_islands_keep_apart_at_any_scale(model, scale):
    vertices, faces = (
        beads(scale * model.joints, model.parents, 0.05 * scale)[:2] if scale else (model.template, model.faces)
    )
    faces = np.vstack([faces, [0, 0, 1]])
    uv, uv_faces, rectangles = unwrap(vertices, faces)
    assert np.array_equal(uv, unwrap(vertices, faces).uv) and overlap(uv, uv_faces) == 0
    check_regions(uv, uv_faces, rectangles)
    edges = directed_edges(uv_faces)
    graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(uv),) * 2)
    face = rasterise(np.column_stack([uv * SMALLEST - 0.5, np.ones(len(uv))]), uv_faces, (SMALLEST, SMALLEST)).face
    island = np.where(face >= 0, sparse.csgraph.connected_components(graph, directed=False)[1][uv_faces[face, 0]], -1)
    assert (ndimage.maximum_filter(island, 5) == island)[face >= 0].all() and (face >= 0).mean() > 0.2


def test_a_file_s_own_atlas_is_cut_into_regions_and_checked(model):
    check_regions(model.uv, model.uv_faces, rectangles := regions(model.uv, model.uv_faces))
    assert len(rectangles) > 2 and overlap(model.uv, model.uv_faces) == 0
    assert overlap(model.uv, np.vstack([model.uv_faces] * 2)) == 1


def test_a_panel_shows_the_left_side_with_the_head_to_the_left(model):
    panel = Panel((200, 200), "", model.template)
    panel.mesh(
        model, model.template, colours=np.where(model.template[model.faces[:, 0], 1:2] > 0, [255, 0, 0], [0, 0, 255])
    )
    places = dict(zip(model.landmark_names, panel.pixels(model.landmark_weights @ model.template), strict=True))
    assert places["noseTip"][0] < places["TailTip"][0] and places["withers"][1] < places["frontLeftFoot"][1]
    red, _, blue = panel.image[tuple(places["rightBarrel"][::-1].astype(int))]
    assert red > 100 and blue == 0 and tuple(panel.image[190, 100]) == PAPER


@pytest.mark.full
def test_a_sheet_is_the_same_each_time_and_may_replace_an_earlier_one(model, tmp_path):
    write_check_sheet(model, path := sheet_path(tmp_path / "equid.npz"))
    first = path.read_bytes()
    write_check_sheet(model, sheet_path(tmp_path / "equid.npz"))
    assert path.read_bytes() == first
