"""Labels in any format that Grevy reads."""

from collections.abc import Sequence
from pathlib import Path

from grevy.annotations.aves import aves_files, aves_lists
from grevy.annotations.categories import EVERY
from grevy.annotations.deeplabcut import deeplabcut_lists
from grevy.annotations.options import LEAST_LIKELIHOOD
from grevy.annotations.reader import read_coco, read_lists
from grevy.annotations.records import Coco
from grevy.annotations.smalr import landmark_table, smalr_lists
from grevy.errors import GrevyError
from grevy.export.keypoint_map import load_keypoint_map
from grevy.files import user_path
from grevy.model.animal import AnimalModel

TABLES = (".csv", ".tsv", ".txt")
_INSTEAD = {
    ".mat": "Give the folder that holds the photos, with annotations/ and bgsub/ in it.",
    ".h5": "Give DeepLabCut's CSV instead.",
    ".xlsx": "Save it as CSV in UTF-8.",
}


def read_labels(
    path: str | Path,
    model: AnimalModel,
    *,
    images: str | Path | None = None,
    keypoint_map: str | Path | None = None,
    categories: Sequence[str] = (),
    least_likelihood: float = LEAST_LIKELIHOOD,
    photos: bool | None = None,
) -> Coco:
    """The animals in a COCO file, in DeepLabCut's CSV, or in a folder in SMALR's layout or the AVES release's.

    DeepLabCut's predictions below `least_likelihood` are unlabelled. The rest is as in `read_coco`.
    """
    coco = Coco(user_path(path), [])
    is_folder, suffix = coco.path.is_dir(), coco.path.suffix.lower()
    if not is_folder and suffix in _INSTEAD:
        raise GrevyError(f"{coco.path} is not in a format that Grevy reads. {_INSTEAD[suffix]}")
    if not is_folder and suffix not in TABLES:
        return read_coco(path, model, images=images, keypoint_map=keypoint_map, categories=categories, photos=photos)
    table = None if keypoint_map is None else load_keypoint_map(user_path(keypoint_map), model)
    if files := aves_files(coco.path):
        if images is not None or photos:
            raise GrevyError(
                f"{coco.path} holds the labels of the AVES release, which have no photos. Give a COCO file."
            )
        return read_lists(aves_lists(coco, files), coco, model, None, table, categories, photos=False)
    if categories and tuple(categories) != EVERY:
        raise GrevyError(f"--category goes only with a COCO file, not with {coco.path}.")
    if not is_folder:
        lists = deeplabcut_lists(coco, model.name, least_likelihood, user_path(images or coco.path.parent))
        return read_lists(lists, coco, model, images, table, photos=photos)
    if images is not None:
        raise GrevyError(f"--images does not go with SMALR's layout, as in {coco.path}: the photos are in the folder.")
    lists = smalr_lists(coco, model.name, None if table else model.landmark_names)
    table = table or landmark_table(lists.categories[0]["keypoints"], model)
    return read_lists(lists, coco, model, None, table, photos=photos)
