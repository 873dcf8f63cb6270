"""The GPU's rasteriser against the CPU's. Without a GPU it runs in Triton's interpreter, and is compiled for one."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import grevy
from grevy.differentiable import render_textured
from grevy.differentiable.screen import screen_points
from grevy.geometry.camera import Camera
from grevy.geometry.rasteriser import rasterise


def animals(model, size):
    cameras = [Camera.looking_at(np.array([0, 0, 0.8]), azimuth, 0.2, 6, 2.2 * size, size) for azimuth in (0.4, 2.0)]
    vertices, K = np.stack([c.from_world(model.template) for c in cameras]), np.stack([c.K for c in cameras])
    return torch.tensor(vertices, dtype=torch.float32), torch.tensor(K, dtype=torch.float32)


def scenes():
    """Points, faces, the image's shape, and how many faces one program should draw."""
    model, rng = grevy.built_in_model("zebra"), np.random.default_rng(0)
    yield screen_points(*animals(model, 64)).permute(1, 2, 0), model.faces, (56, 64), 4096
    for count in (1, 33, 70):
        points = torch.tensor(rng.uniform([-6, -6, 0.1], [20, 16, 1], (4, 30, 3)), dtype=torch.float32)
        points[1, :, :2].round_()  # edges through pixel centres
        points[2, :, 2] = 0.5  # all equally near
        points[3, :3], points[3, 3:6, 0] = torch.nan, 9e6
        yield points, rng.integers(30, size=(count, 3), dtype=np.int32), (11, 14), 32
    yield points, np.zeros((0, 3), np.int32), (1, 1), 32


def compare_with_cpu(device):
    from grevy.differentiable.triton_rasteriser import FACES, rasterise_with_triton

    covered = 0
    for points, faces, shape, block in scenes():
        for cull in (False, True):
            on_device = points.to(device), torch.tensor(faces, device=device)
            found = rasterise_with_triton(*on_device, shape, cull, block if device == "cpu" else FACES)
            for one, face, nearness in zip(points.numpy(), *(part.cpu().numpy() for part in found), strict=True):
                expected = rasterise(one, faces, shape, cull)
                np.testing.assert_array_equal(face, expected.face, strict=True)
                np.testing.assert_allclose(nearness, expected.nearness, rtol=1e-6)
                covered += (face >= 0).sum()
    return covered


def test_the_triton_kernel_draws_what_the_cpu_does_in_the_interpreter():
    pytest.importorskip("triton")
    # Triton reads this variable as it is imported, which torch may have done already in this process.
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 3000


@pytest.mark.full
@pytest.mark.parametrize(("points", "cull"), [("*fp32", True), ("*fp32", False), ("*fp64", False)])
def test_the_triton_kernel_compiles_for_an_h100(points, cull, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from grevy.differentiable.triton_rasteriser import FACES, LANES, OPTIONS, scan

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = {"CULL": cull, "FACES": FACES, "LANES": LANES}
    types = [points, "*i32", "*i64", *["i32"] * 4, *["constexpr"] * 3]
    source = triton.compiler.ASTSource(scan, dict(zip(scan.arg_names, types, strict=True)), constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=OPTIONS)
    assert compiled.asm["cubin"] and "max.s64" in compiled.asm["ptx"] and "fma.rn.f64" not in compiled.asm["ptx"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_pictures_and_gradients(model):
    pytest.importorskip("triton")
    assert compare_with_cpu("cuda") > 3000
    texture = torch.rand(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    results = []
    for device in ("cpu", "cuda"):
        vertices, K, coat = (x.to(device, torch.float64).requires_grad_() for x in (*animals(model, 128), texture))
        faces, uv, uv_faces = (torch.tensor(x, device=device) for x in (model.faces, model.uv, model.uv_faces))
        image, silhouette = render_textured(vertices, faces, K, 128, uv, uv_faces, coat, cull=True)
        results.append([image, silhouette, *torch.autograd.grad(image.square().sum(), [vertices, K, coat])])
    torch.testing.assert_close(*results, check_device=False, rtol=1e-5, atol=1e-6)


if __name__ == "__main__":
    print(compare_with_cpu("cpu"))
