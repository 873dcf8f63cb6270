"""The populations that the shape space spans."""

from grevy.model.animal import Kind, Species

# fmt: off
_SHARES = {
    "songbird": 0.33, "finch": 0.17, "corvid": 0.07, "woodpecker": 0.05, "kingfisher": 0.04, "dove": 0.03,
    "raptor": 0.03, "gull": 0.07, "duck": 0.05, "seabird": 0.05, "wader": 0.04, "long_tailed": 0.04,
    "hummingbird": 0.03,
}
_SPACE = {
    # The spread within a kind, then the mean of each kind.
    #                         song finch  corv  wood  king  dove  rapt  gull  duck   sea wader  long   hum
    "size":           (0.40, ( 0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0, -0.5, -0.5,  0.0)),
    "bone_chest":     (0.60, (-0.8, -1.0,  0.3,  0.3, -0.8,  0.5,  0.5,  1.0,  3.0,  1.5,  0.0,  0.0, -1.5)),
    "bone_tail":      (0.60, (-0.6, -0.6,  0.2,  0.2, -1.0,  0.5,  0.3,  1.0,  1.2,  0.3, -0.5,  0.0, -1.2)),
    "body_depth":     (0.80, ( 0.4,  0.9, -0.4, -0.9, -0.2,  0.6,  0.3,  0.0,  0.5,  0.8, -0.9, -1.0, -0.8)),
    "body_width":     (0.70, ( 0.3,  0.7, -0.4, -0.5,  0.0,  0.8,  0.8,  0.2,  2.0,  1.3, -1.0, -1.0, -0.8)),
    "breast":         (0.70, ( 0.0,  0.2, -0.3, -0.5, -0.5,  1.5,  0.3,  0.7,  2.4,  0.6, -0.3, -0.4, -0.3)),
    "belly":          (0.80, ( 0.2,  0.3,  0.0, -0.4,  0.0,  0.0,  0.4,  0.2,  1.0,  1.0, -0.2, -0.3, -0.5)),
    "back":           (0.70, ( 0.0,  0.2,  0.0,  0.0,  0.0,  0.2,  0.2,  0.0,  0.5,  0.2,  0.5, -0.2, -0.3)),
    "rump":           (0.60, (-0.2, -0.2,  0.2,  0.0,  0.3,  0.6,  0.8,  0.5,  2.0,  1.2,  0.3, -0.2,  0.3)),
    "bone_neck2":     (0.45, (-0.4, -0.5,  0.0,  0.6, -0.4,  0.8, -0.5,  1.2,  2.2,  1.0,  5.0,  0.8, -0.2)),
    "bone_neck3":     (0.45, (-0.4, -0.6,  0.1,  1.4, -0.2,  1.4, -0.4,  2.0,  3.0,  1.0,  6.5,  1.0,  0.0)),
    "bone_head":      (0.45, (-0.3, -0.5,  0.1,  1.2,  0.0,  1.2, -0.3,  1.6,  2.6,  0.8,  5.5,  0.8,  0.0)),
    "neck_thickness": (0.45, ( 0.5,  0.6,  0.0, -1.5,  0.7, -1.9,  0.6, -1.1, -3.0, -0.8, -5.0, -1.4,  0.0)),
    "throat":         (0.60, ( 0.0,  0.2,  0.4, -0.3,  0.0, -0.5,  0.0,  0.0, -0.4,  0.0, -0.5, -0.2,  0.2)),
    "nape":           (0.60, ( 0.2,  0.2,  0.2, -0.4,  0.2, -0.2,  0.3,  0.2, -0.2,  0.2,  0.0, -0.2,  0.0)),
    "head_size":      (0.55, ( 1.6,  1.9,  0.3,  0.5,  2.8, -3.0,  0.2, -1.0, -0.6, -0.3, -3.5, -0.2,  1.2)),
    "head_length":    (0.50, (-0.3, -1.0,  0.5,  0.5,  0.8, -0.5, -1.2,  0.8,  1.0,  0.3,  1.0,  0.3,  0.0)),
    "head_width":     (0.50, ( 0.2,  0.6,  0.0, -0.6,  0.0, -0.3,  1.2, -0.4, -1.0, -0.2, -0.8, -0.3,  0.0)),
    "crown":          (0.60, ( 0.1,  0.3, -0.3,  0.0,  0.2,  0.0, -0.8, -0.2,  0.3,  0.0, -0.5,  0.0, -0.3)),
    "forehead":       (0.60, ( 0.0,  0.4, -0.3, -0.2,  0.0,  1.2,  0.0, -0.2,  0.8,  0.2, -0.2,  0.0, -0.6)),
    "crest":          (0.25, ( 0.0,  0.0,  0.0,  0.0,  0.2,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0)),
    "hind_crest":     (0.25, ( 0.0,  0.0,  0.0,  0.2,  0.8,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0)),
    "beak_length":    (0.50, (-1.1, -1.6,  2.0,  3.2,  9.0, -0.4, -1.0,  3.0,  3.2,  3.0,  9.5,  1.8,  8.0)),
    "bill_depth":     (0.55, (-1.6,  2.8,  1.8,  0.0,  1.6, -1.3,  2.6,  0.4,  1.0,  0.8, -0.5, -0.2, -3.3)),
    "bill_width":     (0.50, (-1.0,  1.4,  0.5,  0.0,  0.8, -1.2,  0.6, -0.6,  2.0,  0.0, -0.6, -0.5, -3.0)),
    "bill_bluntness": (0.30, (-0.2,  0.0,  1.0,  0.0,  0.2,  0.5,  1.8,  2.8,  1.4,  0.8,  0.0,  0.3,  0.4)),
    "bill_flatness":  (0.20, ( 0.0,  0.0,  0.1,  0.0,  0.0,  0.2,  0.3,  0.3,  5.5,  0.2,  0.1,  0.0,  0.3)),
    "bill_curve":     (0.50, (-0.2,  0.2,  0.7, -0.5, -0.6,  1.0,  1.8,  0.6,  1.2,  0.5,  1.0,  0.8,  1.0)),
    "bill_hook":      (0.20, ( 0.1,  0.0,  0.4,  0.0,  0.0,  0.4,  4.5,  1.6,  0.7,  0.4,  0.0,  0.6,  0.0)),
    "bone_elbow":     (0.35, (-0.1, -0.2,  0.8,  0.2,  0.3,  0.8,  2.2,  3.6,  1.8,  2.4,  2.6,  0.0, -1.2)),
    "bone_wrist":     (0.40, ( 0.0,  0.0,  0.3,  0.0,  0.0,  0.0,  1.0,  1.2, -0.5,  0.3,  0.8,  0.0, -1.0)),
    "wing_length":    (0.65, (-0.4, -0.7,  2.0,  0.8, -1.0,  1.4,  2.8,  4.8,  0.2,  1.0,  1.0, -0.6,  2.6)),
    "wing_point":     (0.50, ( 0.4,  0.3, -0.5, -0.3,  0.3,  2.2,  0.8,  4.2,  3.2,  2.8,  1.8, -0.3,  5.0)),
    "wing_breadth":   (0.50, ( 0.0,  0.0,  1.2,  0.8,  0.0,  0.0,  1.6, -1.2, -1.0, -1.4,  0.0,  0.3, -3.2)),
    "tail_length":    (0.50, (-0.3,  0.0,  1.2,  0.2, -1.8,  0.6,  0.6, -2.0, -3.0, -3.2, -3.2,  5.0, -1.6)),
    "tail_fork":      (0.40, ( 0.2,  0.6, -1.3, -2.2, -0.6, -1.2, -0.4,  0.0, -1.2, -0.8, -0.4, -3.5,  0.0)),
    "tail_width":     (0.70, (-0.5, -0.4,  1.0,  0.0, -0.6,  0.5,  1.6,  1.4,  2.0,  0.6,  0.5,  0.0,  0.5)),
    "tail_roof":      (0.60, ( 0.2,  0.2,  0.4,  0.2,  0.3,  0.0,  0.0, -0.8, -0.4, -0.4, -0.3,  0.8,  0.0)),
    "bone_knee":      (0.50, (-0.3, -0.5,  1.0, -1.5, -2.2, -0.8,  1.2,  0.6, -0.4, -0.4,  1.8,  0.3, -2.8)),
    "bone_ankle":     (0.30, ( 0.0,  0.0,  0.4, -0.3, -0.4, -0.3,  0.6,  1.6,  0.0,  0.1,  8.5,  0.5, -0.4)),
    "bone_foot":      (0.45, (-0.6, -1.2,  0.2, -2.2, -3.6, -2.2, -0.3, -0.2, -2.0, -2.0,  6.0,  0.6, -4.0)),
    "leg_position":   (0.50, ( 0.0,  0.0,  0.0,  0.6,  0.0,  0.0,  0.0,  0.0, -1.5, -3.5, -1.0,  0.0,  0.0)),
    "leg_thickness":  (0.45, (-0.8, -0.4,  1.2,  0.8,  0.2,  1.2,  3.0,  1.0,  2.2,  2.2,  0.0,  0.4, -1.5)),
    "toe_length":     (0.50, (-0.3, -0.3,  0.0,  0.3, -2.4, -0.4,  0.8,  0.6,  2.6,  2.6,  2.4,  0.0, -4.0)),
    "hallux_length":  (0.30, ( 0.2,  0.0,  0.2,  1.2, -2.0, -1.4,  0.8, -3.4, -3.0, -3.4, -1.8,  0.0, -2.6)),
    "webs":           (0.10, ( 0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  3.4,  4.2,  4.2,  0.4,  0.0,  0.0)),
}
_WIDER = {
    # Spreads, where a kind's species differ more or less than most.
    "songbird": {"beak_length": 0.7, "tail_length": 1.0, "wing_length": 0.9, "head_size": 0.9, "body_depth": 1.1},
    "finch": {"bill_depth": 1.1, "tail_length": 0.9, "body_depth": 1.1},
    "corvid": {"tail_length": 1.1, "beak_length": 1.0, "wing_length": 1.0},
    "woodpecker": {"beak_length": 1.0, "neck_thickness": 0.8},
    "kingfisher": {"beak_length": 1.6, "hind_crest": 0.8, "bill_depth": 0.9},
    "dove": {"tail_length": 1.3},
    "gull": {"beak_length": 0.8, "wing_length": 1.0, "bill_bluntness": 0.6, "bone_foot": 0.9},
    "duck": {"beak_length": 0.8, "bill_flatness": 0.9, "bone_neck3": 1.0, "tail_length": 0.3},
    "seabird": {"beak_length": 1.0, "bill_depth": 0.9, "bone_neck3": 0.7, "tail_length": 0.3},
    "wader": {"beak_length": 2.2, "bill_curve": 1.6, "bone_ankle": 1.2, "bone_foot": 1.2, "bone_neck3": 1.0},
    "long_tailed": {"tail_length": 1.6, "tail_fork": 1.0, "beak_length": 0.9},
    "hummingbird": {"beak_length": 1.5, "bill_curve": 1.2, "bill_depth": 0.3, "bill_width": 0.3, "bone_foot": 0.15},
}
_FORMS: dict[str, tuple[tuple[str, float, dict[str, float]], ...]] = {
    # Birds that a kind's one Gaussian would miss: what they are like, their share of the kind, and their own means.
    "songbird": (
        ("waxwing", 0.07, {"crest": 1.8, "hind_crest": 2.6, "tail_length": -1.0, "wing_length": 0.6, "bone_foot": -2}),
        ("swallow", 0.06, {"wing_length": 3.6, "wing_point": 4, "wing_breadth": -2, "tail_fork": 2.5, "bone_foot": -3,
                           "beak_length": -2.4, "body_depth": -1}),
        ("wren", 0.12, {"tail_length": -2.0, "wing_length": -1.6, "beak_length": 0.6, "bill_curve": 0.8}),
    ),
    "finch": (("cardinal", 0.18, {"crest": 5.0, "hind_crest": 0.6, "tail_length": 1.6, "tail_fork": -0.6}),),
    "corvid": (
        ("jay", 0.3, {"crest": 1.6, "hind_crest": 2.2, "tail_length": 2.4, "wing_length": -0.6, "beak_length": 0.4,
                      "bill_depth": 0.4, "head_size": 1}),
    ),
    "woodpecker": (
        ("pileated", 0.25, {"crest": 1.4, "hind_crest": 4.5, "neck_thickness": -3.2, "bone_neck3": 2.6,
                            "bone_head": 2.4, "head_size": -1.0}),
    ),
    "gull": (
        ("tern", 0.35, {"tail_fork": 4.5, "tail_length": -1.2, "bone_foot": -3, "bone_ankle": 0.2, "bill_hook": 0,
                        "bill_bluntness": 0.2, "bill_depth": -0.6, "body_depth": -1.2, "bone_neck3": 0.6,
                        "bone_head": 0.4, "wing_length": 5.8, "toe_length": -1.5, "leg_thickness": 0}),
    ),
    "seabird": (
        ("puffin", 0.22, {"bill_depth": 9, "bill_bluntness": 2.5, "beak_length": 0.6, "bill_curve": 1.4,
                          "head_size": 1.4, "neck_thickness": 0.4, "bone_elbow": 1.8, "wing_length": -0.6}),
        ("albatross", 0.28, {"beak_length": 5, "bill_bluntness": 2.6, "bill_hook": 2.6, "head_size": -1.6,
                             "bone_neck2": 1.8, "bone_neck3": 2.4, "bone_head": 2, "neck_thickness": -1.6,
                             "bone_elbow": 4.2, "bone_wrist": 2, "wing_length": 4.4, "wing_point": 4.4,
                             "leg_position": -1, "bone_ankle": 1, "bone_foot": -1}),
        ("grebe", 0.22, {"bone_neck2": 3.4, "bone_neck3": 4.6, "bone_head": 4, "neck_thickness": -3.8,
                         "head_size": -1.8, "bill_depth": -0.6, "bill_bluntness": 0, "bill_hook": 0,
                         "tail_length": -4, "wing_length": -1.2, "wing_point": 1}),
    ),
    "wader": (
        ("sandpiper", 0.55, {"bone_neck2": 0.8, "bone_neck3": 1.4, "bone_head": 1.2, "neck_thickness": -2,
                             "head_size": -2, "beak_length": 4.5, "bill_depth": -2.6, "bill_width": -2,
                             "bill_bluntness": 1, "bone_ankle": 4, "bone_foot": 2, "bone_elbow": 2, "body_depth": 0,
                             "leg_thickness": -1, "hallux_length": -3.2, "toe_length": 0.4}),
    ),
    "long_tailed": (
        ("roadrunner", 0.3, {"beak_length": 3.6, "crest": 1.6, "hind_crest": 1.6, "bone_neck3": 2.4, "bone_head": 2,
                             "bone_ankle": 2, "bone_foot": 2, "leg_thickness": 1.4, "wing_length": -1.6}),
        ("scissor-tail", 0.25, {"tail_length": 4, "tail_fork": 8, "beak_length": -0.6, "bone_foot": -1.6,
                                "wing_length": 1.2, "neck_thickness": 0.2, "head_size": 1, "bone_neck2": 0,
                                "bone_neck3": 0, "bone_head": 0}),
    ),
}
# fmt: on
SHAPE_NAMES = tuple(_SPACE)


def species() -> dict[str, Species]:
    """The one species, `bird`. A kind's other forms follow its usual one, under the same name."""
    kinds = []
    for column, (name, share) in enumerate(_SHARES.items()):
        others = _FORMS.get(name, ())
        spreads = tuple(_WIDER.get(name, {}).get(shape, spread) for shape, (spread, _) in _SPACE.items())
        for _, part, own in (("usual", 1 - sum(part for _, part, _ in others), {}), *others):
            means = tuple(float(own.get(shape, usual[column])) for shape, (_, usual) in _SPACE.items())
            kinds.append(Kind(name, round(share * part, 6), means, spreads, f"plumage_{name}"))
    return {"bird": Species("bird", tuple(kinds))}
