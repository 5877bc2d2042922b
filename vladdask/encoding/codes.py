"""Encodings as they are stored: int8 codes, whose vector is `codes / |codes|`.

A code is a quarter the size of a float32 vector, and products of codes are exact integers, so a
Gram matrix does not depend on how it is cut into blocks.
"""

import numpy as np

from vladdask.arrays import Array


def quantise(vectors: Array) -> Array:
    """Scale each vector so that its largest entry is 127, and round. Zero stays zero."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True).astype(np.float32)
    scaled = vectors * (127 / np.where(largest > 0, largest, 1))
    codes: Array = np.rint(scaled, out=scaled).astype(np.int8)
    return codes


def unit_rows(codes: Array) -> Array:
    """The float32 vectors of (n, width) codes: of unit length, or zero."""
    vectors = codes.astype(np.float32)
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]
    return vectors
