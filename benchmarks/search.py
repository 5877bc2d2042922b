"""A warm search of 1,000,000 indexed images, beside faiss's exact IndexFlatIP.

    python -m benchmarks.search [--rows N] [--dimensions D] [--threads T]

Both search the same random vectors with the same threads, and must find the same scores.
"""

import argparse
import time

import faiss
import numpy as np

from benchmarks.measure import header, row
from vladdask.encoding.codes import unit_rows
from vladdask.learning.nearest import Table, usable_cores

TOP = 10


def best_times(searches, repeats):
    times = np.zeros((repeats, len(searches)))
    for repeat, which in np.ndindex(times.shape):
        started = time.perf_counter()
        searches[which]()
        times[repeat, which] = time.perf_counter() - started
    return times.min(axis=0)


def compare(table, flat, queries, threads, repeats):
    vectors = unit_rows(queries)
    searches = [lambda: table.nearest(queries, TOP, threads), lambda: flat.search(vectors, TOP)]
    np.testing.assert_allclose(*(search()[0] for search in searches), atol=1e-5)
    ours, theirs = best_times(searches, repeats)
    row(f"{len(queries):,}", f"{ours * 1e3:,.0f}", f"{theirs * 1e3:,.0f}", f"{ours / theirs:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--dimensions", type=int, default=197, help="Caltech-101's index has 197")
    parser.add_argument("--threads", type=int, default=usable_cores())
    options = parser.parse_args()
    random = np.random.default_rng(0)
    codes = random.integers(-127, 128, (options.rows, options.dimensions), np.int8)
    faiss.omp_set_num_threads(options.threads)
    table, flat = Table(codes), faiss.IndexFlatIP(options.dimensions)
    flat.add(unit_rows(codes))
    header("Queries", "vladdask, ms", "faiss, ms", "Ratio of times")
    for count, repeats in ((1, 10), (10, 2), (100, 2), (1000, 1)):
        queries = random.integers(-127, 128, (count, options.dimensions), np.int8)
        compare(table, flat, queries, options.threads, repeats)


if __name__ == "__main__":
    main()
