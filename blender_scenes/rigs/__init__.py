"""Reading a rigged glTF, FBX or .blend file into plain data. `data` and `reader` import without bpy."""
