"""Changes to a batch's look, on its device. The crops have done the geometry, and no label changes here."""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from grevy.colour import LUMA
from grevy.geometry.crop import OUTSIDE

PATCHES = 2
_COLOUR, _PATCH, _EDGES = 9, 9, 5
DICE = _COLOUR + 2 + 3 + PATCHES * _PATCH + _EDGES + 3
"""How many even random numbers from 0 to 1 decide one image's changes."""

BRIGHTNESS, CONTRAST, SATURATION, CAST = 0.3, 0.35, 0.5, 0.08
"""The greatest logarithms of their factors."""
HUE = 0.25
"""The greatest turn, in radians."""
GREY_SHARE, BLURRED_SHARE, NOISY_SHARE, PATCH_SHARE = 0.08, 0.35, 0.4, 0.25
NOISE = 0.05
"""The greatest standard deviation."""
MOTTLED_SHARE, SHADE, SHEEN = 0.55, 0.4, 28
"""The most that a standard deviation of the pattern changes the logarithm of the brightness, and adds to it."""
TRIMMED_SHARE, GAP = 0.35, 0.35
"""The second is the most that a trimmed photo leaves beside the animal, as a share of the crop's side."""
PATCH_SIDES = 0.08, 0.35
"""The least and the greatest, as shares of the crop's side."""


@torch.no_grad()
def augment(images: Tensor, masks: Tensor, dice: Tensor) -> Tensor:
    """(N, 3, S, S) uint8 `images` of animals with (N, S, S) `masks`, changed as their (N, DICE) `dice` say, as float32
    in [0, 1].

    Nothing here waits for the device.
    """
    colour, blur, noise, patches, edges, mottle = dice.split([_COLOUR, 2, 3, PATCHES * _PATCH, _EDGES, 3], dim=1)
    images = _mottle(images, masks, mottle)
    for patch in patches.chunk(PATCHES, dim=1):
        images = _cover(images, patch)
    return _trim(_speckle(_blur(_recolour(images.float(), colour), blur), noise).clamp_(0, 1), masks, edges)


@torch.no_grad()
def jitter_colours(images: Tensor, dice: Tensor) -> Tensor:
    """Of all that `augment` does, only the change of colours."""
    return _recolour(images.float(), dice[:, :_COLOUR]).clamp_(0, 1)


def _trim(images: Tensor, masks: Tensor, dice: Tensor) -> Tensor:
    """End the photo close to the animal, as people crop theirs. In renders, a near edge would always mean a cut one."""
    size, outside = images.shape[-1], _colour_axes(images.device)[3]
    steps = torch.arange(size, device=images.device)
    taken = torch.stack([masks.amax(dim=2), masks.amax(dim=1)], dim=1) > 0
    taken |= ~taken.any(dim=2, keepdim=True)  # a photo with keypoints alone has an empty mask, and stays whole
    gaps = size * (GAP * dice[:, :4].square() + (dice[:, 4:] >= TRIMMED_SHARE)).view(-1, 2, 2)
    first, last = torch.where(taken, steps, size).amin(dim=2), torch.where(taken, steps, -1).amax(dim=2)
    rows, columns = ((steps >= (first - gaps[:, 0])[..., None]) & (steps <= (last + gaps[:, 1])[..., None])).unbind(1)
    return torch.where(rows[:, None, :, None] & columns[:, None, None], images, outside)


def _mottle(images: Tensor, masks: Tensor, dice: Tensor) -> Tensor:
    """Lay the light and dark of the next image, on its side, over the animal, as shade and as sheen. Otherwise a
    network learns that whatever looks like a photo is background."""
    pattern = images.roll(-1, 0)[:, 1:2].mT.float()
    pattern = (pattern - pattern.mean((2, 3), keepdim=True)) / (pattern.std((2, 3), keepdim=True) + 8)
    pattern = pattern * (masks[:, None] / 255 * (dice[:, 0] < MOTTLED_SHARE)[:, None, None, None])
    shade, sheen = SHADE * dice[:, 1, None, None, None], SHEEN * dice[:, 2, None, None, None]
    return (images * (shade * pattern).exp()).addcmul_(sheen, pattern.clamp(min=0)).clamp_(0, 255).to(torch.uint8)


def _cover(images: Tensor, dice: Tensor) -> Tensor:
    """Hide a rectangle behind one colour, or behind the next image, upside down."""
    size, (least, most) = images.shape[-1], PATCH_SIDES
    halves = (least + (most - least) * dice[:, 0:2]) / 2 * (dice[:, 4:5] < PATCH_SHARE)
    centres = (torch.arange(size, device=images.device) + 0.5) / size
    rows, columns = ((centres - dice[:, 2:4, None]).abs() < halves[..., None]).to(torch.uint8).unbind(1)
    pasted = (dice[:, 5, None, None, None] < 0.6).to(torch.uint8)
    plain = (48 + 160 * dice[:, 6:9, None, None]).to(torch.uint8)
    # On a CPU, products of bytes are several times faster than `where`. They wrap round, and the sum is exact.
    cover = images.roll(-1, 0).flip(2).mul_(pasted).add_(plain * (1 - pasted))
    return cover.sub_(images).mul_(rows[:, None, :, None] * columns[:, None, None]).add_(images)


def _recolour(images: Tensor, dice: Tensor) -> Tensor:
    """From values up to 255 to values up to about 1, by one affine map of each image's colours."""
    either = (2 * dice - 1)[..., None, None]
    luma, cross, identity, _ = _colour_axes(images.device)
    coloured = dice[:, 4, None, None] >= GREY_SHARE
    saturation, hue = (SATURATION * either[:, 2]).exp() * coloured, HUE * either[:, 3]
    matrix = luma + saturation * (hue.cos() * identity + hue.sin() * cross) @ (identity - luma)
    gains = (BRIGHTNESS * either[:, 0] + CAST * either[:, 5:8, 0] * coloured).exp()
    contrast = (CONTRAST * either[:, 1]).exp()
    shift = gains * (1 - contrast) * (0.35 + 0.25 * dice[:, 8, None, None])
    return torch.baddbmm(shift, gains * contrast / 255 * matrix, images.flatten(2)).view(images.shape)


@lru_cache(maxsize=2)
def _colour_axes(device: torch.device) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """(3, 3) matrices: to grey, the cross product with the grey axis, and the identity. Then `OUTSIDE`."""
    cross = torch.tensor([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]], device=device) / math.sqrt(3)
    luma = torch.tensor(LUMA, dtype=torch.float32, device=device).expand(3, 3)
    return luma, cross, torch.eye(3, device=device), torch.tensor(OUTSIDE, device=device)[:, None, None] / 255


def _blur(images: Tensor, dice: Tensor) -> Tensor:
    """By a 3 × 3 kernel of its own for each image, which sometimes sharpens."""
    side = (0.45 * dice[:, 0] - 0.12) * (dice[:, 1] < BLURRED_SHARE)
    taps = torch.stack([side, 1 - 2 * side, side], dim=1)
    kernels = (taps[:, None, None, :, None] * taps[:, None, None, None]).expand(-1, 3, -1, -1, -1).flatten(0, 1)
    planes = functional.pad(images, (1, 1, 1, 1), "replicate").flatten(0, 1)[None]
    return functional.conv2d(planes, kernels, groups=len(kernels)).view(images.shape)


def _speckle(images: Tensor, dice: Tensor) -> Tensor:
    """Add a stretch of one long, fixed noise: fresh numbers would cost more than all the rest."""
    length = images[0].numel()
    stretches = _noise(length, images.device).unfold(0, length, 1)
    noise = stretches.index_select(0, (dice[:, 0] * length).long()).view(images.shape)
    return images.addcmul_(noise, (NOISE * dice[:, 1] * (dice[:, 2] < NOISY_SHARE))[:, None, None, None])


@lru_cache(maxsize=2)
def _noise(length: int, device: torch.device) -> Tensor:
    return torch.randn(2 * length, generator=torch.Generator().manual_seed(0)).to(device)
