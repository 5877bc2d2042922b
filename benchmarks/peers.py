"""What a user could assemble in place of `vladdask run --preset paper`, on every core.

    python -m benchmarks.peers strong|usual SOURCE

strong  VLFeat's fast dense SIFT and plain VLAD, faiss k-means, and scikit-learn's SVC on a BLAS
        Gram matrix.
usual   OpenCV's SIFT, VLAD-LLC in NumPy, `MiniBatchKMeans` and `LinearSVC`.

Both draw the sample from as many images as we do, hold everything in memory and fit one C. They
do not cross-validate, calibrate, index, report or store anything.
"""

import json
import multiprocessing
import os
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import vlfeat

WORDS, SAMPLE, SAMPLE_IMAGES = 64, 1_000_000, 4096


def read(path):
    gray = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    scale = 480 / len(gray)
    return gray if scale >= 1 else cv2.resize(gray, None, None, scale, scale, cv2.INTER_AREA)


def opencv_sift(gray):
    height, width = gray.shape
    # OpenCV's bins are 1.5 keypoint sizes wide.
    points = [
        cv2.KeyPoint(x, y, size / 1.5)
        for size in (4, 6, 8)
        for y in range(2 * size, height - 2 * size + 1, 4)
        for x in range(2 * size, width - 2 * size + 1, 4)
    ]
    points, descriptors = cv2.SIFT_create().compute(gray, points)
    return descriptors, cv2.KeyPoint_convert(points) / (width, height)


def numpy_vlad_llc(descriptors, positions, words):
    scores = (words**2).sum(axis=1) - 2 * descriptors @ words.T
    nearest = np.argpartition(scores, 4, axis=1)[:, :4]
    offsets = words[nearest] - descriptors[:, None]
    local = offsets @ offsets.transpose(0, 2, 1)
    local += 1e-4 * np.trace(local, axis1=1, axis2=2)[:, None, None] * np.eye(4, dtype=np.float32)
    solved = np.linalg.solve(local, np.ones((len(local), 4, 1), np.float32))[..., 0]
    weights = np.zeros_like(scores)
    np.put_along_axis(weights, nearest, solved / solved.sum(axis=1, keepdims=True), axis=1)
    residuals, (x, y), regions = descriptors - weights @ words, positions.T, []
    for rows, columns, row, column in vlfeat.PAPER_REGIONS:
        inside = ((y * rows).astype(int) == row) & ((x * columns).astype(int) == column)
        sums = (weights[inside].T @ residuals[inside]).ravel()
        sums = np.sign(sums) * np.abs(sums) ** 0.2
        regions.append(sums / (np.linalg.norm(sums) or 1))
    return np.concatenate(regions) / np.sqrt(len(regions), dtype=np.float32)


def draw(sift, count, path):
    descriptors, _ = sift(read(path))
    return np.random.default_rng(0).permutation(descriptors)[:count]


def encode(sift, pyramid, words, path):
    return pyramid(*sift(read(path)), words)


def strong_words(sample):
    import faiss

    kmeans = faiss.Kmeans(128, WORDS, niter=25, max_points_per_centroid=SAMPLE)
    kmeans.train(sample)
    return kmeans.centroids


def usual_words(sample):
    from sklearn.cluster import MiniBatchKMeans

    return MiniBatchKMeans(WORDS, random_state=0).fit(sample).cluster_centers_


def strong_svm(vectors, labels):
    from sklearn.svm import SVC

    SVC(C=10, kernel="precomputed").fit(vectors @ vectors.T, labels)


def usual_svm(vectors, labels):
    from sklearn.svm import LinearSVC

    LinearSVC(C=10).fit(vectors, labels)


PEERS = {
    "strong": (vlfeat.dense_sift, strong_words, vlfeat.vlad_pyramid, strong_svm),
    "usual": (opencv_sift, usual_words, numpy_vlad_llc, usual_svm),
}


def one_thread():
    cv2.setNumThreads(1)
    threadpool_limits(1)


def main(peer, source):
    sift, learn_words, pyramid, train = PEERS[peer]
    paths, marks = sorted(Path(source).glob("*/*.jpg")), [time.perf_counter()]
    with multiprocessing.get_context("spawn").Pool(os.cpu_count(), one_thread) as pool:
        chosen = np.random.default_rng(0).permutation(paths)[:SAMPLE_IMAGES]
        drawn = pool.map(partial(draw, sift, -(-SAMPLE // len(chosen))), chosen, 16)
        marks.append(time.perf_counter())
        words = learn_words(np.concatenate(drawn, dtype=np.float32)[:SAMPLE])
        marks.append(time.perf_counter())
        vectors = np.empty((len(paths), 8 * words.size), np.float32)
        for row, vector in enumerate(pool.imap(partial(encode, sift, pyramid, words), paths, 16)):
            vectors[row] = vector
        marks.append(time.perf_counter())
    train(vectors, [path.parent.name for path in paths])
    spent = np.diff([*marks, time.perf_counter()])
    names = ("sample", "vocabulary", "encode", "classifier")
    print(json.dumps({"seconds": dict(zip(names, spent, strict=True))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
