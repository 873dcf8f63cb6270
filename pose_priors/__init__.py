"""Pose priors, gaits and joint limits over named joints."""
