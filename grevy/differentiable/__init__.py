"""Batches of meshes drawn on torch, with gradients to vertices, camera and texture (docs/differentiable.md)."""

from grevy.differentiable.render import rasterise_batch, render_silhouette, render_textured

__all__ = ["rasterise_batch", "render_silhouette", "render_textured"]
