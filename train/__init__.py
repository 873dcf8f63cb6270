"""Training and evaluation runs. Users call them through `grevy train` and `grevy evaluate`."""
