"""VLAD-LLC stated plainly, one descriptor at a time, in float64."""

import numpy as np


def llc_sums(points, words, n_neighbors, regulariser):
    sums = np.zeros(words.shape)
    for x in points:
        nearest = np.argsort(((words - x) ** 2).sum(axis=1), kind="stable")[:n_neighbors]
        covariance = (x - words[nearest]) @ (x - words[nearest]).T
        ridge = regulariser * np.trace(covariance) or 1
        weights = np.linalg.solve(covariance + ridge * np.eye(n_neighbors), np.ones(n_neighbors))
        weights /= weights.sum()
        sums[nearest] += np.outer(weights, x - weights @ words[nearest])
    return sums


def unit(values, axis=None):
    lengths = np.linalg.norm(values, axis=axis, keepdims=True)
    return values / np.where(lengths > 0, lengths, 1)


def encode(points, positions, words, settings):
    points, words = points.astype(float), words.astype(float)
    x, y = positions.astype(float).T
    regions = []
    for rows, columns in settings.grids:
        row, column = np.minimum(y * rows // 1, rows - 1), np.minimum(x * columns // 1, columns - 1)
        for index in range(rows * columns):
            inside = points[row * columns + column == index]
            sums = llc_sums(inside, words, settings.n_neighbors, settings.llc_regulariser)
            sums = np.sign(sums) * np.abs(sums) ** settings.power
            lengths = np.linalg.norm(sums, axis=1, keepdims=True)
            regions.append(unit(sums / np.where(lengths > 0, lengths, 1) ** settings.word_norm))
    return unit(np.ravel(regions))
