"""The built-in bird's postures, authored from knowledge of birds."""
