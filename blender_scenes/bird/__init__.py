"""The built-in bird. `python -m blender_scenes.bird` rebuilds its model file."""
