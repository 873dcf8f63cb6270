"""How thick a model's parts are: the scale for whatever must be finer on a leg than on the barrel."""

import numpy as np

from grevy.model.animal import AnimalModel


def thickness(model: AnimalModel) -> np.ndarray:
    """(V,) about the radius of the body there: the middle principal extent of the skin that each joint moves."""
    shares = model.weights.T / np.maximum(model.weights.sum(0), 1e-9)[:, None]
    # einsum, because BLAS rounds these long sums differently with each number of threads.
    spread = model.template - np.einsum("jv,va->ja", shares, model.template)[:, None]
    variances = np.linalg.eigvalsh(np.einsum("jv,jva,jvb->jab", shares, spread, spread))
    return np.einsum("vj,j->v", model.weights, np.sqrt(2 * variances[:, 1].clip(0)))
