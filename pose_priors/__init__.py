"""Pose priors, gaits and joint limits over named joints."""

from pose_priors.prior import Footing, Place, PosePrior
from pose_priors.registry import PRIOR_NAMES, built_in_prior
from pose_priors.skeleton import Skeleton

__all__ = ["PRIOR_NAMES", "Footing", "Place", "PosePrior", "Skeleton", "built_in_prior"]
