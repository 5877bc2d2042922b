import io

import numpy as np
import pytest
from PIL import Image
from sklearn.preprocessing import normalize

from tests.learning.class_vectors import clusters
from tests.pipeline.vectors import make_collection, make_job
from vladdask.encoding.estimator import VladLLC
from vladdask.evaluation.relevance import judge, rank_by_cosine
from vladdask.features.sift import dense_sift
from vladdask.learning.embeddings import PCA
from vladdask.learning.index import Index
from vladdask.learning.rlpi import RLPI
from vladdask.pipeline import index_exact
from vladdask.pipeline.gram import compute_gram
from vladdask.pipeline.index import build_index
from vladdask.pipeline.job import Job


def build(job, vectors, labels=None, held_out=None, seed=0):
    collection = make_collection(job, vectors, labels, held_out, seed)
    small = len(collection) <= job.settings.gram_limit
    name = build_index(job, collection, compute_gram(job, collection) if small else None)
    stored = job.store.read(name)
    return Index.from_stored(stored.arrays(Index.ARRAYS), stored.attrs), stored


def blurred(vectors, noise=0.6):
    """As far from the originals as the encodings of re-saved images are."""
    draws = np.random.default_rng(9).standard_normal(vectors.shape)
    return normalize(vectors + noise * normalize(draws))


def mean_precision(index, queries, query_labels, labels):
    return judge(index.search(queries, len(labels))[1], query_labels, labels).map


@pytest.fixture(scope="module")
def images():
    """A gallery of 400 in 10 classes that overlap, and 100 queries."""
    X, y = clusters(10, 50, 1500, noise=6)
    return X[:400], y[:400], X[400:], y[400:]


@pytest.mark.parametrize(
    ("n_classes", "labelled", "dimensions"),
    [(2, 200, (1, 0)), (5, 100, (4, 100)), (5, 0, (0, 100)), (1, 200, (0, 100))],
)
def test_an_image_and_its_copy_find_it_first(cluster, tmp_path, n_classes, labelled, dimensions):
    X, y = clusters(n_classes, 200 // n_classes, 1500, noise=2)
    y[labelled:] = -1
    index, stored = build(make_job(cluster, tmp_path), X, y)
    assert (stored.attrs["class_dimensions"], stored.attrs["graph_dimensions"]) == dimensions
    scores, rows = index.search(X, 1)
    assert rows[:, 0].tolist() == list(range(200))
    np.testing.assert_allclose(scores, 1, atol=1e-6)
    assert (index.search(blurred(X), 1)[1][:, 0] == np.arange(200)).mean() >= 0.98
    np.testing.assert_array_equal(index.embed(X), index.vectors)
    assert not len(stored["near_duplicates"])


@pytest.mark.parametrize(
    ("n", "gram_limit", "labelled"),
    [(1, 9, True), (2, 9, False), (2, 9, True), (3, 9, False), (5, 2, True)],
)
def test_tiny_collections(cluster, tmp_path, n, gram_limit, labelled):
    X, y = clusters(n, 1, 64)
    index, _ = build(make_job(cluster, tmp_path, gram_limit=gram_limit), X, y if labelled else None)
    scores, rows = index.search(X, 10)
    assert rows.shape == (n, n)
    assert rows[:, 0].tolist() == list(range(n))
    np.testing.assert_allclose(scores[:, 0], 1, atol=1e-6)


def test_equal_vectors_tie_in_order(cluster, tmp_path):
    X = np.ones((120, 16))
    index, _ = build(make_job(cluster, tmp_path), X, np.arange(120) % 3 - 1)
    scores, rows = index.search(X[:1], 4)
    assert rows.tolist() == [[0, 1, 2, 3]]
    np.testing.assert_allclose(scores, 1, atol=1e-6)


def test_keeps_most_of_supervised_rlpi_and_beats_pca(cluster, tmp_path, images):
    X, y, queries, asked = images
    pca, supervised = (
        judge(rank_by_cosine(m.transform(queries), m.transform(X), 0), asked, y).map
        for m in (PCA().fit(X), RLPI().fit(X, y))
    )
    index, _ = build(make_job(cluster, tmp_path), X, y)
    assert mean_precision(index, queries, asked, y) > max(0.9 * supervised, pca + 0.1)


@pytest.mark.parametrize("labelled", [False, True])
def test_streaming_agrees_with_the_gram_matrix(cluster, tmp_path, labelled):
    X, y = clusters(10, 70, 1500, noise=6 if labelled else 2.5)
    (X, queries), (y, asked) = np.split(X, [600]), np.split(y, [600])
    exact, streamed = (
        build(make_job(cluster, tmp_path, gram_limit=limit), X, y if labelled else None)[0]
        for limit in (600, 300)
    )
    expected = mean_precision(exact, queries, asked, y)
    assert expected > 0.5
    assert mean_precision(streamed, queries, asked, y) > expected - 0.02
    assert streamed.search(X, 1)[1][:, 0].tolist() == list(range(600))


class OneWorker(Job):
    workers = 1


@pytest.mark.parametrize("gram_limit", [1200, 2000])
def test_workers_and_shards_change_nothing(cluster, tmp_path, gram_limit):
    X, y = clusters(10, 130, 128, noise=2)
    y[1100:] = -1
    first, one = build(make_job(cluster, tmp_path / "a", gram_limit=gram_limit), X, y)
    job = make_job(cluster, tmp_path / "b", gram_limit=gram_limit, shard_size=700)
    second, other = build(OneWorker(cluster, job.observer, job.store, job.settings), X, y, seed=1)
    assert one.name == other.name
    # Scores, not places: rounding can turn eigenvectors about within the space that they span.
    differences = np.abs(first.vectors @ first.vectors.T - second.vectors @ second.vectors.T)
    # A streamed fit sums in the order of the shards, which can swap a few of the graph's edges.
    assert differences.mean() < (0.01 if gram_limit < len(X) else 0.003)


def test_the_gram_matrix_places_images_where_their_queries_fall(
    cluster, tmp_path, images, monkeypatch
):
    monkeypatch.setattr(index_exact, "FEW_BYTES", 0)
    monkeypatch.setattr(index_exact, "ROWS_PER_TASK", 250)
    X, y = images[0], np.where(np.arange(400) < 250, images[1], -1)
    index, _ = build(make_job(cluster, tmp_path), X, y)
    assert 0.9995 < np.vecdot(index.embed(X), index.vectors).min() < 1 - 1e-6
    assert index.search(X, 1)[1][:, 0].tolist() == list(range(400))


def test_held_out_labels_enter_no_fit(cluster, tmp_path, images):
    X, y = images[0][:90], images[1][:90]
    held_out = np.arange(90) >= 60
    first, _ = build(make_job(cluster, tmp_path / "a"), X, y, held_out)
    second, _ = build(make_job(cluster, tmp_path / "b"), X, np.where(held_out, 0, y), held_out)
    np.testing.assert_array_equal(first.vectors, second.vectors)


def test_the_name_follows_what_affects_the_index(cluster, tmp_path, images):
    X, y = images[0][:30], images[1][:30]
    cases = [({}, y), ({}, y[::-1]), ({"rlpi_alpha": 1}, y), ({"seed": 1}, y), ({}, y)]
    names = [build(make_job(cluster, tmp_path, **s), X, labels)[1].name for s, labels in cases]
    assert len(set(names)) == 4
    assert names[0] == names[-1]


@pytest.mark.parametrize("gram_limit", [300, 500])
def test_reports_copies_whatever_their_labels(cluster, tmp_path, gram_limit):
    X, y = clusters(20, 20, 1500, noise=0.7)
    X, y = np.vstack([X, blurred(X[:6], 0.1)]), np.r_[y, y[:3], 7, 8, -1]
    _, stored = build(make_job(cluster, tmp_path, gram_limit=gram_limit), X, y)
    assert sorted(stored["near_duplicates"].tolist()) == [[row, 400 + row] for row in range(6)]
    assert (np.diff(stored["duplicate_scores"]) <= 0).all()


def test_a_backbones_short_class_dimensions_are_gated(cluster, tmp_path):
    X, y = clusters(15, 20, 200)
    shares = {}
    for features in ("sift", "dinov2"):
        job = make_job(cluster, tmp_path / features, features=features)
        energies = (build(job, X[y < 10], y[y < 10])[0].embed(X)[:, :9] ** 2).sum(axis=1)
        shares[features] = energies[y >= 10].mean() / energies[y < 10].mean()
    assert shares["dinov2"] < 0.3 * shares["sift"]


def resaved(image):
    file = io.BytesIO()
    image.resize([round(0.9 * side) for side in image.size]).save(file, "JPEG", quality=60)
    return Image.open(file)


@pytest.fixture(scope="module")
def photographs(shared_data):
    """Encodings of 16 images in each of 12 classes, and of copies of those of the first two."""
    folders = sorted((shared_data / "caltech101").iterdir())[5:17]
    pictures = [Image.open(p).convert("L") for f in folders for p in sorted(f.iterdir())[:16]]
    encoder = VladLLC(16, sample_size=20_000).fit(dense_sift(np.array(p)) for p in pictures[:99:9])
    pictures += map(resaved, pictures[:32])
    encoded = np.vstack([encoder.transform([dense_sift(np.array(p))]) for p in pictures])
    return encoded[:192], np.arange(192) // 16, encoded[192:]


def test_resaved_photographs_find_their_originals_in_two_classes(cluster, tmp_path, photographs):
    X, y, copies = photographs
    index, _ = build(make_job(cluster, tmp_path), X[:32], y[:32])
    assert index.search(copies, 1)[1][:, 0].tolist() == list(range(32))


def test_unseen_classes_rank_as_well_as_by_pca(cluster, tmp_path, photographs):
    X, y, _ = photographs
    seen, asked = y < 7, (y >= 7) & (np.arange(192) % 2 == 0)
    index, _ = build(make_job(cluster, tmp_path), X[seen], y[seen])
    ours, pca = (
        judge(rank_by_cosine(places[asked], places[~asked], 0), y[asked], y[~asked]).map
        for places in (index.embed(X), PCA().fit(X[seen]).transform(X))
    )
    assert ours >= pca
