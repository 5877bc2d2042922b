"""The Dask cluster, and one module for each stage that runs on it."""
