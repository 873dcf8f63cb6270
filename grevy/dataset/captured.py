"""A folder of captured subjects, as `grevy capture` writes it. docs/capturing.md describes it for users."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec

from grevy.dataset.format import MODEL
from grevy.dataset.sealed import USER_BLOCK, is_intact, open_file, reading
from grevy.dataset.subjects import load_subject
from grevy.dataset.versioned import Versioned
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from grevy.model.storage import fingerprint, load_model
from grevy.model.subject import Subject

FORMAT_VERSION = 1
INDEX = "subjects.json"
KIND = "captured"
REPAIR = "Delete it, and run the same `grevy capture` again if you want it back."


@dataclass(frozen=True)
class Index(Versioned):
    """What all subjects of a folder have in common. It does not list them, so that their files may come and go."""

    grevy_version: str
    model: str
    model_sha256: str
    species: str
    texture_size: int

    @classmethod
    def read(cls, root: Path) -> "Index":
        """That of the folder `root`."""
        path = root / INDEX
        try:
            return cls.of_file(path, FORMAT_VERSION)
        except (FileNotFoundError, NotADirectoryError) as error:
            cause = f"it has no {INDEX}" if root.is_dir() else "there is no such folder"
            raise GrevyError(f"{root} holds no captured subjects: {cause}. Give the --out of grevy capture.") from error
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            raise GrevyError(f"{path} is not a readable index of captured subjects: {error}.") from error


@dataclass(frozen=True)
class Captured:
    """The subjects that a folder held when it was opened. It is small, and can be sent to other processes."""

    root: Path
    index: Index
    seals: dict[str, bytes]
    """Each file's name and checksum, in the subjects' order."""

    @classmethod
    def open(cls, root: Path, most: int | None = None) -> "Captured":
        """The first `most` subjects in `root`, or all, once they are found whole and of the folder's model."""
        root, index = root.absolute(), Index.read(root)
        _model(root / MODEL, index)
        return cls(root, index, {path.name: _checked(path, index) for path in subject_files(root)[:most]})

    def __len__(self) -> int:
        return len(self.seals)

    @property
    def model(self) -> AnimalModel:
        """The one that they were captured with."""
        return _model(self.root / MODEL, self.index)

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of the subjects in their order, whatever they are called."""
        return hashlib.sha256(b"".join(self.seals.values())).hexdigest()

    def subject(self, number: int) -> Subject:
        """Counted from 0."""
        path = self.root / list(self.seals)[number]
        if _checked(path, self.index) != self.seals[path.name]:
            raise GrevyError(f"{path} has changed during this run. Put it back, or start again with another --out.")
        return load_subject(path)


def subject_files(root: Path) -> list[Path]:
    """By name, and at least one."""
    if not (paths := list(filter(is_subject, root.iterdir()))):
        raise GrevyError(f"{root} has no subjects yet. Run the `grevy capture` that made it again, to finish it.")
    return sorted(paths, key=lambda path: path.name)


def is_subject(path: Path) -> bool:
    """By its name. Hidden files, such as macOS leaves on other systems' disks, are not."""
    return path.suffix.lower() == ".h5" and not path.name.startswith(".")


def read_notes(path: Path) -> dict[str, str]:
    """The attributes of a subject's file, which is checked for damage."""
    if not path.is_file() or not is_intact(path):
        raise GrevyError(f"{path} is {'damaged, or no subject' if path.exists() else 'missing'}. {REPAIR}")
    with reading(path), open_file(path) as file:
        return {name: str(value) for name, value in file.attrs.items()}


def _checked(path: Path, index: Index) -> bytes:
    notes = read_notes(path)
    if notes.get("model_sha256") != index.model_sha256:
        origin = f"another model, {notes['model']!r}," if "model" in notes else "no model that it names,"
        raise GrevyError(
            f"{path} was captured with {origin} and not with the {index.model!r} in {path.with_name(MODEL)}. "
            "Move it out of the folder, or capture it again with that --model."
        )
    with path.open("rb") as file:
        return file.read(USER_BLOCK)


@lru_cache(maxsize=2)
def _model(path: Path, index: Index) -> AnimalModel:
    model = load_model(path)
    if fingerprint(model) != index.model_sha256 or index.species not in model.species:
        raise GrevyError(
            f"{path} holds the model {model.name!r}, which is not the {index.model!r} of the species {index.species!r} "
            f"that {INDEX} names. Put the original files back, or capture the subjects again."
        )
    return model
