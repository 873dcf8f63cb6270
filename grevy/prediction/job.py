"""A run of `grevy predict`."""

import os
from collections.abc import Sequence

from grevy.annotations.records import Annotation, Category, Coco, with_photos
from grevy.console import progress_bar, say
from grevy.errors import GrevyError
from grevy.export.keypoint_map import load_keypoint_map
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import find_convention, keypoint_weights
from grevy.prediction.commands import Predict
from grevy.prediction.files import animal_files
from grevy.prediction.folder import Folder
from grevy.prediction.photos import list_photos
from grevy.prediction.predictor import Predictor
from grevy.prediction.writer import writing_predictions


def run(command: Predict, predictor: Predictor | None = None) -> None:
    """Predict all that can be, and then fail if anything could not. A `predictor` stands in for the checkpoint."""
    predictor = predictor or Predictor(
        command.checkpoint, command.device, command.batch, False, command.refinement, command.texture_size
    )
    source = _source(command, predictor.model)
    folder = Folder(user_path(command.out), [source.path, *{animal.photo.path for animal in source.animals}])
    how = predictor.refinement
    refinement = how and {"over": how.over, "background": how.background, "steps": how.steps}
    triples = ((animal, photo, animal.box) for animal, photo in with_photos(source.animals, source.problems))
    done = set()
    with (
        writing_predictions(folder.predictions, model=predictor.model.name, refinement=refinement) as writer,
        progress_bar("Predicting", len(source.animals), quiet=command.quiet) as show,
    ):
        for number, (animal, found) in enumerate(predictor.predict_tagged(triples), 1):
            photo, box = animal.photo, tuple(animal.box.tolist())
            if not found.sound:
                cause = "the network's answer is not finite, or lies behind the camera. Check the checkpoint."
                source.problems.append(f"Annotation {animal.id!r}, in {photo.path}: {cause}")
                continue
            more: dict[str, object] = {} if animal.individual is None else {"individual_id": animal.individual}
            if not command.no_pictures:
                stem = photo.path.stem if command.coco is None else f"{photo.path.stem[:60]}_{animal.id}"
                contents = animal_files(found, animal.category.convention)
                more["files"] = folder.save(stem, [os.path.realpath(photo.path), box], contents)
            writer.add(found, animal.id, photo.id, photo.file_name, animal.category, **more)
            done.add((photo.file_name, box))
            show(number)
        if not done:
            raise _nothing(source.problems)
        if aside := folder.set_aside(done):
            say(f"The earlier {folder.predictions.name} had other animals, and is now {aside}.")
    if not command.quiet:
        say(f"Predicted {writer.count:,} animal{'s' * (writer.count > 1)}: {folder.predictions}")
    source.conclude(None if command.coco else "The list of photos")


def _source(command: Predict, model: AnimalModel) -> Coco:
    if command.coco is not None:
        return command.read(command.coco, model, labels=False)
    if command.keypoint_map is not None:
        convention = load_keypoint_map(user_path(command.keypoint_map), model)
    else:
        convention = find_convention(command.keypoints or model.keypoints)
        keypoint_weights(model, convention)  # refuses one that the model cannot give
    problems: list[str] = []
    category = Category(1, model.name, convention, convention.names)
    animals: list[Annotation] = list_photos(command.photos, command.box, category, user_path(command.out), problems)
    if not animals:
        raise _nothing(problems)
    return Coco(animals[0].photo.path, animals, problems)


def _nothing(problems: Sequence[str]) -> GrevyError:
    return GrevyError(problems[0] if len(problems) == 1 else "\n".join(["No animal was predicted.", *problems[:5]]))
