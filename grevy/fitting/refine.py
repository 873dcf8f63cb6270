"""Per-instance optimisation (section 3.6 of the paper): move a prediction until its picture is more like the photo."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from grevy.differentiable import render_silhouette, render_textured
from grevy.errors import GrevyError
from grevy.fitting.engine import Stage, Tensors, descend
from grevy.geometry.rotation import rotation_matrix
from grevy.model.body import Body, Variables
from grevy.networks.devices import fast_dtype
from grevy.networks.flow import sample_texture
from grevy.networks.network import Network, Output
from grevy.networks.perceptual import Perceptual

SAVANNA = (0.6964, 0.5806, 0.4780)
"""The paper's constant background: the mean colour round its zebras."""
WEIGHTS = {"photo": 1.0, "focal": 1.0, "translation": 1.0}
FEATURE_RATES = {"features": 2e-3}
VARIABLE_RATES = {"turns": 4e-3, "shift": 2e-3, "distance": 2e-3, "zoom": 2e-3}
"""In radians, in halves of the crop's side, and in logarithms."""

Candidates = Callable[[Tensors], Output]


@torch.inference_mode(False)
@torch.no_grad()
def refine(
    network: Network,
    perceptual: Perceptual,
    images: Tensor,
    first: Output,
    texture: Tensor,
    over: Literal["features", "variables"] = "features",
    background: Literal["constant", "mean", "image"] = "constant",
    steps: int = 120,
    side: int = 128,
) -> Output:
    """For each of the (N, 3, S, S) crops `images`, the iterate of lowest photometric loss, with `first` among them.

    Over "features" the network's heads move everything, and its decoders, if it has any, the texture. Over "variables"
    the pose, translation and focal length move. Otherwise the (N, 3, T, T) `texture` stays. The animal is drawn before
    the paper's "constant" colour, the crop's "mean" colour outside the first silhouette, or the "image" itself. Crops
    larger than `side` pixels are compared at that size.
    """
    if over not in ("features", "variables") or background not in ("constant", "mean", "image") or steps < 0:
        raise GrevyError(
            f"Cannot refine over {over!r} before the background {background!r} for {steps} steps. Choose features or "
            f"variables; constant, mean or image; and zero or more steps."
        )
    # Autograd refuses tensors that were made in inference mode, but not their copies.
    first = first._replace(variables=Variables(*(value.clone() for value in first.variables)))
    share = min(side / images.shape[-1], 1)
    images, texture = _reduced(images, share), _reduced(texture, share)
    body, size, device = network.body, images.shape[-1], images.device
    behind = _background(background, body, images, first.variables)
    # Gradients would underflow in float16.
    halved = torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)

    def terms(values: Tensors) -> Tensors:
        with halved:
            output = candidates(values)
        now, then = output.variables, first.variables
        coat = texture
        if over == "features" and first.flow is not None and output.flow is not None:
            coat = sample_texture(images, output.flow)
        picture, _ = render_textured(
            body(now)[0],
            body.faces,
            now.intrinsics(size),
            size,
            body.uv,
            body.uv_faces,
            coat,
            behind,
            body.model.closed,
        )
        with halved:
            photo = perceptual.distance(picture, target)
        return {
            "photo": photo,
            "focal": (now.focal / then.focal).log().square(),
            "translation": (_placed(now) - _placed(then)).square().sum(1),
        }

    training = network.training
    network.eval()
    try:
        with halved:
            target = perceptual.features(images)
            start, rates, candidates = _over_features(network, first) if over == "features" else _over_variables(first)
        kept = descend(start, [Stage(terms, WEIGHTS, rates, steps, judge="photo")])
        return candidates(kept.values)
    finally:
        network.train(training)


def _over_features(network: Network, first: Output) -> tuple[Tensors, dict[str, float], Candidates]:
    """A prediction may be more than its heads' output, so it changes by as much as that output does."""
    base = network.decode(first.features)

    def candidates(values: Tensors) -> Output:
        moved = network.decode(values["features"])
        ours, old, new = first.variables, base.variables, moved.variables
        with torch.autocast(first.features.device.type, enabled=False):
            variables = Variables(
                ours.deformation + (new.deformation - old.deformation),
                new.turns @ old.turns.mT @ ours.turns,
                ours.translation + (new.translation - old.translation),
                ours.focal * (new.focal / old.focal),
            )
        shape = first.shape + (moved.shape - base.shape)
        return first._replace(features=moved.features, variables=variables, flow=moved.flow, shape=shape)

    return {"features": first.features.float()}, FEATURE_RATES, candidates


def _over_variables(first: Output) -> tuple[Tensors, dict[str, float], Candidates]:
    """Changes from the first prediction. `zoom` takes the distance along, so that it changes only the perspective."""
    deformation, turns, translation, focal = first.variables
    shapes = {"turns": turns.shape[:-1], "shift": (len(focal), 2), "distance": focal.shape, "zoom": focal.shape}

    def candidates(values: Tensors) -> Output:
        with torch.autocast(focal.device.type, enabled=False):
            turned = rotation_matrix(values["turns"]) @ turns
        across = translation[:, :2] + values["shift"] * (translation[:, 2] / focal)[:, None]
        depth = translation[:, 2] * (values["distance"] + values["zoom"]).exp()
        moved = torch.cat([across, depth[:, None]], dim=1)
        return first._replace(variables=Variables(deformation, turned, moved, focal * values["zoom"].exp()))

    return {name: focal.new_zeros(shape) for name, shape in shapes.items()}, VARIABLE_RATES, candidates


def _placed(variables: Variables) -> Tensor:
    """(N, 3) the translation free of units: its place in the crop, and the logarithm of its depth."""
    translation = variables.translation
    return torch.cat([variables.project(translation[:, None])[:, 0], translation[:, 2:].log()], dim=1)


def _reduced(images: Tensor, share: float) -> Tensor:
    size = [max(round(extent * share), 1) for extent in images.shape[2:]]
    return functional.interpolate(images.float(), size, mode="bilinear", antialias=True)


def _background(kind: str, body: Body, images: Tensor, variables: Variables) -> Tensor:
    if kind == "image":
        return images
    if kind == "constant":
        return images.new_tensor(SAVANNA)[:, None, None]
    size = images.shape[-1]
    silhouette = render_silhouette(body(variables)[0], body.faces, variables.intrinsics(size), size, body.model.closed)
    outside = 1 + 1e-6 - silhouette[:, None]  # never all zero
    return (images * outside).sum((2, 3), keepdim=True) / outside.sum((2, 3), keepdim=True)
