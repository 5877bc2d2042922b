"""A real store of a small, untidy folder, and ways to read what is made from it."""

import csv
import shutil

from PIL import Image

from tests.pictures import make_folder, picture

HOSTILE = "=1+1 <img src=x onerror=alert(1)> *é猫*|#%"


def untidy_folder(source):
    """Three classes of twelve, one with a hostile name, and one of each thing that goes wrong."""
    make_folder(source, 12)
    (source / "rings").rename(source / HOSTILE)
    shutil.copy(source / "bars/bars-000.jpg", source / "boxes/copy.jpg")
    picture("boxes", 1).save(source / "boxes/resaved.jpg", quality=80)
    picture("bars", 50).save(source / "loose.png")
    Image.new("RGB", (80, 80), "teal").save(source / "bars/flat.png")
    (source / "bars/<b>error.jpg").write_text("<html>Not found</html>")
    return source


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
