"""What a model's shape directions stand for, going by their names."""

from typing import NamedTuple

from grevy.model.animal import AnimalModel

PART_SCALES = ("beak_length", "tail_length")


class Roles(NamedTuple):
    """Numbers of shape directions. Each has one role."""

    bones: list[int]
    """Bone lengths, α: `bone_` and the name of the joint that ends the bone, without its `left_` or `right_`."""
    scales: list[int]
    """Stretches of a part along its length, κ."""
    shapes: list[int]
    """All others, β."""


def shape_roles(model: AnimalModel) -> Roles:
    """Sort the `model`'s shape directions."""
    bones = {"bone_" + name.removeprefix("left_").removeprefix("right_") for name in model.joint_names}
    roles = Roles([], [], [])
    for number, name in enumerate(model.shape_names):
        (roles.bones if name in bones else roles.scales if name in PART_SCALES else roles.shapes).append(number)
    return roles
