"""Pose priors, gaits and joint limits over named joints."""

from pose_priors.prior import Footing, PosePrior
from pose_priors.registry import PRIOR_NAMES, built_in_prior
from pose_priors.skeleton import Skeleton

__all__ = ["PRIOR_NAMES", "Footing", "PosePrior", "Skeleton", "built_in_prior"]
