"""The versions that a release records."""

import importlib.metadata
import platform
from functools import cache

from vladdask import __version__

LIBRARIES = ("numpy", "numba", "scikit-learn", "pillow", "pillow-heif", "zarr", "distributed")


@cache
def library_versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return {"vladdask": __version__, "python": platform.python_version(), **libraries}
