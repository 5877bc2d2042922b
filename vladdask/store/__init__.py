"""The Zarr store: immutable objects, releases and the run lock."""
