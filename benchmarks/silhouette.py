"""A soft silhouette, forward and backward, on the CPU, beside PyTorch3D's.

Both draw the built-in zebra through the same camera, with the same number of threads, and take the gradient of the
squared difference from a shifted silhouette to the vertices. Neither culls faces. PyTorch3D has the settings of its
tutorial on fitting a mesh: SoftSilhouetteShader, sigma 1e-4, blur_radius log(1 / 1e-4 - 1) * sigma, 50 faces a pixel.

PyTorch3D runs in an environment of its own:

    micromamba create -p ./peer -c conda-forge python=3.9 "pytorch3d=0.7.4=cpu*" "numpy<2"
    python benchmarks/silhouette.py --peer-python ./peer/bin/python
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

SIGMA, FACES_PER_PIXEL = 1e-4, 50


def timed(draw, scene, repeats):
    """Median seconds for forward and backward, the silhouette, and the loss's gradient to a shift across the image."""
    seconds = []
    for _ in range(repeats):
        vertices = scene["vertices"].clone().requires_grad_()
        started = time.perf_counter()
        silhouette = draw(vertices)
        (silhouette - scene["target"]).square().mean().backward()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), silhouette.detach().numpy(), vertices.grad.sum((0, 1))[:2].numpy()


def peer(folder, threads, repeats):
    """Runs in the peer's Python, which has no Grevy."""
    import pytorch3d
    from pytorch3d import renderer
    from pytorch3d.structures import Meshes
    from pytorch3d.utils import cameras_from_opencv_projection

    torch.set_num_threads(threads)
    scene = {name: torch.from_numpy(array) for name, array in np.load(folder / "scene.npz").items()}
    K, size = scene["K"].clone(), scene["target"].shape[-1]
    K[:, :2, 2] += 0.5  # its pixel centres lie at halves
    cameras = cameras_from_opencv_projection(torch.eye(3)[None], torch.zeros(1, 3), K, torch.tensor([[size, size]]))
    settings = renderer.RasterizationSettings(size, float(np.log(1 / 1e-4 - 1) * SIGMA), FACES_PER_PIXEL)
    shader = renderer.SoftSilhouetteShader(renderer.BlendParams(sigma=SIGMA))
    soft = renderer.MeshRenderer(renderer.MeshRasterizer(cameras, settings), shader)
    faces = scene["faces"][None].long()
    seconds, silhouette, pull = timed(lambda vertices: soft(Meshes(vertices, faces))[..., 3], scene, repeats)
    hard = renderer.MeshRasterizer(cameras, renderer.RasterizationSettings(size))(Meshes(scene["vertices"], faces))
    name = f"PyTorch3D {pytorch3d.__version__}"
    covered = hard.pix_to_face[..., 0].numpy() >= 0
    np.savez(folder / "peer.npz", name=name, seconds=seconds, silhouette=silhouette, pull=pull, covered=covered)


def zebra(size):
    """The template from the side and a little in front, filling the image's width."""
    import grevy
    from grevy.geometry.camera import Camera

    model = grevy.built_in_model("zebra")
    middle = (model.template.min(axis=0) + model.template.max(axis=0)) / 2
    camera = Camera.looking_at(middle, 1.2, 0.15, 4 * model.length, 3.7 * size, size)
    vertices = torch.tensor(camera.from_world(model.template), dtype=torch.float32)[None]
    faces, K = torch.tensor(model.faces), torch.tensor(camera.K, dtype=torch.float32)[None]
    target = grevy.render_silhouette(vertices + torch.tensor([0.08, 0.04, 0]), faces, K, size)
    return {"vertices": vertices, "faces": faces, "K": K, "target": target}


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def main():
    from scenes import machine

    from grevy.differentiable import rasterise_batch, render_silhouette

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", type=Path, help="a Python that has PyTorch3D; without it, only ours is timed")
    parser.add_argument("--peer-repeats", type=int, default=3)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    scene = zebra(args.size)
    rest = scene["faces"], scene["K"], args.size
    seconds, silhouette, pull = timed(lambda vertices: render_silhouette(vertices, *rest), scene, 200)
    print(f"{machine()}; {args.threads} threads; {len(scene['faces'])} faces at {args.size} × {args.size}")
    print(f"Grevy: {seconds * 1000:.2f} ms", flush=True)
    if args.peer_python is None:
        return
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "scene.npz"), **{name: value.numpy() for name, value in scene.items()})
        command = [args.peer_python, __file__, "peer", folder, str(args.threads), str(args.peer_repeats)]
        subprocess.run(command, check=True)
        with np.load(Path(folder, "peer.npz")) as file:
            theirs = dict(file)
    print(f"{theirs['name']}: {theirs['seconds'] * 1000:.0f} ms, which is {theirs['seconds'] / seconds:.0f}× as long")
    covered = rasterise_batch(scene["vertices"], *rest).face.numpy() >= 0
    print(f"IoU of the two hard silhouettes: {iou(covered, theirs['covered']):.4f}")
    soft = iou(silhouette > 0.5, theirs["silhouette"] > 0.5)
    print(f"IoU of the two soft ones above 0.5: {soft:.4f} (PyTorch3D's blur makes its own fatter)")
    cosine = pull @ theirs["pull"] / np.linalg.norm(pull) / np.linalg.norm(theirs["pull"])
    print(f"Cosine between their gradients to a shift across the image: {cosine:.3f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        peer(Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        main()
