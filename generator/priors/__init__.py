"""Learning a pose prior from fits to photos."""
