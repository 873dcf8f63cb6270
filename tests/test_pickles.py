"""The restricted readers of pickles and of torch's files."""

import contextlib
import pickle
import sys
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from releases import Chumpy, python2
from scipy import sparse

from grevy.errors import GrevyError
from importing.releases.pickles import entry, read_pickle, reading
from importing.releases.tensors import read_tensors

MATRIX = np.array([[0, 1.5, 0], [2, 0, 10 / 3]])
TABLE = {"plain": MATRIX, "chumpy": Chumpy(MATRIX), "sparse": sparse.csc_matrix(MATRIX), "word": "lbs"}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("pickles") / "a.pkl"


def read(file, content, *keys, shape=(2, 3)):
    file.write_bytes(content)
    with reading(file, "a test"):
        table = read_pickle(file)
        return [entry(table, key, *shape) for key in keys]


@pytest.fixture
def chumpy(monkeypatch):
    """A class that pickles by chumpy's name."""
    module = types.ModuleType("chumpy.ch")
    module.Ch = type("Ch", (), {"__module__": "chumpy.ch"})
    monkeypatch.setitem(sys.modules, "chumpy", module)
    monkeypatch.setitem(sys.modules, "chumpy.ch", module)
    return module.Ch


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("protocol", [0, 1, 2])
def test_python_2_streams_read_as_the_real_unpickler_reads_them(file, protocol, chumpy):
    content = python2(TABLE, protocol)
    real = pickle.loads(content, encoding="latin1")
    for theirs in (real["plain"], real["chumpy"].x, real["sparse"].toarray()):
        assert np.array_equal(theirs, MATRIX)
    for copy in (content, content.replace(b"\n", b"\r\n")):
        assert np.array_equal(read(file, copy, "plain", "chumpy", "sparse"), [MATRIX] * 3)


@pytest.mark.parametrize("protocol", range(6))
def test_files_saved_again_by_python_3(file, protocol, chumpy):
    table = {kind: getattr(sparse, f"{kind}_matrix")(MATRIX) for kind in ("coo", "csc", "csr")} | {"chumpy": chumpy()}
    table["chumpy"].x, table["chumpy"]._dirty_vars = MATRIX, {"x"}
    content = pickle.dumps(table | {"scalar": np.float64(1), "empty": np.zeros(0)}, protocol)
    assert np.array_equal(read(file, content, *table), [MATRIX] * 4)
    if protocol < 4:  # later ones store a name's length
        swaps = (b"numpy.core", b"numpy._core"), (b"numpy._core", b"numpy.core")
        assert all(np.array_equal(read(file, content.replace(*swap), "chumpy"), [MATRIX]) for swap in swaps)


@given(
    arrays.arrays(
        st.sampled_from(["<f8", ">f4", "<u4", ">i8", "u1"]), arrays.array_shapes(), elements=st.integers(0, 99)
    ),
    st.booleans(),
    st.integers(0, 5),
)
def test_any_array_of_numbers_comes_back(file, array, fortran, protocol):
    table = {"a": np.asfortranarray(array) if fortran else array}
    for content in (pickle.dumps(table, protocol), python2(table, protocol % 3)):
        assert np.array_equal(read(file, content, "a", shape=array.shape)[0], array)


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_that_would_run_something_is_refused_unrun(file, tmp_path, protocol):
    class Maker:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with pytest.raises(GrevyError, match=r"a\.pkl.*io\.open.*Nothing in it was run"):
        read(file, pickle.dumps({"a": MATRIX, "unused": Maker()}, protocol), "a")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"cthis\ns\n.", "'this.s', which is not allowed"),
        (b"(ithis\ns\n.", "'this.s', which is not allowed"),
        (b"cnumpy\nload\n.", "numpy.load"),
        (b"\x80\x04cnumpy\ndtype.__class__\n.", "not allowed"),
        (pickle.dumps({"a": np.array([None])}), "array of objects"),
        (pickle.dumps({"a": np.array(["word"])}), "not an array of numbers"),
        (python2({"a": MATRIX}).replace(b"I2\nI3\n", b"I2000000000\nI3000000000\n"), "claims a size"),
        (python2({"a": sparse.csc_matrix(MATRIX)}).replace(b"I2\nI3\n", b"I2000000000\nI3000000000\n"), "sparse"),
        (python2({"a": MATRIX * np.nan}), "not finite"),
        (python2({"a": MATRIX.T}), r"the shape \(3, 2\)"),
        (b"\x80\x05\x96" + (2**40).to_bytes(8, "little"), "cut short"),
        (b"Nr\xff\xff\xff\x7f.", "no entry"),
        (b"\x82\x01.", "damaged"),
        (b"})" + b"\x85" * 150_000 + b"Ns.", "damaged"),
        (b"", "cut short"),
    ],
    ids=range(15),
)
def test_unsound_pickles_get_a_message(file, content, cause):
    with pytest.raises(GrevyError, match=cause):
        read(file, content, "a")
    assert "this" not in sys.modules


def damaged(content, rng):
    copy = np.frombuffer(content, np.uint8).copy()
    copy[rng.integers(len(copy), size=rng.integers(1, 4))] = rng.integers(256)
    return copy.tobytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", [0, 2])
def test_cut_and_damaged_pickles_give_arrays_or_a_message(file, protocol):
    rng, content = np.random.default_rng(protocol), python2(TABLE, protocol)
    for end in range(0, len(content), 13):
        with pytest.raises(GrevyError, match=r"a\.pkl"):
            read(file, content[:end])
    for _ in range(200):
        with contextlib.suppress(GrevyError):
            assert np.isfinite(read(file, damaged(content, rng), "plain", "chumpy", "sparse")).all()


@pytest.mark.parametrize("zipped", [False, True])
def test_tensors_read_as_torch_saved_them(file, zipped):
    import torch

    whole = torch.arange(24.0).reshape(4, 6)
    table = {"whole": whole, "view": whole[1:, ::2].T, "long": torch.arange(3), "double": whole.double()}
    torch.save(table, file, _use_new_zipfile_serialization=zipped)
    found, content, rng = read_tensors(file), file.read_bytes(), np.random.default_rng(0)
    assert all(np.array_equal(found[key], tensor.numpy()) for key, tensor in table.items())
    for _ in range(100):
        file.write_bytes(damaged(content, rng))
        with contextlib.suppress(GrevyError), reading(file, "a test"):
            assert all(array.size <= 24 for array in read_tensors(file).values())
    torch.save({"layer": torch.nn.ReLU()}, file, _use_new_zipfile_serialization=zipped)
    with pytest.raises(GrevyError, match=r"ReLU.*not allowed"), reading(file, "a test"):
        read_tensors(file)
