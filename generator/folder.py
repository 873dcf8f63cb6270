"""Taking charge of the output folder: start a dataset there, or make sure that it holds the same one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from generator.backgrounds import Catalogue
from generator.options import PATHS
from grevy.dataset.format import BACKGROUNDS, MANIFEST, MODEL, SHARDS, SUBJECTS, finished_spans
from grevy.dataset.manifest import Manifest, load_manifest
from grevy.errors import GrevyError
from grevy.files import PARTIAL, publish, publishing
from grevy.folders import ELSEWHERE, check_destination, holding
from grevy.model.animal import AnimalModel
from grevy.model.storage import encode_model


def check_folder(root: Path) -> Manifest | None:
    """The manifest of the dataset at `root`, if there is one. A folder that holds something else, or that plainly
    cannot be written, is refused. This changes nothing."""
    check_destination(root, MANIFEST, "dataset")
    try:
        return load_manifest(root) if (root / MANIFEST).exists() else None
    except GrevyError as error:
        raise GrevyError(f"{error} {ELSEWHERE}") from error


@contextmanager
def claim_folder(root: Path, manifest: Manifest, model: AnimalModel, backgrounds: Catalogue) -> Iterator[None]:
    """Hold `root` for one run, with the dataset's fixed files in place."""
    with holding(root):
        manifest.save(root)
        resume = f"To resume it, repeat the settings in its {MANIFEST}"
        if differences := _differences(load_manifest(root), manifest):
            raise GrevyError(
                f"{root} holds a dataset that was made differently: {'; '.join(differences)}. Nothing was changed. "
                f"{resume if finished_spans(root) else 'It has no samples yet, so delete it'}, or choose another --out."
            )
        for folder in (root / SHARDS, root / SUBJECTS, root):
            folder.mkdir(exist_ok=True)
            for leftover in folder.glob(f".*{PARTIAL}"):
                leftover.unlink()
        if not (root / MODEL).exists():
            publish(root / MODEL, encode_model(model))
        if not (root / BACKGROUNDS).exists():
            with publishing(root / BACKGROUNDS) as temporary:
                backgrounds.save(temporary)
        yield


def _differences(stored: Manifest, wanted: Manifest) -> list[str]:
    """Files are compared by content, so that they may move."""
    found = [
        f"--{name.replace('_', '-')} was {stored.settings.get(name)}, not {value}"
        for name, value in wanted.settings.items()
        if name not in PATHS and stored.settings.get(name) != value
    ]
    for name in sorted(stored.sources.keys() | wanted.sources.keys()):
        if stored.sources.get(name) != wanted.sources.get(name):
            was = stored.settings.get(name)
            other = f"{'other' if name.endswith('s') else 'another'} {name.replace('_', ' ')}"
            found.append(f"it had {other}" + (f" ({was})" if was else ""))
    if stored.grevy_version != wanted.grevy_version:
        found.append(f"Grevy was version {stored.grevy_version}, not {wanted.grevy_version}")
    return found
