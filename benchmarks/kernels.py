"""Dense SIFT, VLAD-LLC and the vocabulary beside their peers, on one core.

    python -m benchmarks.kernels [FOLDER]

FOLDER holds JPEG files, and defaults to ../shared/data/caltech101. Times are CPU times, the best
of several rounds in which the contenders take turns.
"""

import sys
import time
from pathlib import Path

import cv2
import faiss
import numpy as np
from PIL import Image
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from benchmarks import vlfeat
from benchmarks.measure import CALTECH, header, row
from vladdask.config import load_settings
from vladdask.encoding.estimator import VladLLC
from vladdask.encoding.kmeans import BLOCK, LLOYD_ROWS, WordLearner
from vladdask.features.sift import SiftExtractor, dense_sift


def race(*contenders, rounds=5):
    """The least seconds that each function takes."""
    best = [np.inf] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            best[index] = min(best[index], timed(contender)[0])
    return best


def timed(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def each(function, items):
    def run():
        for item in items:
            function(item)

    return run


def compare(task, peer, ours, theirs, count):
    times = (f"{1000 * seconds / count:.2f} ms" for seconds in (ours, theirs))
    row(task, peer, *times, f"{theirs / ours:.1f}x")


def race_sift(pictures):
    for name, count, size in [
        ("64 x 64", 20, (64, 64)),
        ("as stored", 20, None),
        ("640 x 480", 4, (640, 480)),
        ("2083 x 480", 1, (2083, 480)),
    ]:
        grays = [np.asarray(p.convert("L").resize(size or p.size)) for p in pictures[:count]]
        times = race(each(dense_sift, grays), each(vlfeat.dense_sift, grays), rounds=3)
        compare(f"Dense SIFT, {name}", "VLFeat, fast mode", *times, count)


def race_vlad(images):
    encoder = VladLLC(sample_size=50_000).fit(images).encoder_
    words = encoder.vocabulary.words
    peer = each(lambda image: vlfeat.vlad_pyramid(*image, words), images)
    times = race(each(encoder.encode, images), peer)
    compare("VLAD-LLC pyramid", "VLFeat, plain VLAD", *times, len(images))


def race_vocabulary(pictures):
    rng = np.random.default_rng(0)
    found = [dense_sift(np.asarray(picture.convert("L"))).descriptors[::4] for picture in pictures]
    found = np.concatenate(found)
    sample = found[rng.permutation(len(found))[:1_000_000]].astype(np.float32)

    def by_faiss():
        # Left to itself, faiss would look at only 256 rows for each word.
        means = faiss.Kmeans(128, 64, niter=25, max_points_per_centroid=len(sample))
        means.train(sample)
        return means.centroids

    learners = {
        "faiss, 25 passes": by_faiss,
        "MiniBatchKMeans": lambda: (
            MiniBatchKMeans(64, random_state=0, compute_labels=False).fit(sample).cluster_centers_
        ),
        "vladdask": lambda: WordLearner(64).fit(sample).cluster_centers_,
    }
    results = {name: timed(learn) for name, learn in learners.items()}
    errors = {name: faiss.knn(sample, words, 1)[0].mean() for name, (_, words) in results.items()}
    header(f"64 words from {len(sample):,} x 128", "Time", "Against vladdask", "Error over faiss's")
    for name, (seconds, _) in results.items():
        ratio, excess = seconds / results["vladdask"][0], errors[name] / errors["faiss, 25 passes"]
        row(name, f"{seconds:.2f} s", f"{ratio:.1f}x", f"{excess - 1:+.2%}")
    return results["vladdask"][0], len(sample)


def peak_rates():
    """Multiply-adds a second: BLAS's in float32, and twice that for pairs of int16."""
    matrix = np.ones((1536, 1536), np.float32)
    other = matrix.copy()
    (seconds,) = race(lambda: matrix @ other)
    return np.array([1, 2]) * len(matrix) ** 3 / seconds


def sift_work(picture, patches, settings):
    """float32 multiply-adds: the blur, the gradients, the pooling, and five for each value."""
    work = 5 * 128 * patches
    for size in settings.bin_sizes:
        spacing = np.gcd(size, settings.step)
        blur = 2 * (2 * np.ceil(3 * size * settings.smoothing) + 1)
        triangle = 2 * (2 * size // spacing - 1) * (size > spacing) / spacing**2
        work += np.prod(picture.shape[:2]) * (blur + 8 + 8 * (2 + 4 / spacing + triangle))
    return work


def encoding_work(settings, width):
    """float32 multiply-adds for one descriptor's residuals, and int16 ones for its products."""
    products = 128 * settings.pca_components + width * settings.n_words
    return np.array([2 * settings.n_neighbors * width, products])


def limits(pictures, rates):
    header("Preset", "Descriptors", "SIFT", "Share of limit", "Encoding", "Share of limit")
    for preset in ("paper", "default", "accurate"):
        settings = load_settings(preset)
        extractor = SiftExtractor(settings)
        frame, mode = extractor.frame, "RGB" if extractor.frame.colour else "L"
        arrays = [np.asarray(p.convert(mode).resize(frame.size(*p.size))) for p in pictures]
        images = list(extractor.describe(arrays))
        chosen = settings.model_dump(include=set(VladLLC().get_params())) | {"sample_size": 10_000}
        encoder = VladLLC(**chosen).fit(images).encoder_
        describing, encoding = race(
            each(lambda array, sift=extractor: next(sift.describe([array])), arrays),
            each(encoder.encode, images),
        )
        counts = [len(image.positions) for image in images]
        sift = sum(sift_work(a, n, settings) for a, n in zip(arrays, counts, strict=True))
        work = sum(counts) * encoding_work(settings, encoder.vocabulary.projection.width)
        row(
            f"`{preset}`",
            f"{np.mean(counts):,.0f}",
            f"{1000 * describing / len(images):.2f} ms",
            f"{sift / rates[0] / describing:.0%}",
            f"{1000 * encoding / len(images):.2f} ms",
            f"{(work / rates).sum() / encoding:.0%}",
        )


def main(folder=CALTECH):
    paths = sorted(Path(folder).rglob("*.jpg"))
    if not paths or not vlfeat.available():
        sys.exit(f"This needs JPEG files in {folder}, and libvlfeat-dev.")
    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    drawn = np.random.default_rng(0).permutation(len(paths))[:600]
    pictures = [Image.open(paths[index]).convert("RGB") for index in drawn]
    header("Paper settings, one image", "Peer", "vladdask", "The peer", "Ratio")
    race_sift(pictures)
    race_vlad([dense_sift(np.asarray(picture.convert("L"))) for picture in pictures[:20]])
    seconds, rows = race_vocabulary(pictures)
    rates = peak_rates()
    limits(pictures[:20], rates)
    work = (rows - BLOCK + LLOYD_ROWS) * np.array([2 * 128, 64 * 128])
    print(
        f"\nThe limit is {rates[0] / 1e9:.0f} billion multiply-adds a second, twice that in int16."
    )
    print(f"The vocabulary runs at {(work / rates).sum() / seconds:.0%} of it.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
