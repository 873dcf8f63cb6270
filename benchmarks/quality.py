"""How close the fast renderers come to Cycles at 512 paths a pixel with a box filter.

PSNR is on 8-bit sRGB before JPEG, for each scene, and then averaged. "animal" is the silhouette; "outline" the pixels
within 2 of its edge or of a place where one part hides another, on either side; "ground" the rest of the rectangle
that is shaded. A halo would show as a mean error on the outline.
"""

import os
from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, cpu_count, delayed
from scenes import machine, maker, parser

from blender_scenes.session import require_blender
from generator.options import Options
from generator.render.ground import ShadedGround
from generator.render.raster import Raster
from generator.worker import start_worker
from grevy.sheet import write_sheet

STEP = 0.05
"""Metres of depth between neighbouring pixels that make an outline."""


def regions(frame, light):
    animal = frame.silhouette(0)
    depth = frame.depth()
    edge = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3))) > STEP
    outline = cv2.dilate(edge.view(np.uint8), np.ones((3, 3))) > 0
    ground = np.zeros_like(animal)
    ground[ShadedGround.under(frame, light).window.slices] = True
    return {"animal": animal, "outline": outline, "ground": ground & ~animal & ~outline}


def compare(options, number, paths):
    """One scene's images, the signed errors of each renderer in each region, and the IoU of Cycles' alpha."""
    require_blender()
    from blender_scenes.studio import Studio
    from generator.render.cycles import Cycles
    from generator.render.hybrid import Hybrid

    background, frame, scene, coats = next(maker(options, number).views(0))
    renderers = {
        "reference": lambda: Cycles(frame.model, paths),
        "hybrid": lambda: Hybrid(frame.model),
        "raster": Raster,
    }
    images = {name: background.copy() for name in renderers}
    for name, make in renderers.items():
        make().draw(images[name], frame, scene, coats)
    errors = {
        (name, region): (images[name].astype(float) - images["reference"])[mask]
        for name in ("hybrid", "raster")
        for region, mask in regions(frame, scene.light).items()
    }
    alpha = Studio(frame.model, 16, True).trace(scene, frame.window, [frame.world], [coats[0].rgba])[..., 3] > 0.5
    stored = frame.silhouette(0)[frame.window.slices]
    return images, errors, (alpha & stored).sum() / (alpha | stored).sum()


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--scenes", type=int, default=20, help="each of another subject")
    arguments.add_argument("--paths", type=int, default=512)
    arguments.add_argument("--sheet", type=Path, help="write the reference, hybrid and raster images side by side")
    given = arguments.parse_args()
    options = Options(preset="paper", seed=given.seed, backgrounds=given.backgrounds)
    pool = Parallel(cpu_count(), initializer=start_worker, initargs=(os.getpid(),))
    images, errors, overlaps = zip(
        *pool(delayed(compare)(options, number, given.paths) for number in range(given.scenes)), strict=True
    )
    print(f"{machine()}; {given.scenes} scenes against {given.paths} paths a pixel")
    for key in errors[0]:
        psnr = [10 * np.log10(255**2 / np.mean(scene[key] ** 2)) for scene in errors]
        bias = np.mean([scene[key].mean() for scene in errors])
        print(f"{key[0]:7}{key[1]:8}{np.mean(psnr):5.1f} dB (worst {min(psnr):.1f}), mean error {bias:+.2f} of 255")
    print(f"Cycles' alpha against the silhouette: IoU {np.mean(overlaps):.4f} (worst {min(overlaps):.4f})")
    if given.sheet:
        write_sheet(given.sheet, [image for scene in images for image in scene.values()], 3, options.size)


if __name__ == "__main__":
    main()
