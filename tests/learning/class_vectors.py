"""Vectors that, like encodings, share a common part and cluster by class."""

import numpy as np


def clusters(n_classes, per_class, width, noise=1.0, seed=0):
    random = np.random.default_rng(seed)
    labels = np.tile(np.arange(n_classes), per_class)
    centres = random.standard_normal((n_classes, width)) + random.standard_normal(width)
    rows = centres[labels] + noise * random.standard_normal((len(labels), width))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), labels
