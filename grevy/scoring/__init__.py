"""Scores and predictions as files, which `grevy evaluate` and the viewer share. Nothing here needs torch."""
