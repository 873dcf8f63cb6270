"""Fitting the model to evidence. It needs torch."""
