"""Known animals before known cameras, for the fits to recover."""

import numpy as np

from generator.sampling import into_camera_frame
from grevy.geometry.camera import Camera
from grevy.model.poses import pose_prior
from grevy.prediction.result import Prediction

SIZE = 320


def photographed(model, azimuth, activity=None, seed=0, offsets=0):
    """One shape in a pose from the prior, seen from `azimuth` degrees in a photo of `SIZE` pixels."""
    rng, prior = np.random.default_rng(seed), pose_prior(model)
    pose = prior.draw(rng, prior.choose(rng, (activity,) if activity else ("stand", "walk", "graze")))
    betas = np.array(model.species["zebra"].kinds[0].betas_mean if model.species else ())
    deformation = (np.tensordot(betas, model.shape_dirs, 1) + offsets).astype(np.float32)
    camera = Camera.looking_at(np.array([0.2, 0, 0.9]), np.radians(azimuth), 0.15, 10, 3.4 * SIZE, SIZE)
    root = model.shaped(0 * betas, deformation).joints[0]
    pose, translation = into_camera_frame(pose, np.zeros(3), root, camera)
    photo = np.full((SIZE, SIZE, 3), 120, np.uint8)
    return Prediction(model, photo, np.array([0.0, 0, SIZE, SIZE]), camera.K, pose, translation, deformation)
