"""The models that papers released, SMAL and AVES, read from the user's own copy without Blender."""
