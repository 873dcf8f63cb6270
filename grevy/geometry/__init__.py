"""Rotations, cameras, meshes and the rasteriser."""
