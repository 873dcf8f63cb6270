"""The dataset generator."""
