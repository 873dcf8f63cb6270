"""Model files: a compressed `.npz` of arrays, with everything else as JSON in the entry `header`."""

import dataclasses
import hashlib
import io
import zipfile
import zlib
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any, get_type_hints

import msgspec
import numpy as np

from grevy.dataset.format import MODEL
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from grevy.model.checks import check_model
from grevy.model.prior_file import prior_entries, prior_of_entries

FORMAT_VERSION = 1
MOST_BYTES = 2**29
"""Of a model's arrays, unpacked."""
BUILT_IN = Path(__file__).parent / "assets"
BUILT_IN_SPECIES = {"zebra": "equid", "horse": "equid", "bird": "bird"}
"""Each one's model there, so that no other need be opened."""
_ATTRIBUTE, _PRIOR = "attributes/", "prior/"
_BYTES = ("texture", _PRIOR + "header")
_REMEDY = "Use a sound copy, or make one from a rig, SMAL or AVES with `grevy import-model`."


def _entries(model: AnimalModel) -> dict[str, Any]:
    values = {f.name: getattr(model, f.name) for f in dataclasses.fields(model)}
    values |= {_ATTRIBUTE + name: array for name, array in values.pop("attributes").items()}
    if (prior := values.pop("own_prior")) is not None:
        values |= {_PRIOR + name: array for name, array in prior_entries(prior, model).items()}
    values["conventions"] = model.conventions or None
    values = {name: value for name, value in values.items() if value is not None}
    arrays = {
        name: value if name in _BYTES else value.astype(np.float32 if value.dtype.kind == "f" else np.int32)
        for name, value in values.items()
        if isinstance(value, np.ndarray)
    }
    header = {"format_version": FORMAT_VERSION} | {name: values[name] for name in values if name not in arrays}
    return {"header": np.frombuffer(msgspec.json.encode(header), np.uint8), **arrays}


def save_model(model: AnimalModel, file: Path | IO[bytes]) -> None:
    """Write `model`, with real arrays as float32 and indices as int32."""
    np.savez_compressed(file, **_entries(model))


def encode_model(model: AnimalModel) -> bytes:
    """The content of its file."""
    save_model(model, file := io.BytesIO())
    return file.getvalue()


def fingerprint(model: AnimalModel) -> str:
    """A SHA-256 of all that `model` holds, whatever file it came from."""
    digest = hashlib.sha256()
    for name, array in sorted(_entries(model).items()):
        digest.update(f"{name}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def load_model(path: str | Path, content: bytes | None = None) -> AnimalModel:
    """Read a model file, or the `content` of one that the file `path` carries. Nothing in it is run."""
    try:
        with zipfile.ZipFile(path if content is None else io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES >> 20} MiB")
        with np.load(path if content is None else io.BytesIO(content), allow_pickle=False) as file:
            arrays: dict[str, Any] = {name: np.ascontiguousarray(array) for name, array in file.items()}
        header = msgspec.json.decode(arrays.pop("header").tobytes(), type=dict)
        if (version := header.pop("format_version")) != FORMAT_VERSION:
            raise GrevyError(f"{path} is a model of format {version}, which needs a newer Grevy.")
        types = get_type_hints(AnimalModel)
        values: dict[str, Any] = {name: msgspec.convert(value, types[name]) for name, value in header.items()}
        attributes, prior = (
            {name.removeprefix(start): arrays.pop(name) for name in list(arrays) if name.startswith(start)}
            for start in (_ATTRIBUTE, _PRIOR)
        )
        values["own_prior"] = prior_of_entries(prior) if prior else None
        if unknown := [name for name in arrays if types.get(name) not in (np.ndarray, np.ndarray | None)]:
            raise ValueError(f"a model has no array {unknown[0]!r}")
        check_model(model := AnimalModel(**values, **arrays, attributes=attributes))
    except (
        *(OSError, EOFError, KeyError, MemoryError, RuntimeError, TypeError, ValueError),
        *(msgspec.DecodeError, zipfile.BadZipFile, zlib.error),
    ) as error:
        cause = f"the entry {error} is missing or unknown" if isinstance(error, KeyError) else error
        raise GrevyError(f"{path} is not a readable Grevy model: {cause}. {_REMEDY}") from error
    return model


def chosen_model(file: Path | None, species: str | None, usual: str | None = None) -> AnimalModel:
    """That of a command's --model, a file or a folder that carries one, or else the built-in one of its --species, or
    else of the `usual` species."""
    if file is None:
        species = usual if species is None else species
        return built_in_model() if species is None else built_in_model(species)
    path = user_path(file)
    path = path / MODEL if path.is_dir() else path
    try:
        state = path.stat()
    except OSError as error:
        raise GrevyError(
            f"Cannot read the model {path}: {error.strerror}. Give --model a file from `grevy import-model`, or the "
            "folder of a dataset that was made with it."
        ) from error
    model = _stored_model(path, (state.st_dev, state.st_ino, state.st_size, state.st_ctime_ns))
    model.only(species)
    return model


@lru_cache(maxsize=2)
def _stored_model(path: Path, state: tuple[int, ...]) -> AnimalModel:
    """The file is read again only when its `state` has changed."""
    return load_model(path)


def built_in_model(species: str = "zebra") -> AnimalModel:
    """The model that ships with Grevy for `species`."""
    if species not in BUILT_IN_SPECIES:
        raise GrevyError(f"There is no built-in species {species!r}. Choose from: {', '.join(BUILT_IN_SPECIES)}.")
    return _asset(BUILT_IN_SPECIES[species])


@cache
def _asset(name: str) -> AnimalModel:
    return load_model(BUILT_IN / f"{name}.npz")
