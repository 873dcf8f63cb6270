"""A run of `grevy predict`."""

from collections.abc import Iterable
from pathlib import Path

from grevy.allocator import loading
from grevy.annotations.records import Coco
from grevy.console import progress_bar, say
from grevy.errors import GrevyError
from grevy.export.keypoint_map import load_keypoint_map
from grevy.files import user_path
from grevy.folders import holding
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention, find_convention, keypoint_weights
from grevy.prediction.commands import Predict
from grevy.prediction.files import animal_files, described, jpeg
from grevy.prediction.folder import TABLE
from grevy.prediction.inputs import is_video, list_inputs
from grevy.prediction.overview import draw_all
from grevy.prediction.predictor import Predictor
from grevy.prediction.recording import Record, identity, nothing, recording
from grevy.prediction.shots import Answers, Finder, Shot, answered, listed_shots
from grevy.prediction.writer import with_keypoints

SHOWN_EMPTY = 10


def run(command: Predict, predictor: Predictor | None = None) -> None:
    """Predict all that can be, and then fail if anything could not. A `predictor` stands in for the checkpoint."""
    problems: list[str] = []
    files = _files(command, problems)
    predictor = predictor or _predictor(command)
    model, how = predictor.model, predictor.refinement
    info = {"model": model.name, "refinement": how and {k: v for k, v in vars(how).items() if k != "weights"}}
    shots: Iterable[Shot]
    if command.coco is not None:
        source = command.read(command.coco, model, labels=False)
        categories = {animal.category.id: animal.category for animal in source.animals}.values()
        names = [name for category in categories for name in with_keypoints(category, model).names]
        shots, total, finder = listed_shots(source), len({animal.photo for animal in source.animals}), None
    else:
        source, convention = Coco(files[0], [], problems), _convention(command, model)
        finder, photos = Finder(command, predictor, convention, problems), [f for f in files if not is_video(f)]
        shots, total, names = finder.photos(photos), len(photos), list(convention.names)
        if finder.detects:
            with loading():  # now, so that it fails before anything is written
                info |= vars(predictor.search) | {"detector": predictor.detector.name}
        elif not (command.whole or command.box):
            say(f"The detector knows no species of the model {model.name}, so each whole picture counts as one animal.")
    empty: list[Path] = []
    with (
        holding(user_path(command.out)),
        recording(command.out, source, "predicted", files, list(dict.fromkeys(names)), **info) as record,
    ):
        with progress_bar("Predicting", total, quiet=command.quiet or not total, unit="photos", warm=True) as show:
            for number, (shot, answers) in enumerate(answered(shots, predictor, source.problems), 1):
                _write_photo(shot, answers, record, command, finder is not None and finder.detects)
                empty += [shot.photo.path] * (not answers)
                show(number)
        for number, path in enumerate(videos := [file for file in files if is_video(file)], 1):
            from grevy.prediction.filming import predict_video

            assert finder is not None
            tracks = predict_video(path, command, predictor, finder, record, problems, f"Video {number}/{len(videos)}")
            empty += [path] * (tracks == 0)
    _report(empty, record, command, predictor)
    source.conclude(None if command.coco else "The list of files")


def _files(command: Predict, problems: list[str]) -> list[Path]:
    files = list_inputs(command.photos, problems)
    if command.photos and not files:
        raise nothing("predicted", problems)
    if command.box is not None and len(files) > 1:
        raise GrevyError(f"--box is for one file, and there are {len(files):,}. Give the boxes of many with --coco.")
    return files


def _predictor(command: Predict) -> Predictor:
    names = "device", "batch", "refinement", "texture_size", "search"
    return Predictor(command.checkpoint, **{name: getattr(command, name) for name in names})


def _convention(command: Predict, model: AnimalModel) -> Convention:
    if command.keypoint_map is not None:
        return load_keypoint_map(user_path(command.keypoint_map), model)
    convention = find_convention(command.keypoints or model.keypoints, model)
    keypoint_weights(model, convention)  # refuses one that the model cannot give
    return convention


def _write_photo(shot: Shot, answers: Answers, record: Record, command: Predict, numbered: bool) -> None:
    image, stem, end = record.add_image(shot.photo, **shot.keys), None, ".all.jpg"
    if pictures := bool(answers) and not command.no_pictures:
        photo = identity(shot.photo.path, image["file_size"], [animal.box.tolist() for animal, _ in answers])
        stem = record.folder.name(shot.photo.path.stem, photo, [end])
        conventions = [animal.category.convention for animal, _ in answers]
        picture = draw_all(shot.pixels, [found for _, found in answers], None, conventions)
        record.add_image(shot.photo, overlay=record.folder.write(stem, {end: jpeg(picture)})[0])
    for number, (animal, found) in enumerate(answers, 1):
        contents = animal_files(found, animal.category.convention) if pictures else None
        own = None if command.coco else f"{stem}_{number}" if numbered else stem
        record.add(animal, found, contents, own, **described(found))


def _report(empty: list[Path], record: Record, command: Predict, predictor: Predictor) -> None:
    if empty:
        for path in empty[:SHOWN_EMPTY]:
            say(f"No {' or '.join(predictor.classes)} was found in {path}.")
        if len(empty) > SHOWN_EMPTY:
            say(f"Nor in {len(empty) - SHOWN_EMPTY:,} more, which {record.folder.predictions.name} lists.")
        say(
            f"If one was missed, give a --threshold below {predictor.search.threshold:g}, or its --box, or --whole "
            "for a photo that is cropped to it."
        )
    if not command.quiet:
        say(f"Predicted {record.count:,} animal{'s' * (record.count != 1)}: {record.folder.path / TABLE}")
