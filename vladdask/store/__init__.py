"""The Zarr store: immutable objects, releases and the run lock."""

from vladdask.store.objects import Store, Stored

__all__ = ["Store", "Stored"]
