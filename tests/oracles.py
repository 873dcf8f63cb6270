"""What the tests of prediction share: a photo of a known animal, and a stand-in network that knows it."""

import dataclasses

import cv2
import numpy as np
import torch
from scipy import ndimage

from grevy import Prediction
from grevy.frame import Frame
from grevy.geometry.camera import Camera
from grevy.geometry.rotation import rotation_matrix
from grevy.model.atlas import atlas
from grevy.model.body import Body, Variables
from grevy.networks.design import Design
from grevy.networks.network import Output

BOX = np.array([131.0, 62, 311, 240])
DESIGN = Design("flat", "test_resnet", size=128, margin=0.1, width=16, features=32)
SIDE = 311 * 1.2
K = np.array([[900, 0, 131 + 311 / 2 - 0.5], [0, 900, 62 + 240 / 2 - 0.5], [0, 0, 1]])
GRASS = (40, 160, 30)


def colour_of(points):
    """A smooth coat, the same on both sides, from (N, 3) places on the template."""
    return np.column_stack(
        [150 + 90 * np.sin(9 * points[:, 0]), 60 + 0 * points[:, 1], 150 + 90 * np.sin(7 * points[:, 2])]
    )


def lopsided(model):
    """A lopsided animal in that coat on green, in a 520 × 330 photo whose camera looks at the centre of `BOX`."""
    rng = np.random.default_rng(0)
    pose = rng.normal(0, 0.07, (len(model.joints), 3))
    view = Camera.looking_at(np.array([0, 0, 0.8]), 1.2, 0.15, 7, 900, 100)
    pose[0] = cv2.Rodrigues(view.R)[0].ravel()
    offsets = 0.04 * np.sin(3 * model.template[:, [1, 2, 0]] + 1)
    translation = view.from_world(model.joints[0]) - model.joints[0]
    blank = Prediction(model, np.zeros((330, 520, 3), np.uint8), BOX, K, pose, translation, offsets)
    frame = Frame(model, Camera(K, np.eye(3), np.zeros(3), 520, 330), [blank.vertices])
    photo = np.full((330, 520, 3), GRASS, np.uint8)
    colours = colour_of(model.template[model.faces].mean(axis=1))
    photo[frame.window.slices][frame.face >= 0] = colours[frame.face[frame.face >= 0]]
    return dataclasses.replace(blank, photo=photo)


class Oracle:
    """Answers with the truth or with its mirror image. If `strict`, it checks that the crop shows just that."""

    def __init__(self, truth, strict=False, flow=False):
        self.design, self.body, self.strict, self.flow, self.batches = DESIGN, Body(truth.model), strict, flow, []
        model, x, y = truth.model, np.diag([-1, 1, 1]), np.diag([1, -1, 1])
        turns, pivot = rotation_matrix(truth.pose), truth.rest.joints[0]
        other = y @ turns[model.joint_mirror] @ y
        other[0] = x @ turns[0] @ y
        self.answers = [
            Variables(*(torch.tensor(np.array([value]), dtype=torch.float32) for value in (*values, 1800 / SIDE)))
            for values in [
                (truth.deformation, turns, truth.translation),
                (truth.deformation[model.mirror] @ y, other, x @ (pivot + truth.translation) - y @ pivot),
            ]
        ]

    def predict(self, images, thorough):
        self.batches.append(len(images))
        answers = [self._matching(image) if self.strict else self.answers[0] for image in images]
        variables = Variables(*map(torch.cat, zip(*answers, strict=True)))
        flow = None
        if self.flow:
            texels, flow = atlas(self.body.model, 128), torch.full((len(images), 128, 128, 2), -1.0)
            for own, places in zip(flow, variables.project(self.body(variables)[0]), strict=True):
                own[torch.tensor(texels.mask)] = torch.tensor(texels.sample(places.numpy()))
        return Output(torch.zeros(len(images), 32), variables, flow, torch.ones(len(images), 40))

    def _matching(self, image):
        cover = ((GRASS[1] - 255 * image[1].numpy()) / 100).clip(0, 1)
        cover[:10] = cover[-20:] = cover[:, :3] = 0  # beyond the photo
        errors = []
        for answer in self.answers:
            camera = Camera(answer.intrinsics(128)[0].numpy(), np.eye(3), np.zeros(3), 128, 128)
            frame = Frame(self.body.model, camera, [self.body(answer)[0][0].numpy()])
            centre = (np.array(ndimage.center_of_mass(frame.samples.face >= 0)) - 1) / 3 + frame.window[1::-1]
            errors.append(np.abs(centre - ndimage.center_of_mass(cover)).max())
        assert min(errors) < 0.05 and max(errors) > 1
        return self.answers[np.argmin(errors)]
