"""Labels and splits from the names of folders.

The reading depends on which folders hold images, never on how many, so that it stays the same
while a collection grows.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_AFFIXED = r"(.*[-_ ])?({})([-_ ]?(set|data|images))?[-_ ]?\d*"
_TRAINING = re.compile(_AFFIXED.format("train|training"), re.IGNORECASE)
_HELD_OUT = re.compile(
    _AFFIXED.format("val|valid|validation|dev|test|testing|eval|evaluation|holdout"), re.IGNORECASE
)


def is_held_out(split: str) -> bool | None:
    """Whether a split of this name is kept out of training. None if it is no split's name."""
    return False if _TRAINING.fullmatch(split) else True if _HELD_OUT.fullmatch(split) else None


@dataclass
class _Folder:
    path: str
    holds_images: bool = False
    children: dict[str, "_Folder"] = field(default_factory=dict)


class Layout:
    """What the folders of a source mean. Each is given as `a/b/`, and the source itself as ``."""

    def __init__(self, folders: Iterable[str]) -> None:
        self.notes: list[str] = []
        # The folders whose subfolders are classes, and whether they are held out.
        self._parents: dict[str, bool] = {}
        top = _unwrap(_tree(folders))
        if top.path:
            self.notes.append(f"The folders inside {top.path} are read, as it is the only one.")
        splits = {name: is_held_out(name) for name in top.children}
        training = [top.children[name] for name, held in splits.items() if held is False]
        divided = any(folder.children for folder in training) or None not in splits.values()
        if training and True in splits.values() and divided:
            self._read_splits(top, splits)
        else:
            self._parents[top.path] = False

    def place(self, folder: str) -> tuple[str | None, bool]:
        """The label of the images in a folder, and whether they are held out."""
        for parent, held_out in self._parents.items():
            if folder.startswith(parent):
                return folder[len(parent) :].partition("/")[0] or None, held_out
        return None, False

    def _read_splits(self, top: _Folder, splits: dict[str, bool | None]) -> None:
        classes: set[str] = set()
        for held_out in (False, True):
            for name in sorted(name for name in splits if splits[name] is held_out):
                folder = top.children[name]
                if not classes & folder.children.keys():
                    folder = _unwrap(folder)
                self._parents[folder.path] = held_out
                if not held_out:
                    classes |= folder.children.keys()
        scored = ", ".join(sorted(f"{name}/" for name in splits if splits[name]))
        self.notes.append(f"The folders are splits: the labels in {scored} only score the model.")
        if others := ", ".join(sorted(f"{name}/" for name in splits if splits[name] is None)):
            self.notes.append(f"Beside the splits, and so indexed without labels: {others}.")


def _tree(folders: Iterable[str]) -> _Folder:
    root = _Folder("")
    for path in folders:
        folder = root
        for name in path.split("/")[:-1]:
            if name not in folder.children:
                folder.children[name] = _Folder(f"{folder.path}{name}/")
            folder = folder.children[name]
        folder.holds_images = True
    return root


def _unwrap(folder: _Folder) -> _Folder:
    """Step into a folder that stands alone, unless it looks like one class."""
    while len(folder.children) == 1:
        (only,) = folder.children.values()
        if len(only.children) < (2 if only.holds_images else 1):
            break
        folder = only
    return folder
