"""From a rigged, animated mesh to an animal model. `blender_scenes.rigs` reads the file; all here is NumPy."""
