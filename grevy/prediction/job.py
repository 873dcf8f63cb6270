"""A run of `grevy predict`."""

from grevy.annotations.records import Annotation, Category, Coco, with_photos
from grevy.console import progress_bar, say
from grevy.export.keypoint_map import load_keypoint_map
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import find_convention, keypoint_weights
from grevy.prediction.commands import Predict
from grevy.prediction.files import animal_files
from grevy.prediction.photos import list_photos
from grevy.prediction.predictor import Predictor
from grevy.prediction.recording import nothing, recording


def run(command: Predict, predictor: Predictor | None = None) -> None:
    """Predict all that can be, and then fail if anything could not. A `predictor` stands in for the checkpoint."""
    predictor = predictor or Predictor(
        command.checkpoint, command.device, command.batch, False, command.refinement, command.texture_size
    )
    source = _source(command, predictor.model)
    how = predictor.refinement
    refinement = how and {"over": how.over, "background": how.background, "steps": how.steps}
    triples = ((animal, photo, animal.box) for animal, photo in with_photos(source.animals, source.problems))
    with (
        recording(command.out, source, "predicted", model=predictor.model.name, refinement=refinement) as record,
        progress_bar("Predicting", len(source.animals), quiet=command.quiet) as show,
    ):
        for number, (animal, found) in enumerate(predictor.predict_tagged(triples), 1):
            if not found.sound:
                cause = "the network's answer is not finite, or lies behind the camera. Check the checkpoint."
                source.problems.append(f"Annotation {animal.id!r}, in {animal.photo.path}: {cause}")
                continue
            contents = None if command.no_pictures else animal_files(found, animal.category.convention)
            record.add(animal, found, contents, animal.photo.path.stem if command.coco is None else None)
            show(number)
    if not command.quiet:
        say(f"Predicted {record.count:,} animal{'s' * (record.count > 1)}: {record.folder.predictions}")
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
        raise nothing("predicted", problems)
    return Coco(animals[0].photo.path, animals, problems)
