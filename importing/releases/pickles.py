"""Pickles, read as data. What a pickle asks to have called is only noted down, and arrays are made from the notes."""

import io
import math
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grevy.errors import GrevyError

MOST_BYTES, MOST_STEPS = 2**29, 1_000_000
"""Of a file, and of the instructions in a pickle. An array takes a few dozen, however large it is."""

ALLOWED = {
    "_codecs.encode": "bytes",
    "chumpy.ch.Ch": "chumpy",
    "collections.OrderedDict": "dict",
    "numpy.dtype": "dtype",
    "numpy.ndarray": "other",
    "torch._utils._rebuild_tensor_v2": "tensor",
    **{f"torch.{kind}Storage": kind for kind in ("Double", "Float", "Int", "Long")},
    **{f"{module}._reconstructor": "instance" for module in ("copy_reg", "copyreg")},
    **{f"{module}.{name}": "other" for module in ("__builtin__", "builtins") for name in ("bytes", "object", "set")},
    **{f"numpy.{core}.multiarray._reconstruct": "array" for core in ("core", "_core")},
    **{f"numpy.{core}.multiarray.scalar": "other" for core in ("core", "_core")},
    **{f"numpy.{core}.numeric._frombuffer": "buffer" for core in ("core", "_core")},
    **{f"scipy.sparse.{m}{kind}.{kind}_matrix": kind for m in ("", "_") for kind in ("coo", "csc", "csr")},
}
"""The names that a pickle may hold, and what each stands for. None of them is imported."""

_UNUSED = pickle.EXT1 + pickle.EXT2 + pickle.EXT4 + pickle.OBJ + pickle.INST + pickle.NEWOBJ_EX + pickle.READONLY_BUFFER


@dataclass(eq=False, repr=False)
class Note:
    """Stands for an allowed name, or for the result of calling it."""

    kind: str
    arguments: Any = None
    state: Any = None


@contextmanager
def reading(path: Path, what: str, remedy: str = "Use a sound copy.") -> Iterator[None]:
    """Whatever goes wrong with the content of `path`, which should be `what`, becomes a message."""
    try:
        yield
    except OSError as error:
        raise GrevyError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except (ValueError, pickle.UnpicklingError) as error:
        raise GrevyError(f"Cannot read {path} as {what}: {str(error).rstrip('.')[:300]}. {remedy}") from error
    except GrevyError:
        raise
    except Exception as error:  # damage can put any value in any place
        raise GrevyError(
            f"Cannot read {path} as {what}: it is damaged, cut short or laid out otherwise. {remedy}"
        ) from error


def content_of(path: Path) -> bytes:
    """The bytes of a file of no more than `MOST_BYTES`."""
    if path.exists() and not path.is_file():
        raise ValueError("it is not a file")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES >> 20} MiB")
    return path.read_bytes()


def read_pickle(path: Path) -> Any:
    """A pickle file's dicts, lists, strings and numbers, with a `Note` for all else. Tuples become lists."""
    content = content_of(path)
    # Up to protocol 3 a name ends in a bare line feed, so a file without any was converted on Windows.
    if content[:2] not in (b"\x80\x04", b"\x80\x05") and content.count(b"\n") == content.count(b"\r\n"):
        content = content.replace(b"\r\n", b"\n")
    return unpickle(io.BytesIO(content))


def unpickle(stream: io.BytesIO, stored: Callable[[Any], Any] | None = None) -> Any:
    """The next pickle in `stream`. `stored` gives what stands for a persistent id."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # of a bad escape in a string
        return _Reader(stream, stored).load()


def entry(table: Any, key: str, *shape: int | None, below: int | None = None) -> np.ndarray:
    """The array `table[key]`, as `checked` gives it."""
    if not isinstance(table, dict) or key not in table:
        raise ValueError(f"it has no entry {key!r}")
    return checked(table[key], key, *shape, below=below)


def checked(value: Any, name: str, *shape: int | None, below: int | None = None) -> np.ndarray:
    """`value` as float64 of that `shape`, where None is any length; or as int32 indices `below` a count."""
    if isinstance(value, Note) and value.kind in ("coo", "csc", "csr"):
        value = _dense(value, name, shape)
    array = _array(value, name)
    if array.ndim != len(shape) or any(due not in (None, n) for due, n in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{name} has the shape {array.shape}, and not {str(shape).replace('None', 'any')}")
    with np.errstate(invalid="ignore", over="ignore"):
        array = array.astype(np.float64)
    if not (array.size and (np.abs(array) < 1e20).all()):
        raise ValueError(f"{name} is empty, or holds a number that is not finite or far too large")
    if below is not None and not ((array >= 0) & (array < below) & (array % 1 == 0)).all():
        raise ValueError(f"{name} must hold whole numbers from 0 to {below - 1}")
    return array if below is None else array.astype(np.int32)


def _array(value: Any, name: str) -> np.ndarray:
    if isinstance(value, Note) and value.kind == "chumpy":
        value = value.state["x"]
    if isinstance(value, list) and all(isinstance(number, int | float) for number in value):
        return np.array(value, np.float64)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value
    if not (isinstance(value, Note) and value.kind in ("array", "buffer")):
        raise ValueError(f"{name} is not an array of numbers")
    if value.kind == "array":
        shape, dtype, fortran, data = value.state[-4:]
    else:
        data, dtype, shape, order = value.arguments
        fortran = order == "F"
    if isinstance(data, Note) and data.kind == "bytes":
        data = data.arguments[0]
    data, code = data.encode("latin1") if isinstance(data, str) else data, dtype.arguments[0]
    if code not in ("b1", "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"):
        raise ValueError(f"{name} is not an array of numbers")
    flat = np.frombuffer(data, (">" if dtype.state[1] == ">" else "<") + code)
    if not is_shape(shape) or math.prod(shape) != len(flat):
        raise ValueError(f"{name} claims a size that its data do not have")
    return flat.reshape(shape, order="F" if fortran else "C")


def is_shape(value: Any) -> bool:
    """Whether a pickle's `value` could be an array's shape or strides."""
    return isinstance(value, list) and len(value) < 8 and all(isinstance(n, int) and 0 <= n < 2**32 for n in value)


def _dense(matrix: Note, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    state = matrix.state
    if not is_shape(own := state.get("_shape", state.get("shape"))) or tuple(own) != shape:
        raise ValueError(f"{name} is a sparse matrix whose shape is not {shape}")
    data, dense = checked(state["data"], name, None), np.zeros(own)
    target = dense.T if matrix.kind == "csc" else dense
    if matrix.kind == "coo":
        rows, columns = state["coords"] if "coords" in state else (state["row"], state["col"])
        rows = checked(rows, f"{name}'s rows", len(data), below=len(target))
    else:
        starts = checked(state["indptr"], f"{name}'s indptr", len(target) + 1, below=len(data) + 1)
        rows, columns = starts.searchsorted(np.arange(len(data)), "right") - 1, state["indices"]
    np.add.at(target, (rows, checked(columns, f"{name}'s indices", len(data), below=target.shape[1])), data)
    return dense


class _Reader(pickle._Unpickler):
    """The standard library's unpickler in Python: the one in C allocates whatever a damaged index asks for."""

    stack: list[Any]

    def __init__(self, stream: io.BytesIO, stored: Callable[[Any], Any] | None) -> None:
        super().__init__(stream, encoding="latin1")
        self.steps, self.stored = 0, stored
        actions: dict[int, Any] = {code: act for code, act in super().dispatch.items() if code not in _UNUSED}
        actions |= dict.fromkeys(pickle.REDUCE + pickle.NEWOBJ, _Reader._call)
        actions |= {pickle.BUILD[0]: _Reader._build, pickle.BYTEARRAY8[0]: actions[pickle.BINBYTES8[0]]}
        actions[pickle.INST[0]] = _Reader._old_class
        self.dispatch = {code: _counted(action) for code, action in actions.items()}  # type: ignore[misc]

    def find_class(self, module: str, name: str) -> Note:
        if (full := f"{module}.{name}") not in ALLOWED:
            raise ValueError(f"it names {full[:80]!r}, which is not allowed in a model. Nothing in it was run")
        return Note(ALLOWED[full])

    def persistent_load(self, pid: Any) -> Any:
        if self.stored is None:
            raise ValueError("it refers to data outside itself")
        return self.stored(pid)

    def _call(self) -> None:
        arguments, kind = self.stack.pop(), self.stack.pop().kind
        if kind == "dtype" and arguments[0][0] in "OV":
            raise ValueError("it holds an array of objects, which is not allowed in a model. Nothing in it was run")
        self.stack.append({} if kind == "dict" else Note(arguments[0].kind if kind == "instance" else kind, arguments))

    def _build(self) -> None:
        state = self.stack.pop()
        if isinstance(self.stack[-1], Note):
            self.stack[-1].state = state

    def _old_class(self) -> None:
        load_name: Any = super().dispatch[pickle.GLOBAL[0]]
        load_name(self)  # which refuses the name, if it is not allowed
        raise ValueError("it holds an old-style class")


def _counted(action: Callable[[_Reader], None]) -> Callable[[_Reader], None]:
    def step(reader: _Reader) -> None:
        reader.steps += 1
        if reader.steps > MOST_STEPS:
            raise ValueError(f"it has more than {MOST_STEPS:,} instructions")
        action(reader)
        if reader.stack and isinstance(reader.stack[-1], tuple):  # hashing a deeply nested one overflows the C stack
            reader.stack[-1] = list(reader.stack[-1])

    return step
