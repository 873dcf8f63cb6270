"""Making an animal model from a rig, or from the files of SMAL or AVES."""
