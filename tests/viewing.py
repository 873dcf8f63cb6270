"""What the viewer's tests share: a server, and datasets with something wrong in them."""

import dataclasses
import shutil
from contextlib import contextmanager

import cv2
import numpy as np

import grevy
from generator.labels import label_animal
from grevy.dataset.format import finished_spans, subject_path
from grevy.dataset.sealed import open_file, writing
from grevy.dataset.shard import ShardWriter
from grevy.frame import Frame
from grevy.viewer.index import Index
from grevy.viewer.results import Results
from grevy.viewer.server import serving
from grevy.viewer.source import Source

MARKUP = "<img src=x onerror=alert(1)><b>bold"


def copy_of(dataset, place):
    """A copy, and the paths of its shards."""
    shutil.copytree(dataset, place)
    return place, [span.path(place) for span in finished_spans(place)]


def indexed(path, predictions=None):
    source = Source(path)
    index = Index(source, predictions and Results(predictions, source))
    index.update()
    return index


@contextmanager
def served(path, predictions=None):
    """Gives the port."""
    with serving(indexed(path, predictions), 0) as port:
        yield port


@contextmanager
def altering(path):
    """Gives a shard or a subject file to change, and seals it again, as if it had been written that way."""
    with open_file(path) as old:
        path.unlink()
        with writing(path) as new:
            new.attrs.update(old.attrs)
            for name in old:
                old.copy(name, new)
            yield new


def rename_kind(root, subject, kind):
    with altering(subject_path(root, subject)) as file:
        file.attrs["kind"] = kind


def add_companions(root):
    """Give each sample of the first shard a second animal, which stands before the first and to its right."""
    dataset = grevy.open_dataset(root)
    span, model = dataset.spans[0], dataset.model
    writer = ShardWriter(model, dataset.scene(0).camera.width)
    for i in range(span.size):
        scene = dataset.scene(i)
        moved = scene.animals[0].translation + np.float32([0.3, 0, -2.5])
        animals = (scene.animals[0], dataclasses.replace(scene.animals[0], subject=2, translation=moved))
        frame = Frame(model, scene.camera, [a.posed(model, dataset.subject(a.subject)).vertices for a in animals])
        image = cv2.imencode(".png", dataset[i]["image"][..., ::-1])[1].tobytes()
        writer.add(i, dataclasses.replace(scene, animals=animals), image, [label_animal(frame, a) for a in (0, 1)])
    span.path(root).unlink()
    writer.write(span.path(root))
