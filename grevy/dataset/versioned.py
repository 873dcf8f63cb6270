"""JSON files that say which version of their format they have."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from grevy.errors import GrevyError


@dataclass(frozen=True)
class Versioned:
    """The content of such a file."""

    format_version: int

    @classmethod
    def of_file(cls, path: Path, version: int) -> Self:
        """Another `version` is refused first, since its other fields may differ. Other errors are the caller's."""
        text = path.read_text("utf-8-sig")
        if (found := msgspec.json.decode(text, type=Versioned).format_version) != version:
            raise GrevyError(f"{path} has format version {found}; this Grevy reads {version}. Upgrade Grevy.")
        return msgspec.json.decode(text, type=cls)
