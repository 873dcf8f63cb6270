"""Reads the field guide, and draws from it one bird's plumage: which colours and marks go on which zones."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import numpy as np

from generator.coats.canvas import mix, rgb
from grevy.colour import LUMA, colour_matrix, to_linear

T = TypeVar("T")

BARE = ("bill", "lower", "bill_tip", "bill_band", "gonys", "cere", "legs", "iris", "ring")
"""What an account may colour besides the zones."""
DETAILS = (
    *("crown", "crown_stripe", "forehead", "brow", "eyestripe", "mask", "ear", "malar", "throat", "collar"),
    *("band", "rump", "vent", "flank", "shoulder", "bar", "patch", "tail_tip", "tail_band", "tail_sides"),
)
"""What one bird may borrow from another."""
RECOLOURED, BORROWING, DRAB = 0.3, 0.35, 0.12
"""The shares of birds that swap colours, that borrow details, and that are as drab as a hen or a juvenile."""

_WORD = re.compile(r"(\??)(\w+)([=~])(.+)")


@dataclass(frozen=True)
class Layer:
    """Paint on one zone. Colours are linear and (3, 1)."""

    zone: str
    soft: bool
    """Whether it fades out, in place of ending at an edge."""
    ground: np.ndarray | None
    """None to put marks on what is there."""
    marks: dict[str, np.ndarray]


@cache
def guide() -> dict[str, Any]:
    """The tables `colours`, `habits` and `families`."""
    return tomllib.loads(files(__package__).joinpath("guide.toml").read_text("utf-8"))


def accounts(family: str) -> dict[str, str]:
    """The `family`'s accounts by name, each complete with what all of them share."""
    table = guide()["families"][family]
    return {name: f"{table['all']} {text}" for name, text in table.items() if name != "all"}


def draw_layers(family: str, rng: np.random.Generator) -> list[Layer]:
    """One of the `family`'s accounts, varied for an individual. Its bare parts keep their usual colours."""
    own, other = (_any(list(accounts(name).values()), rng) for name in (family, _any([family, "songbird"], rng)))
    palette = draw_palette(rng, rng.random() < RECOLOURED, rng.uniform(0.4, 0.85) * (rng.random() < DRAB))
    borrowed = [layer for layer in read(other, palette, rng) if layer.zone in DETAILS and rng.random() < 0.6]
    feathered = [layer for layer in read(own, palette, rng) if layer.zone not in BARE]
    bare = [layer for layer in read(own, draw_palette(rng), rng) if layer.zone in BARE]
    return feathered + bare + borrowed[: 3 * (rng.random() < BORROWING)]


def draw_palette(rng: np.random.Generator, recoloured: bool = False, drab: float = 0) -> dict[str, np.ndarray]:
    """This bird's shade of each named colour. `drab` takes the bright ones and black that far towards brown."""
    palette = {}
    earth = mix(rgb(1.25, 0.97, 0.62), rgb(1.05, 1.03, 0.5), rng.random())
    for group, table in guide()["colours"].items():
        for name, code in table.items():
            if recoloured and group != "neutral" and rng.random() < 0.7:
                code = _any(list(table.values()), rng)
            colour = to_linear(np.frombuffer(bytes.fromhex(code), np.uint8))[:, None]
            light, (brightness, hue, saturation) = float(LUMA @ colour[:, 0]), rng.standard_normal(3).clip(-2, 2)
            change = colour_matrix(np.exp(0.2 * (1 - light) * brightness), 0.035 * hue, 0.99 + 0.05 * saturation)
            faded = drab * (1 if group == "bright" or light < 0.03 else 0.3)
            palette[name] = mix(change @ colour, earth * (0.05 + 0.8 * light), faded).clip(0.008, 0.8)
    return palette


def read(account: str, palette: dict[str, np.ndarray], rng: np.random.Generator) -> list[Layer]:
    """The layers of an `account`, lowest first, with its choices made."""
    known, layers = dict(palette), []

    def colour(choices: str) -> np.ndarray:
        # Pigments mix by absorbing, so the mean is geometric.
        return np.exp(np.mean([np.log(known[name]) for name in _any(choices.split("|"), rng).split("+")], axis=0))

    for optional, zone, border, paint in _words(account):
        if optional and rng.random() < 0.5:
            continue
        ground, *marks = paint.split("/")
        inks = {mark: colour(ink) for mark, ink in (text.split(":") for text in marks)}
        layers.append(Layer(zone, border == "~", colour(ground) if ground else None, inks))
        if layers[-1].ground is not None:
            known[zone] = layers[-1].ground
    return layers


def _words(account: str, optional: bool = False) -> Iterator[tuple[bool, str, str, str]]:
    """Each word's parts, with the habits spelt out."""
    for word in account.split():
        if found := _WORD.fullmatch(word):
            yield optional or bool(found[1]), found[2], found[3], found[4]
        else:
            yield from _words(guide()["habits"][word.lstrip("?")], word.startswith("?"))


def _any(choices: Sequence[T], rng: np.random.Generator) -> T:
    return choices[rng.integers(len(choices))]
