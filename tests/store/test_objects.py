import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from tests.runs import flip_bit, snapshot
from vladdask.errors import DamagedError, InputError
from vladdask.store import Store, layout
from vladdask.store.objects import Writer
from vladdask.store.records import seal

NAME = "scratch/example"


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "store")


@given(
    array=npst.arrays(
        st.sampled_from(["i1", "u1", "f2", "f4", "i8", "?", "S32"]),
        npst.array_shapes(min_side=0, max_dims=2, max_side=9),
    )
)
def test_any_array_comes_back(tmp_path_factory, array):
    store = Store.create(tmp_path_factory.mktemp("store"))
    found = store.read(store.write(NAME, {"a": array}))["a"]
    assert (found.dtype, found.shape) == (array.dtype, array.shape)
    assert found.tobytes() == array.tobytes()


@given(
    pieces=st.lists(st.integers(0, 9), min_size=1, max_size=5),
    chunk=st.integers(1, 7),
    span=st.tuples(st.integers(0, 30), st.integers(0, 30)),
)
def test_appended_rows_are_read_by_any_span(tmp_path_factory, pieces, chunk, span):
    store = Store.create(tmp_path_factory.mktemp("store"))
    whole = np.arange(2 * sum(pieces)).reshape(-1, 2)
    writer = Writer(store, NAME)
    for piece in np.split(whole, np.cumsum(pieces)[:-1]):
        writer.add({"a": piece}, chunk)
    assert not store.has(NAME)
    writer.finish({})
    np.testing.assert_array_equal(store.read(NAME).rows("a", *span), whole[slice(*span)])


def test_plain_zarr_reads_an_object(store):
    store.write(NAME, {"a": np.eye(3, dtype="f4")}, {"note": "é"})
    group = zarr.open(store.location, mode="r")[NAME]
    np.testing.assert_array_equal(group["a"][:], np.eye(3))
    assert group.attrs["attrs"] == {"note": "é"}


@pytest.mark.parametrize("file", ["a/c.0.0", "a/zarr.json", "zarr.json"])
@pytest.mark.parametrize(
    "damage",
    [flip_bit, lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:9])],
    ids=["flipped", "missing", "truncated"],
)
def test_damage_is_named_and_never_read(store, tmp_path, file, damage):
    store.write(NAME, {"a": np.zeros((4, 4))})
    damage(tmp_path / "store" / NAME / file)
    with pytest.raises(DamagedError, match=f"{NAME}/{file}"):
        store.read(NAME)["a"]


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    zarr.create_group(tmp_path / "theirs.zarr")
    before = snapshot(tmp_path)
    for place in (tmp_path, tmp_path / "thesis.txt", tmp_path / "theirs.zarr"):
        with pytest.raises(InputError, match="not a vladdask store"):
            Store.create(place)
    assert snapshot(tmp_path) == before


def test_a_later_format_is_refused(store):
    store.files.write(layout.RECORD, seal({"vladdask_format": layout.FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        Store.open(store.location)


def test_odd_characters_name_different_stores_on_s3(s3):
    for value, name in enumerate(["a#1", "a#2", "a b", "a%20b"]):
        Store.create(f"{s3}/{name}").write(NAME, {"a": np.array([value])})
    assert [Store.open(f"{s3}/{n}").read(NAME)["a"][0] for n in ("a#1", "a b")] == [0, 2]


def test_credentials_in_a_url_are_refused_without_being_repeated():
    with pytest.raises(InputError) as error:
        Store("s3://key:hunter2@bucket/store")
    assert "hunter2" not in str(error.value)
