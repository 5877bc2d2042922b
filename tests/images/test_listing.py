import errno
import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import boto3
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.images.files import touch
from vladdask.config.operation import Limits
from vladdask.errors import InputError, TransientError, UnreadableImageError
from vladdask.images import bucket_keys
from vladdask.images.layout import Layout
from vladdask.images.listing import list_images, list_source
from vladdask.images.reading import read_ahead, read_image, read_location

ODD_NAMES = [
    "café",
    "猫",
    "a b",
    "[x]",
    "a*",
    "#1",
    "50%",
    "a%20b",
    "<b>",
    "q?x=1",
    "a+b&c",
    "a\\b",
]
CLUTTER = [
    "a/._x.jpg",
    ".DS_Store",
    "a/Thumbs.db",
    "__MACOSX/a/x.jpg",
    "a/.ipynb_checkpoints/x.jpg",
    "@eaDir/x.jpg/SYNOPHOTO_THUMB_S.jpg",
    "README",
    "docs/README.md",
    "a/x.jpg.xmp",
    "old.zarr/zarr.json",
    "old.zarr/shards/c/0",
]


@pytest.mark.parametrize(
    "expected",
    [
        {"a/1.jpg": "a", "b/deep/er/2.jpg": "b"},
        {"1.jpg": None, "2.jpg": None},
        {"a/1.jpg": "a", "a/old/2.jpg": "a"},
        {"wrap/wrap/a/1.jpg": "a", "wrap/wrap/b/2.jpg": "b"},
        {"cover.jpg": None, "wrap/3.jpg": None, "wrap/a/1.jpg": "a", "wrap/b/2.jpg": "b"},
        {"1.jpg": None, "a/1.jpg": "a", "b/2.jpg": "b"},
        {"a/1.JPG": "a", "a/2.Jpeg": "a", "b/3.jfif": "b", "b/9f2c": "b", "b/4.jpg?w=9": "b"},
        {"a/scan.001": "a", "b/scan.002": "b"},
        {"bus/1.jpg": "bus", "test/2.jpg": "test", "train/3.jpg": "train"},
        {"bus/1.jpg": "bus", "train/steam/3.jpg": "train"},
        {"train/a/1.jpg": "a", "train/b/2.jpg": "b"},
        {"train/a/1.jpg": "a", "train/b/2.jpg": "b", "val/a/x/3.jpg": "a*", "test/4.jpg": "*"},
        {"w/Training/a/1.jpg": "a", "w/Validation/a/2.jpg": "a*", "w/extra/3.jpg": None},
        {"s_train/s/a/1.jpg": "a", "s_train/s/b/2.jpg": "b", "s_test/s/b/3.jpg": "b*"},
        {"train/1.jpg": None, "test/2.jpg": "*"},
    ],
)
def test_layouts(tmp_path, expected):
    """A star marks an image that is held out."""
    listing = list_source(touch(tmp_path, *expected))
    assert listing.paths == sorted(expected)
    places = zip(listing.paths, listing.labels, listing.held_out, strict=True)
    assert {path: (label or "") + "*" * held or None for path, label, held in places} == expected


@given(st.lists(st.lists(st.sampled_from("abc"), max_size=3)), st.booleans())
def test_labels_stay_as_a_collection_grows(added, wrapped):
    top = "photos/" if wrapped else ""
    more = [top + "".join(f"{name}/" for name in folder) for folder in added]
    layout = Layout([f"{top}a/", f"{top}b/x/", *more])
    assert [layout.place(f"{top}a/"), layout.place(f"{top}b/x/")] == [("a", False), ("b", False)]


def test_clutter_is_ignored(tmp_path):
    source = touch(tmp_path, "a/x.jpg", "b/y.png", "new/part", *CLUTTER)
    os.mkfifo(tmp_path / "a/pipe.jpg")
    listing = list_source(source, exclude=[f"{source}/new"])
    assert (listing.paths, listing.labels, listing.notes) == (
        ["a/x.jpg", "b/y.png"],
        ["a", "b"],
        [],
    )
    with pytest.raises(UnreadableImageError, match="not a regular file"):
        read_image(source, "a/pipe.jpg", Limits())


def test_a_stray_file_does_not_change_the_layout(tmp_path):
    listing = list_source(touch(tmp_path, "w/a/1.jpg", "w/b/2.jpg", "meta/classes"))
    assert listing.labels == [None, "a", "b"]


def test_formats_that_are_not_read_are_counted(tmp_path):
    listing = list_source(touch(tmp_path, "1.jpg", "1.CR2", "2.cr2"))
    assert listing.notes == ["Left out, as their formats are not read: 2 .cr2."]


def test_odd_names_are_unchanged(tmp_path):
    source = touch(tmp_path, *(f"{name}/{name}.jpg" for name in ODD_NAMES))
    listing = list_source(source)
    assert sorted(listing.labels) == sorted(ODD_NAMES)
    assert [read_location(image, Limits()) for image in list_images(source)] == [b""] * 12


def test_names_that_are_not_utf8_are_escaped_and_still_read(tmp_path):
    name = os.fsdecode(b"caf\xe9/\xff\xc3\xa9.jpg")
    source = touch(tmp_path, name, "literal/\\xe9.jpg")
    (tmp_path / name).write_bytes(b"found")
    listing = list_source(source)
    assert listing.paths == ["caf\\xe9/\\xffé.jpg", "literal/\\xe9.jpg"]
    assert [read_image(source, path, Limits()) for path in listing.paths] == [b"found", b""]


def test_links_are_followed_once(tmp_path):
    touch(tmp_path, "source/b/1.jpg", "elsewhere/2.jpg", "neighbour/3.jpg")
    source = tmp_path / "source"
    for link, target in {
        "a": "b",
        "b/loop": "..",
        "b/up": "../..",
        "c": "../elsewhere",
        "d": "../elsewhere",
        "b/copy.jpg": "1.jpg",
        "b/broken.jpg": "nothing.jpg",
        "b/self.jpg": "self.jpg",
    }.items():
        (source / link).symlink_to(target)
    paths = list_source(str(source)).paths
    assert paths == ["b/1.jpg", "b/broken.jpg", "b/copy.jpg", "b/self.jpg", "c/2.jpg"]
    with pytest.raises(UnreadableImageError, match="broken link") as caught:
        read_image(str(source), "b/broken.jpg", Limits())
    assert caught.value.transient


def failing_folder(monkeypatch, code):
    # Permissions do not bind root, whom tests often run as.
    scandir = os.scandir

    def failing(folder):
        if str(folder).endswith("/b/"):
            raise OSError(code, os.strerror(code))
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", failing)


def test_a_forbidden_folder_is_skipped_with_a_reason(tmp_path, monkeypatch):
    source = touch(tmp_path, "a/1.jpg", "b/2.jpg")
    failing_folder(monkeypatch, errno.EACCES)
    listing = list_source(source)
    assert listing.paths == ["a/1.jpg", "b/"]
    assert "Permission denied" in listing.notes[0]
    with pytest.raises(UnreadableImageError, match="folder"):
        read_image(source, "b/", Limits())


def test_a_vanished_folder_is_noted_and_a_failing_disk_stops_the_run(tmp_path, monkeypatch):
    source = touch(tmp_path, "a/1.jpg", "b/2.jpg")
    failing_folder(monkeypatch, errno.ENOENT)
    assert "b/ vanished" in list_source(source).notes[0]
    failing_folder(monkeypatch, errno.EIO)
    with pytest.raises(TransientError, match="Input/output error"):
        list_source(source)


def test_a_stamp_changes_with_the_file_alone(tmp_path):
    source = touch(tmp_path, "1.jpg", "2.jpg")
    before, status = list_source(source).stamps, os.stat(tmp_path / "1.jpg")
    (tmp_path / "new").touch()
    os.utime(tmp_path / "new", ns=(status.st_atime_ns, status.st_mtime_ns))
    os.replace(tmp_path / "new", tmp_path / "1.jpg")
    after = list_source(source).stamps
    assert after[0] != before[0] and after[1] == before[1]


def test_a_missing_or_empty_source_says_so(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        list_source(str(tmp_path / "nothing"))
    with pytest.raises(InputError, match=r"no images .* end in \.pdf"):
        list_source(touch(tmp_path, "a/x.pdf"))
    with pytest.raises(InputError, match="not a folder"):
        list_source(str(tmp_path / "a/x.pdf"))


def put(s3, objects):
    client = boto3.client("s3")
    with ThreadPoolExecutor(2) as pool:
        bucket = s3.removeprefix("s3://")
        list(pool.map(lambda k: client.put_object(Bucket=bucket, Key=k, Body=objects[k]), objects))


def test_a_bucket_reads_like_a_folder(s3):
    paths = sorted(f"{name}/{name}.jpg" for name in ODD_NAMES)
    others = {f"my photos/{path}": b"x" for path in (*CLUTTER, "new/part")}
    put(s3, {f"my photos/{path}": path.encode() for path in paths} | others)
    put(s3, {"my photos/": b"", "my photos/a b/": b"", "my photos2/x.jpg": b""})
    put(s3, {"labels #1.csv": b"path,label\n#1/#1.jpg,one\n"})
    source = f"{s3}/my photos"
    listing = list_source(source, exclude=[f"{source}/new"])
    assert listing.paths == paths
    assert [read_image(source, path, Limits()).decode() for path in paths] == paths
    assert list_source(source, labels=f"{s3}/labels #1.csv").labels[0] == "one"
    assert list_images(f"{source}/#1") == [f"{source}/#1/#1.jpg"]
    assert list_images(f"{source}/a%20b") == [f"{source}/a%20b/a%20b.jpg"]

    put(s3, {f"my photos/{paths[0]}": paths[0].upper().encode()})
    stamps = list_source(source, exclude=[f"{source}/new"]).stamps
    assert stamps[0] != listing.stamps[0] and stamps[1:] == listing.stamps[1:]
    with pytest.raises(UnreadableImageError, match="no such file"):
        read_image(source, "gone.jpg", Limits())
    with pytest.raises(UnreadableImageError, match="max_file_bytes"):
        read_image(source, paths[0], Limits(max_file_bytes=2))
    with pytest.raises(InputError, match="no images"):
        list_source(f"{s3}/nothing")
    with pytest.raises(InputError, match="does not exist"):
        list_source(f"{s3}-missing")


def test_reading_ahead_keeps_the_order_and_each_files_own_error(s3):
    paths = [f"{n}.jpg" for n in range(20)]
    put(s3, {path: path.encode() for path in paths if path != "3.jpg"})
    remaining = iter(paths)
    reads = read_ahead(s3, remaining, Limits())
    assert [next(reads)() for _ in range(3)] == [b"0.jpg", b"1.jpg", b"2.jpg"]
    with pytest.raises(UnreadableImageError, match="no such file"):
        next(reads)()
    assert next(remaining) == "11.jpg"
    assert [read().decode() for read in reads] == paths[4:11] + paths[12:]


def test_a_key_that_is_no_path_is_named(s3):
    put(s3, {"a/1.jpg": b"x", "a//2.jpg": b"x"})
    with pytest.raises(InputError, match=r"a//2\.jpg"):
        list_source(s3)


def put_quickly(s3, keys):
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    for key in keys:
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(s3.removeprefix("s3://"), key, b"x")


@pytest.mark.parametrize(("folders", "listings"), [(1, 2), (2, 3), (1050, 1)])
def test_a_bucket_is_listed_by_folder_where_they_are_large(s3, monkeypatch, folders, listings):
    keys = [f"{n % folders}/{n}.jpg" for n in range(1050)]
    put_quickly(s3, keys)
    spy = Mock(wraps=bucket_keys._list_folder)
    monkeypatch.setattr(bucket_keys, "_list_folder", spy)
    assert list_source(s3).paths == sorted(keys)
    assert spy.call_count == listings


@pytest.mark.parametrize(("prefix", "stray"), [("", []), ("a b/", []), ("", ["/x.jpg"])])
def test_listing_by_folder_gives_the_same_keys(s3, monkeypatch, prefix, stray):
    keys = [f"{name}/{inner}/{n}.jpg" for name in ODD_NAMES for inner in "xy" for n in range(2)]
    put_quickly(s3, [prefix + key for key in (*keys, "0/", "0/a.jpg", "top.jpg", *stray)])
    source = f"{s3}/{prefix}".rstrip("/")
    whole = sorted(bucket_keys.list_keys(source))
    monkeypatch.setattr(bucket_keys, "PAGE", 3)
    monkeypatch.setattr(bucket_keys, "LARGE_FOLDER", 1)
    assert sorted(bucket_keys.list_keys(source)) == whole
    assert {*keys, "top.jpg"} <= {path for path, _, _ in whole}
