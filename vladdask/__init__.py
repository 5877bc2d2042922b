"""Turn a collection of images into a classifier and a similarity index."""

__version__ = "0.1.0"
