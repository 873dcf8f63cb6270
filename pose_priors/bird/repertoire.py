"""What birds do. Each posture is written for one side, with the head turned to the left, and mirrored for the other."""

from typing import Any, NamedTuple

from pose_priors.bird.acting import Posture
from pose_priors.prior import Footing


class Act(NamedTuple):
    """One component of the prior."""

    posture: Posture
    footing: Footing
    duration: float = 1.0


_BOTH, _RIGHT, _NEITHER = (True, True), (False, True), (False, False)
_BRANCH, _POST, _TRUNK = (Footing(_BOTH, place=place) for place in ("branch", "post", "trunk"))
_WATER, _AIR = Footing(_NEITHER, ("torso",), place="water"), Footing(_NEITHER, place="air")
_STANDING, _ONE_LEG = Footing(_BOTH), Footing(_RIGHT)

_TURNS = (((-8, 28), 4.0), ((22, 72), 3.2), ((66, 116), 1.6), ((110, 160), 0.6))
"""From looking ahead to looking back, and how long each lasts."""
_CARRIAGES: tuple[tuple[dict[str, Any], float], ...] = (
    ({"pitch": (-4, 24), "height": (0.52, 0.82), "tail": (-16, 18)}, 2.0),
    ({"pitch": (22, 46), "height": (0.52, 0.8), "tail": (-20, 16)}, 3.5),
    ({"pitch": (44, 72), "height": (0.54, 0.8), "ahead": (0, 0.15), "tail": (-22, 12)}, 2.5),
)
"""Horizontal, slanting and bolt upright."""
_GRIPPING = Posture(grip=(22, 50), stagger=(-0.15, 0.15), slope=(-0.085, 0.085), splay=(-3, 11))
_TUCKED = Posture(height=(0.33, 0.42), ahead=(-0.4, -0.15), stagger=0, sole=(70, 120), grip=(40, 60), splay=(-3, 2))
_TRAILING = _TUCKED._replace(height=(0.34, 0.48), ahead=(-0.9, -0.78), sole=(125, 150), grip=(5, 20))

_WINGBEAT: tuple[dict[str, Any], ...] = (
    {"flap": (45, 72), "spread": (0.85, 1), "sweep": (-8, 8), "twist": (-4, 8), "flex": (-10, 8)},
    {"flap": (15, 46), "spread": (0.9, 1), "sweep": (-4, 14), "twist": (-12, 2), "flex": (-14, 4)},
    {"flap": (-16, 16), "spread": (0.9, 1), "sweep": (0, 18), "twist": (-16, -2), "flex": (-8, 12)},
    {"flap": (-50, -15), "spread": (0.8, 1), "sweep": (4, 24), "twist": (-14, 0), "flex": (5, 28)},
    {"flap": (-15, 20), "spread": (0.5, 0.75), "sweep": (-10, 10), "twist": (2, 16), "flex": (25, 50)},
    {"flap": (20, 55), "spread": (0.55, 0.8), "sweep": (-14, 4), "twist": (4, 18), "flex": (15, 45)},
)
"""From the top, down with the wings wide open, and up again with the hands drawn in."""


def repertoire() -> dict[str, list[Act]]:
    """Every activity's acts."""
    return _perched() | _afoot() | _flying() | {"cling": _clinging(), "swim": _swimming()}


def _looking(posture: Posture, footing: Footing, duration: float = 1.0, turns: int = 4) -> list[Act]:
    return [Act(posture._replace(turn=turn), footing, duration * share) for turn, share in _TURNS[:turns]]


def _perched() -> dict[str, list[Act]]:
    perch = [act for how, share in _CARRIAGES for act in _looking(_GRIPPING._replace(**how), _BRANCH, share)]
    slanting = _GRIPPING._replace(pitch=(15, 50), height=(0.54, 0.8))
    for posture, duration in (
        (_GRIPPING._replace(pitch=(-5, 25), height=(0.55, 0.8), tail=(25, 70), spread=(0, 0.1)), 0.6),  # tail cocked
        (_GRIPPING._replace(pitch=(-30, 0), height=(0.55, 0.78), lean=(10, 50), nod=(0, 60)), 0.6),  # peering down
        (slanting._replace(tail=(-45, -15), fan=(0, 0.4)), 0.6),  # tail hanging
        (slanting._replace(lean=(10, 40), tuck=(-14, 8), nod=(-10, 45), cock=(-35, 35)), 0.8),  # craning
    ):
        perch += _looking(posture, _BRANCH, duration, turns=2)
    flat = Posture(stagger=(-0.07, 0.07))
    lookout = [act for how, share in _CARRIAGES for act in _looking(flat._replace(**how), _POST, share, turns=3)]
    singing = slanting._replace(pitch=(22, 60), lean=(-18, 10), nod=(-58, -8), gape=(8, 32))
    opened = slanting._replace(fan=(0.1, 0.8), tail=(-20, 25), uneven=(-15, 15), turn=(-10, 50))
    return {
        "perch": perch,
        "lookout": lookout,
        "sing": _looking(singing, _BRANCH, turns=2),
        "preen": [
            Act(slanting._replace(turn=(100, 150), nod=(15, 50), lean=(-15, 10), spread=(0, 0.15)), _BRANCH),
            Act(slanting._replace(turn=(-5, 50), nod=(55, 90), lean=(5, 30), tuck=(0, 20)), _BRANCH),
        ],
        "flutter": [
            Act(opened._replace(spread=(0.08, 0.4), flap=(-12, 12)), _BRANCH),
            Act(opened._replace(spread=(0.55, 1), flap=(10, 65), flex=(0, 30)), _BRANCH),
        ],
    }


def _afoot() -> dict[str, list[Act]]:
    level, tall = Posture(pitch=(0, 24)), Posture(pitch=(22, 48), height=(0.68, 0.88), tail=(0, 28), tuck=(-22, 16))
    stand = [*_looking(level, _STANDING, 1.3), *_looking(tall, _STANDING, turns=3)]
    stand += _looking(level._replace(height=(0.5, 0.64), tuck=(5, 30), tail=(0, 45)), _STANDING, 0.4, turns=2)
    stand += _looking(level._replace(pitch=(10, 30), height=(0.75, 0.86), step=(0.25, 0.4)), _ONE_LEG, 0.3, turns=1)
    walking = Posture(pitch=(-4, 28), height=(0.66, 0.8), lean=(-5, 40), turn=(-22, 22), nod=(-12, 30))
    stooping = Posture(pitch=(-26, -6), height=(0.56, 0.72), lean=(60, 90), tuck=(-10, 10), nod=(45, 80))
    stooping = stooping._replace(stagger=(-0.16, 0.16), cock=(-8, 8), gape=(0, 8), tail=(-18, 8))
    return {
        "stand": stand,
        "walk": [
            Act(walking._replace(stagger=(-0.3, -0.1), step=(0.04, 0.15)), _ONE_LEG),
            Act(walking._replace(stagger=(-0.1, 0.1), step=(0.12, 0.26)), _ONE_LEG),
            Act(walking._replace(stagger=(0.1, 0.28), step=(0.04, 0.15)), _ONE_LEG),
            Act(walking._replace(stagger=(0.14, 0.3)), _STANDING, 2.0),
        ],
        "hop": [Act(walking._replace(ahead=(-0.3, 0.25), sole=(5, 45), grip=(0, 20)), Footing(_NEITHER, (), 0.015))],
        "peck": [
            Act(stooping, Footing(_BOTH, ("bill",))),
            Act(stooping._replace(pitch=(-14, 10), lean=(25, 65), nod=(15, 60), turn=(-10, 45)), _STANDING, 1.5),
        ],
    }


def _clinging() -> list[Act]:
    """Written as if the bark were the ground. The feet are set wide and far forward, and the tail is a prop."""
    posture = Posture(steep=90, bank=0, pitch=(-2, 18), height=(0.44, 0.56), ahead=(-0.04, 0.18), splay=(4, 16))
    posture = posture._replace(stagger=(-0.06, 0.06), tail=(-22, -8), fan=(0, 0.25), lean=(18, 52), turn=(-15, 20))
    return [
        Act(posture._replace(nod=(45, 90), cock=(-20, 20)), _TRUNK, 2.0),
        Act(posture._replace(nod=(5, 48), turn=(-10, 45)), _TRUNK),
        Act(posture._replace(nod=(25, 65), turn=(30, 75), cock=(10, 50)), _TRUNK),
    ]


def _swimming() -> list[Act]:
    posture = Posture(pitch=(-3, 10), height=(0.5, 0.66), ahead=(-0.45, -0.15), stagger=(-0.2, 0.2), sole=(40, 100))
    posture = posture._replace(tail=(4, 30), nod=(-10, 22), cock=(-6, 6), lean=(-18, 18))
    return [*_looking(posture, _WATER, turns=3), Act(posture._replace(lean=(35, 70), nod=(15, 50)), _WATER)]


def _flying() -> dict[str, list[Act]]:
    level: dict[str, Any] = {"pitch": (-12, 26), "bank": (-30, 12), "turn": (-10, 22), "nod": (-8, 26), "cock": (-5, 5)}
    level |= {"lean": (25, 55), "tuck": (-10, 20), "tail": (-14, 10), "fan": (0.05, 0.7), "uneven": (-8, 8)}
    short, long = _TUCKED._replace(**level), _TRAILING._replace(**level)._replace(pitch=(-8, 16), lean=(38, 62))
    gliding = long._replace(spread=(0.85, 1), flap=(-6, 16), sweep=(-6, 12), twist=(-4, 6), flex=(-6, 24), fan=(0.1, 1))
    braking = short._replace(pitch=(28, 62), bank=(-14, 6), lean=(10, 45), nod=(0, 40), tail=(-30, 0), fan=(0.5, 1))
    braking = braking._replace(height=(0.55, 0.8), ahead=(0, 0.4), sole=(-15, 40), grip=(0, 25))
    hovering = braking._replace(pitch=(35, 68), lean=(-5, 25), nod=(-22, 18), fan=(0.1, 0.9), tail=(-30, 20))
    hovering = hovering._replace(height=(0.46, 0.54), ahead=(0.02, 0.14), sole=(10, 40), grip=(45, 65))
    return {
        "fly": [*(Act(short._replace(**wings), _AIR) for wings in _WINGBEAT), Act(short._replace(uneven=0), _AIR, 0.4)],
        "cruise": [Act(long._replace(**wings), _AIR) for wings in _WINGBEAT],
        "glide": [
            Act(gliding, _AIR, 3.0),
            Act(gliding._replace(bank=(-65, -25)), _AIR, 1.5),
            Act(gliding._replace(spread=(0.55, 0.85), flap=(0, 25), flex=(10, 38), pitch=(-22, 8)), _AIR),
        ],
        "land": [Act(braking._replace(**_WINGBEAT[phase]), _AIR) for phase in (0, 1, 3)],
        "hover": [Act(hovering._replace(**wings), _AIR) for wings in _WINGBEAT[:4]],
    }
