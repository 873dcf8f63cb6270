"""From photos and videos to 3D animals. Only `predictor`, and what runs it, needs torch."""
