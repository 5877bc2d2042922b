"""VLFeat through ctypes: the reference in tests and the peer in benchmarks.

It needs Debian's libvlfeat-dev, or any other libvl that the loader finds.
"""

import ctypes
from ctypes import POINTER, c_double, c_int, c_size_t, c_void_p
from ctypes.util import find_library
from functools import cache

import cv2
import numpy as np

FLOAT, UNNORMALIZED = 1, 4
PAPER_REGIONS = [
    (rows, columns, row, column)
    for rows, columns in [(1, 1), (2, 2), (3, 1)]
    for row in range(rows)
    for column in range(columns)
]


class DsiftFilter(ctypes.Structure):
    """The head of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("count", c_int),
        ("width", c_int),
        ("frames", POINTER(c_double)),
        ("descriptors", POINTER(ctypes.c_float)),
    )


def available():
    return find_library("vl") is not None


@cache
def library():
    vl = ctypes.CDLL(find_library("vl"))
    vl.vl_dsift_new_basic.restype = POINTER(DsiftFilter)
    vl.vl_dsift_process.argtypes = [POINTER(DsiftFilter), c_void_p]
    vl.vl_vlad_encode.argtypes = [
        *(c_void_p, c_int, c_void_p, c_size_t, c_size_t),
        *(c_void_p, c_size_t, c_void_p, c_int),
    ]
    vl.vl_set_num_threads(c_size_t(1))
    return vl


def dense_sift(gray, bin_sizes=(4, 6, 8), step=4, contrast_threshold=0.01):
    """Fast dense SIFT of a uint8 picture: uint8 descriptors, and centres as fractions."""
    vl = library()
    height, width = gray.shape
    image = gray.astype(np.float32) / 255
    descriptors, positions = [np.empty((0, 128), np.uint8)], [np.empty((0, 2))]
    for size in bin_sizes:
        if min(height, width) <= 3 * size:
            continue
        # OpenCV blurs faster than VLFeat does, and the peer is to be as strong as it can be.
        blurred = cv2.GaussianBlur(image, (0, 0), size / 6, borderType=cv2.BORDER_REPLICATE)
        handle = vl.vl_dsift_new_basic(width, height, step, size)
        sift = handle.contents
        sift.flat_window, sift.window_size = 1, 1.5
        vl.vl_dsift_process(handle, blurred.ctypes.data)
        frames = np.ctypeslib.as_array(sift.frames, (sift.count, 4))
        values = np.ctypeslib.as_array(sift.descriptors, (sift.count, 128))
        kept = frames[:, 3] > contrast_threshold
        descriptors.append(cv2.convertScaleAbs(values, alpha=512, beta=-0.4999)[kept])
        positions.append((frames[kept, :2] + 0.5) / (width, height))
        vl.vl_dsift_delete(handle)
    return np.concatenate(descriptors), np.concatenate(positions).astype(np.float32)


def vlad(points, words, assignments):
    """The sums of residuals, (words, width), of float32 points with one-hot assignments."""
    sums = np.empty_like(words)
    library().vl_vlad_encode(
        *(sums.ctypes.data, FLOAT, words.ctypes.data, words.shape[1], len(words)),
        *(points.ctypes.data, len(points), assignments.ctypes.data, UNNORMALIZED),
    )
    return sums


def vlad_pyramid(descriptors, positions, words, power=0.2):
    """Plain VLAD over the paper's eight regions, with BLAS to find the nearest words."""
    points, words = descriptors.astype(np.float32), np.ascontiguousarray(words, np.float32)
    scores = points @ words.T
    scores -= 0.5 * (words**2).sum(axis=1)
    assignments = np.zeros_like(scores)
    assignments[np.arange(len(points)), scores.argmax(axis=1)] = 1
    x, y = positions.astype(np.float64).T
    regions = np.empty((len(PAPER_REGIONS), words.size), np.float32)
    for region, (rows, columns, row, column) in zip(regions, PAPER_REGIONS, strict=True):
        inside = ((y * rows).astype(int) == row) & ((x * columns).astype(int) == column)
        inside = slice(None) if inside.all() else inside
        sums = vlad(points[inside], words, assignments[inside]).ravel()
        region[:] = np.sign(sums) * np.abs(sums) ** power
        region /= np.linalg.norm(region) or 1
    return regions.ravel() / (np.linalg.norm(regions) or 1)
