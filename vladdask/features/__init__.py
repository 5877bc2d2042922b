"""Descriptors from pictures: dense SIFT and pretrained backbones."""
