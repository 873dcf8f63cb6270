"""The animal model: one mesh, skeleton and shape space format for every species."""
