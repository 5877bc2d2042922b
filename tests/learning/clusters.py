"""Labelled unit vectors that, like encodings, all resemble each other a little."""

import numpy as np


def make_clusters(sizes, width, spread=3.0, seed=0):
    """Shuffled rows and their labels. A larger `spread` makes the classes overlap more."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows = random.normal(1, 1, (len(sizes), width))[labels]
    rows += spread * random.normal(size=rows.shape)
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32), labels


def objectives(weights, intercepts, rows, labels, c):
    """LinearSVC's objective for each row of weights. A single one stands for class 1."""
    classes = np.arange(len(weights)) + (len(weights) == 1)
    signs = np.where(labels[:, None] == classes, 1.0, -1.0)
    slack = np.maximum(0, 1 - signs * (rows @ weights.T.astype(float) + intercepts))
    return ((weights**2).sum(axis=1) + intercepts**2) / 2 + c * (slack**2).sum(axis=0)
