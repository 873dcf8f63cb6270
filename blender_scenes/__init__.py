"""Everything that runs inside Blender."""
