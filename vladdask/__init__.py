"""Turn a collection of images into a classifier and a similarity index."""
