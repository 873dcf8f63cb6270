"""The networks that recover pose, shape and texture from a crop. They need torch."""
