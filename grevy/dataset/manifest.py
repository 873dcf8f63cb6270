"""`dataset.json`: what a dataset is meant to hold, and what it was made from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from grevy.dataset.format import FORMAT_VERSION, MANIFEST
from grevy.dataset.versioned import Versioned
from grevy.errors import GrevyError
from grevy.files import publish


@dataclass(frozen=True)
class Manifest(Versioned):
    """Written before the first shard, and again only when the counts change."""

    grevy_version: str
    subjects: int
    per_subject: int
    settings: dict[str, Any]
    """Every option that bears on the samples. Files are given by name, not by path."""
    sources: dict[str, str]
    """Fingerprints of the model, the backgrounds and the stage."""
    resized_from: tuple[int, int] | None = None
    """The counts before they last changed. Parts share out what was added then apart from the rest."""

    @property
    def counts(self) -> tuple[int, int]:
        """Subjects, and samples of each."""
        return self.subjects, self.per_subject

    def save(self, root: Path) -> None:
        """Write it into the folder `root`."""
        publish(root / MANIFEST, msgspec.json.format(msgspec.json.encode(self)) + b"\n", replace=True)


def load_manifest(root: Path) -> Manifest:
    """Read the manifest of the dataset at `root`."""
    path = root / MANIFEST
    try:
        return Manifest.of_file(path, FORMAT_VERSION)
    except (FileNotFoundError, NotADirectoryError) as error:
        cause = f"it has no {MANIFEST}" if root.is_dir() else "there is no such folder"
        raise GrevyError(f"{root} is not a Grevy dataset: {cause}. Give the --out of generate-dataset.") from error
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise GrevyError(f"{path} is not a readable Grevy manifest: {error}.") from error
