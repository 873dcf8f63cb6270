"""Texture maps from photos: projected onto a mesh, or sampled through a uv-flow."""
