"""Subjects from photos: a shape and a texture for each individual."""
