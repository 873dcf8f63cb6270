"""Birds' plumage."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generator.coats import BIRD, find_recipe, paint_coat, recipes_for
from generator.coats.canvas import Painter, Texels
from generator.coats.plumage import FAMILIES, dressed
from generator.coats.plumage.accounts import BARE, DETAILS, accounts, draw_palette, guide, read
from generator.coats.plumage.chart import MARKS
from generator.coats.plumage.shingles import PERIOD, shingles
from generator.coats.plumage.zones import ZONES, depths
from grevy.colour import LUMA, to_linear
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.model.storage import built_in_model
from grevy.model.subdivision import subdivided

quick = settings(derandomize=True, deadline=None, max_examples=10)
seeds = st.integers(0, 2**32)
PLAIN = "body=white bill=white legs=white"


@pytest.fixture
def bird() -> AnimalModel:
    return built_in_model("bird")


def wearing(model: AnimalModel, account: str, seed: int = 0) -> Painter:
    rng = np.random.default_rng(seed)
    return dressed(model, read(account, draw_palette(rng), rng), rng)


def colours_at(painter: Painter, corners: np.ndarray, weights: np.ndarray | float = 1 / 3) -> np.ndarray:
    """(N, 3) on the faces with these (N, 3) `corners`, or at (N,) vertices."""
    corners = np.ascontiguousarray(np.broadcast_to(corners.reshape(len(corners), -1), (len(corners), 3)), np.int32)
    weights = np.ascontiguousarray(np.broadcast_to(weights, corners.shape), np.float32)
    return painter(Texels(corners, weights, np.full(len(corners), 2e-4, np.float32), corners[:, 0], 1)).T


def is_dark(model: AnimalModel, painter: Painter) -> np.ndarray:
    """(V,)."""
    return colours_at(painter, np.arange(len(model.template))) @ LUMA < 0.15


def vertex(model: AnimalModel, landmark: str) -> int:
    return int(model.landmark_weights[model.landmark_names.index(landmark)].argmax())


def test_every_kind_has_its_own_recipe_and_only_birds_have_them(bird: AnimalModel) -> None:
    assert {kind.coat for kind in bird.species["bird"].kinds} == set(BIRD) - {"plumage"}
    assert set(guide()["families"]) == set(FAMILIES)
    assert list(recipes_for(bird))[: len(BIRD)] == list(BIRD) and find_recipe(bird, "") is BIRD["plumage"]
    with pytest.raises(GrevyError, match=r"'plumage_gull': it lacks .*bill_base"):
        find_recipe(built_in_model("zebra"), "plumage_gull")


def test_every_account_reads_whatever_is_chosen_and_every_zone_is_used() -> None:
    rng, used = np.random.default_rng(0), set()
    palette = draw_palette(rng)
    for family in FAMILIES:
        for name, account in accounts(family).items():
            # With all choices blended, and with all optional words or with none.
            for text in account.replace("?", ""), " ".join(word for word in account.split() if word[0] != "?"):
                layers = read(text.replace("|", "+"), palette, rng)
                used |= {layer.zone for layer in layers}
                assert all(set(layer.marks) <= set(MARKS) for layer in layers), name
                assert next(layer for layer in layers if layer.zone in ZONES).ground is not None, name
                assert {"bill", "legs"} <= {layer.zone for layer in layers}, name
    assert used == {*ZONES, *BARE} >= set(DETAILS)
    assert all(depth.max() > 0.5 for zone in ZONES for _, depth in depths(zone))


@pytest.mark.parametrize("recipe", BIRD)
def test_albedo_is_plausible_and_no_two_birds_match(bird: AnimalModel, recipe: str) -> None:
    coats = [paint_coat(bird, recipe, np.random.default_rng(seed), 96) for seed in (0, 1, 0)]
    first, other, again = (to_linear(coat[atlas(bird, 96).mask]) for coat in coats)
    assert np.array_equal(first, again) and np.abs(np.log(first + 0.01) - np.log(other + 0.01)).mean() > 0.1
    assert (first @ LUMA).min() > 0.002 and np.quantile(first @ LUMA, 0.99) < 0.9


@quick
@given(seeds)
def test_both_sides_match(seed: int) -> None:
    bird = built_in_model("bird")
    painter = BIRD["plumage"](bird, np.random.default_rng(seed))
    left, right = (colours_at(painter, faces) for faces in (bird.faces, bird.mirror[bird.faces]))
    assert np.isfinite(left).all() and np.quantile(np.abs(left - right), 0.995) < 0.005


MARKED = {
    "cap": ({"crown", "forehead"}, {"throat", "back", "breast"}),
    "hood": ({"crown", "nape", "throat"}, {"back", "belly"}),
    "bib": ({"throat"}, {"crown", "nape", "belly"}),
    "chest": ({"breast"}, {"crown", "back"}),
    "mantle": ({"back"}, {"crown", "breast", "belly"}),
    "belly": ({"belly"}, {"throat", "back"}),
    "wings": ({"left_wing", "right_wingtip"}, {"crown", "belly", "tail_tip"}),
    "tail": ({"tail", "tail_tip"}, {"back", "left_wingtip"}),
    "bill": ({"bill_tip"}, {"crown", "left_foot"}),
    "legs": ({"left_foot", "right_leg"}, {"belly", "bill_tip"}),
}
"""For a zone, the landmarks that lie in it, and some that do not."""


@pytest.mark.parametrize("zone", MARKED)
@pytest.mark.parametrize("inferred", [False, True])
def test_zones_lie_where_the_landmarks_say(bird: AnimalModel, zone: str, inferred: bool) -> None:
    model = dataclasses.replace(bird, attributes={}) if inferred else bird
    dark, (inside, outside) = is_dark(model, wearing(model, f"{PLAIN} {zone}=black")), MARKED[zone]
    assert {name for name in inside | outside if dark[vertex(model, name)]} == inside


@pytest.mark.parametrize("zone", ["primary", "secondary", "tertial"])
def test_a_group_of_quills_is_painted_alone(bird: AnimalModel, zone: str) -> None:
    dark = is_dark(bird, wearing(bird, f"{PLAIN} {zone.replace('ry', 'rie')}s=black"))
    upper_side = (bird.attributes["wing"] > 0.5) & (bird.attributes["underside"] < 0.5)
    assert np.array_equal(dark[upper_side], bird.attributes[zone][upper_side] > 0.5)


@quick
@given(seeds)
def test_an_eye_has_a_pupil_within_an_iris(seed: int) -> None:
    bird = built_in_model("bird")
    eye = bird.landmark_weights[bird.landmark_names.index("left_eye")] @ bird.template
    near = bird.faces[np.linalg.norm(bird.template[bird.faces] - eye, axis=2).min(axis=1) < 0.006].repeat(300, axis=0)
    weights = np.random.default_rng(0).dirichlet([1, 1, 1], len(near))
    far = np.linalg.norm(np.einsum("nk,nka->na", weights, bird.template[near]) - eye, axis=1)
    colours = colours_at(wearing(bird, f"{PLAIN} iris=red", seed), near, weights)
    red = colours[:, 0] > 3 * colours[:, 1]
    assert np.median(colours[far < 0.0007] @ LUMA) < 0.04 and np.median(colours[far > 0.005] @ LUMA) > 0.4
    assert red.sum() > 20 and far[red].min() > 0.0008 and far[red].max() < 0.004


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("group", ["belly", "covert", "rectrix"])
def test_each_mark_covers_a_part_of_the_feathers(bird: AnimalModel, mark: str, group: str) -> None:
    fields = bird.attributes
    skin = (np.abs(fields["along"] - 0.4) < 0.2) & (fields["wing"] + fields["bare_leg"] == 0)
    faces = bird.faces[(fields.get(group, skin) * (1 - fields["underside"]))[bird.faces].min(axis=1) > 0.5].repeat(
        20, 0
    )
    weights = np.random.default_rng(0).dirichlet([1, 1, 1], len(faces))
    colours = colours_at(wearing(bird, f"body=black/{mark}:red bill=black legs=black"), faces, weights)
    assert 0.04 < (colours[:, 0] > 0.15).mean() < 0.85


def test_plumage_keeps_its_place_on_other_proportions(bird: AnimalModel) -> None:
    wader = next(kind for kind in bird.species["bird"].kinds if kind.name == "wader")
    other = dataclasses.replace(bird, template=3 * bird.shaped(np.array(wader.betas_mean)).vertices)
    first, second = (
        is_dark(model, wearing(model, f"{PLAIN} cap=black bib=black flight=black")) for model in (bird, other)
    )
    assert 0.1 < first.mean() < 0.9 and (first != second).mean() < 0.02


def test_a_subdivided_bird_gets_the_same_coat(bird: AnimalModel) -> None:
    coarse, fine = (
        paint_coat(model, "plumage_finch", np.random.default_rng(3), 128) for model in (bird, subdivided(bird))
    )
    assert np.abs(coarse.astype(int) - fine)[atlas(bird, 128).mask].mean() < 0.2 * coarse.std()


@quick
@given(seeds, st.floats(0, 0.9))
def test_shingles_leave_no_gaps_and_the_foremost_lies_on_top(seed: int, disorder: float) -> None:
    rng = np.random.default_rng(seed)
    chances = rng.uniform(-1, 1, (PERIOD, PERIOD, 3)).astype(np.float32)
    x, y = rng.uniform(3, 9, (2, 500))
    found, (i, j) = shingles(x, y, chances, disorder), np.indices((14, 14)).reshape(2, -1)
    across = (y[:, None] - j - i % 2 / 2 - 0.3 * disorder * chances[i, j, 0]) / 0.66
    margin = i + 0.5 * disorder * chances[i, j, 1] - 0.85 * (1 - np.sqrt((1 - across**2).clip(0)))
    covers = (np.abs(across) < 1) & (x[:, None] <= margin)
    assert (found.row == np.where(covers, i, 99).min(axis=1)).mean() > 0.99 and (found.depth >= 0).mean() > 0.99


@quick
@given(seeds)
def test_senseless_landmarks_still_give_a_coat(seed: int) -> None:
    bird, rng = built_in_model("bird"), np.random.default_rng(seed)
    rows = bird.landmark_weights[rng.integers(seed % 3 * 12 + 1, size=len(bird.landmark_names))]
    model = dataclasses.replace(bird, attributes={}, landmark_weights=rows)
    assert np.isfinite(colours_at(BIRD["plumage"](model, rng), model.faces)).all()
