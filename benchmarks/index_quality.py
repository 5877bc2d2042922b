"""What `search` returns, on the first 70 object classes of Caltech-101.

    python -m benchmarks.index_quality [--preset NAME] [--features NAME] [--gallery N] [--copies N]

The queries and the gallery are those of `evaluate retrieval --protocol caltech70`. `--gallery 0`
takes whole classes. The last 20 of the 70 classes stand in for classes that a fit never saw.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.copies import link, resave
from benchmarks.measure import CALTECH, header, row
from vladdask.config import load_settings
from vladdask.encoding.codes import unit_rows
from vladdask.evaluation.relevance import judge, rank_by_cosine
from vladdask.evaluation.retrieval import draw_split
from vladdask.learning.embeddings import PCA
from vladdask.learning.index import Index
from vladdask.learning.spectrum import coordinates
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.collection import Role
from vladdask.pipeline.gram import compute_gram
from vladdask.pipeline.index import build_index
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.sums import batches
from vladdask.pipeline.workspace import open_workspace

SEEN = 50
TWO = ("Motorbikes", "airplanes")


class Bench:
    """Images by their rows in one collection, and indexes fitted on some of them."""

    def __init__(self, job, collection):
        self.job, self.collection, self.labels = job, collection, collection.labels
        self.gram = compute_gram(job, collection)
        self.coordinates = coordinates(self.gram.load(job.store))[0]

    def index(self, rows, labelled=True, streamed=False):
        """Every image's place in the index of `rows`, of which `labelled` show their labels."""
        fitted = self.collection.subset(rows)
        fitted = replace(fitted, labels=np.where(labelled, fitted.labels, -1))
        limit = {"gram_limit": len(rows) // 2} if streamed else {}
        job = replace(self.job, settings=self.job.settings.model_copy(update=limit))
        stored = job.store.read(
            build_index(job, fitted, None if streamed else self.gram.subset(rows))
        )
        index = Index.from_stored(stored.arrays(Index.ARRAYS), stored.attrs)
        asked = np.empty((len(self.labels), len(index.embedder.gains)), np.float32)
        for members, codes in batches(job.store, self.collection.parts(), fitted.width):
            asked[members] = index.embed(unit_rows(codes))
        indexed = asked.copy()
        indexed[rows] = index.vectors
        return asked, indexed

    def pca(self, rows):
        return (PCA().fit(self.coordinates[rows]).transform(self.coordinates),) * 2

    def map(self, places, queries, gallery):
        ranked = rank_by_cosine(places[0][queries], places[1][gallery], 0)
        return f"{judge(ranked, self.labels[queries], self.labels[gallery]).map:.3f}"


def found_first(places, queries, originals, gallery):
    """Of the queries whose original is in the gallery, how many find it first."""
    kept = np.isin(originals, gallery)
    scores = places[0][queries[kept]] @ places[1][gallery].T
    return f"{(gallery[scores.argmax(axis=1)] == originals[kept]).sum():,} of {kept.sum():,}"


def report_ranking(bench, queries, gallery, labelled, unlabelled):
    half = np.arange(len(gallery)) % 2 == 0
    header("Labels", "Index", "Streamed, Gram limit at half", "pca")
    pca = bench.map(bench.pca(gallery), queries, gallery)
    for name, shown, exact in (
        ("all", True, labelled),
        ("half", half, bench.index(gallery, half)),
        ("none", False, unlabelled),
    ):
        both = exact, bench.index(gallery, shown, streamed=True)
        row(name, *(bench.map(places, queries, gallery) for places in both), pca)


def report_unseen(bench, queries, gallery):
    strangers, labels = queries[bench.labels[queries] >= SEEN], bench.labels[gallery]
    header("Fitted on", "Index", "pca")
    for name, seen, labelled in (
        (f"{SEEN} other classes", labels < SEEN, True),
        (f"{SEEN} other classes, without labels", labels < SEEN, False),
        ("2 other classes", labels >= SEEN - 2, True),
    ):
        fitted = gallery[seen & (labels < SEEN)]
        searched = np.union1d(fitted, gallery[labels >= SEEN])
        both = bench.index(fitted, labelled), bench.pca(fitted)
        row(name, *(bench.map(places, strangers, searched) for places in both))


def report_finding(bench, queries, gallery, pair, copies, originals, labelled, unlabelled):
    header("Collection", "Finds itself first", "Re-saved, finds it first")
    cases = [("70 classes", labelled, gallery), ("no labels", unlabelled, gallery)]
    if len(pair):
        cases.append((f"two classes: {' and '.join(TWO)}", bench.index(pair), pair))
    for name, places, rows in cases:
        row(name, *(found_first(places, *ask, rows) for ask in ((rows, rows), (copies, originals))))
    added, both = np.isin(originals, queries), np.union1d(gallery, queries)
    asks = (queries, queries), (copies[added], originals[added])
    row("added after the fit", *(found_first(labelled, *ask, both) for ask in asks))


def draw(folder, options):
    """Fill the folder, and return the paths of each group of images."""
    paths = sorted(path.relative_to(CALTECH).as_posix() for path in CALTECH.glob("*/*"))
    labels = [path.partition("/")[0] for path in paths]
    split = draw_split(paths, labels, protocol="caltech70", gallery=options.gallery or None)
    queries, gallery = ([paths[place] for place in side] for side in split)
    random, count = np.random.default_rng(0), options.copies

    def some(group, size):
        return random.permutation(group)[:size].tolist()

    spare = sorted(set(paths) - set(queries))
    pair = some([path for path in spare if path.startswith(TWO)], 2 * count)
    originals = sorted({*some(gallery, count), *some(queries, count // 2), *some(pair, count)})
    copies = [f"{path}.copy.jpg" for path in originals]
    for path in {*queries, *gallery, *pair}:
        link(CALTECH / path, folder / path)
    for original, copy in zip(originals, copies, strict=True):
        resave(CALTECH / original, folder / copy)
    return queries, gallery, pair, copies, originals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--features", default="sift")
    parser.add_argument("--gallery", type=int, default=30)
    parser.add_argument("--copies", type=int, default=200)
    parser.add_argument("--store", help="a work store that keeps the features")
    options = parser.parse_args()
    overrides = {"features": options.features, "descriptors": "stream"}
    settings = load_settings(options.preset, None, overrides)
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        groups = draw(Path(folder), options)
        with open_workspace(cluster, Observer(), folder, settings, None, options.store) as space:
            content_of = {path: content for content, path in space.paths.items()}
            contents = [[content_of[p] for p in group if p in content_of] for group in groups]
            known = {*contents[1], *contents[2]}
            roles = {c: Role(label, c not in known) for c, label in space.labels.items()}
            [collection] = space.encode(roles, learn_from=contents[1])
            rows = [np.searchsorted(collection.contents, np.array(c, "S32")) for c in contents]
            queries, gallery, pair = map(np.sort, rows[:3])
            bench = Bench(space.job, collection)
            fitted = bench.index(gallery), bench.index(gallery, labelled=False)
            report_ranking(bench, queries, gallery, *fitted)
            report_unseen(bench, queries, gallery)
            report_finding(bench, queries, gallery, pair, *rows[3:], *fitted)


if __name__ == "__main__":
    main()
