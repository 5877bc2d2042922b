import csv
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.images.files import touch
from vladdask.errors import InputError
from vladdask.images.listing import list_source

PATHS = ["a/1.jpg", "a/2.jpg", "b/3.jpg", "b/é.jpg"]
CLEAN = "path,label,split\na/1.jpg,007,train\na/2.jpg,NA,test\nb/3.jpg,None,\nb/é.jpg,,val\n"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return touch(tmp_path_factory.mktemp("labels") / "photos", *PATHS)


def labelled(source, text):
    file = source.removesuffix("photos") + "labels.csv"
    with open(file, "wb") as stream:
        stream.write(text if isinstance(text, bytes) else text.encode())
    return list_source(source, labels=file)


def moved(prefix):
    return CLEAN.replace("\na/", f"\n{prefix}a/").replace("\nb/", f"\n{prefix}b/")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("path,label,split", "File Name,CLASS,Set"),
        CLEAN.replace("label", "breed"),
        CLEAN.partition("\n")[2],
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace(",", " , ").replace("007", '"007"'),
        "Our photos, spring,\n,,\n" + CLEAN,
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("train", "Training").replace("val", "VALIDATION"),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace(".jpg", ".JPG"),
        CLEAN.replace(".jpg", ""),
        CLEAN.replace("a/", "").replace("b/", ""),
        moved("./"),
        moved("photos/"),
        moved("SOURCE/"),
        moved("C:/Users/x/pictures/").replace("/", "\\"),
    ],
)
def test_every_way_of_saving_gives_the_same_result(source, text):
    listing = labelled(source, text.replace("SOURCE", source))
    assert listing.labels == ["007", "NA", "None", None]
    assert listing.held_out == [False, True, False, True]
    assert listing.notes == []


@given(
    st.lists(st.text("ab7 ,;\t\"'=|猫", max_size=6), min_size=4, max_size=4),
    st.sampled_from(",;\t"),
)
def test_labels_survive_a_round_trip(source, labels, delimiter):
    with open(f"{source}.csv", "w", newline="", encoding="utf-8") as file:
        rows = [("path", "label"), *zip(PATHS, labels, strict=True)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    listing = list_source(source, labels=f"{source}.csv")
    assert listing.labels == [label.strip() or None for label in labels]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([7, 10, None, 7]),
        pa.array([7.0, 10.0, float("nan"), 7.0]),
        pa.array(["7", "10", "", "7"]).dictionary_encode(),
    ],
)
def test_parquet_labels_become_text(source, tmp_path, column):
    pq.write_table(pa.table({"id": range(4), "Label": column, "path": PATHS}), tmp_path / "l")
    assert list_source(source, labels=str(tmp_path / "l")).labels == ["7", "10", None, "7"]


def test_bad_rows_are_reported_by_number(source):
    rows = "a/1.jpg,x\ngone.jpg,x\n\na/2.jpg,x\na/1.jpg,y\na/2.jpg,x\nc/3.jpg,x\n"
    listing = labelled(source, "Title\npath,label\n" + rows)
    assert listing.labels == [None, "x", None, None]
    missing, disputed, unnamed = listing.notes
    assert missing.endswith("row 4 (gone.jpg); row 9 (c/3.jpg).")
    assert disputed.endswith("a/1.jpg ('x' in row 3, 'y' in row 7).")
    assert unnamed.endswith("no label: 2.")


def test_a_name_that_fits_two_files_labels_neither(tmp_path):
    source = touch(tmp_path / "photos", "a/1.jpg", "b/1.jpg", "b/2.jpg")
    listing = labelled(source, "path,label\n1.jpg,x\n2.jpg,y\n")
    assert listing.labels == [None, None, "y"]
    assert "several files" in listing.notes[0] and "row 2" in listing.notes[0]


def test_folders_give_the_splits_that_the_file_does_not(tmp_path):
    source = touch(tmp_path / "photos", "test/1.jpg", "train/2.jpg")
    assert labelled(source, "path,label\n1.jpg,x\n2.jpg,y\n").held_out == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs columns"),
        ("path,width,height\na/1.jpg,1,2\n", "Its columns: 'path', 'width', 'height'"),
        ("path,label,label\na/1.jpg,1,2\n", "two columns"),
        ("path,label\n", "no rows"),
        ("path,label\nx.jpg,1\n", r"x\.jpg \(row 2\) is not there"),
        ("path,label\na/1.jpg,big, dog\n", "Row 2 .* more cells"),
        ('path,label\na/1.jpg,"x\na/2.jpg,y\n', "Row 2 .* quote"),
        (CLEAN.replace("test", "later"), "Row 3 .* 'later'"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (b"PAR1 cut short", "Cannot read"),
    ],
)
def test_an_unusable_file_names_the_cause(source, text, message):
    with pytest.raises(InputError, match=message):
        labelled(source, text)


def test_a_missing_file_is_named(source):
    with pytest.raises(InputError, match=r"nothing\.csv: No such file"):
        list_source(source, labels=f"{source}/nothing.csv")
