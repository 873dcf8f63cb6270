"""The pose priors that a model can name."""

from collections.abc import Callable

from pose_priors.bird.prior import bird_prior
from pose_priors.equid.prior import equid_prior
from pose_priors.prior import PosePrior
from pose_priors.skeleton import Skeleton

_BUILDERS: dict[str, Callable[[Skeleton], PosePrior]] = {"equid": equid_prior, "bird": bird_prior}
PRIOR_NAMES = tuple(_BUILDERS)


def built_in_prior(name: str, skeleton: Skeleton) -> PosePrior:
    """Act out the gaits and postures called `name` on `skeleton`, and learn a prior from them.

    Raises KeyError for a name outside `PRIOR_NAMES`, and for a joint or landmark that the skeleton lacks.
    """
    return _BUILDERS[name](skeleton)
