"""The built-in equid. `python -m blender_scenes.equid` rebuilds its model file."""
