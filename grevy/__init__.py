"""Synthetic animal datasets with exact 3D labels."""
