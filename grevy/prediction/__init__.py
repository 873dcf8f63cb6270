"""From photos to 3D animals. Only `predictor` and `job` need torch."""
