from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import vlfeat
from tests.encoding import reference
from tests.encoding.samples import learn, photograph_features, random_features, settings_of
from vladdask.encoding.projection import Projection
from vladdask.encoding.vlad import Encoder
from vladdask.encoding.vocabulary import Vocabulary
from vladdask.errors import InputError
from vladdask.features.extractor import Features


def stated(encoder, features):
    points, words = encoder.vocabulary.projection.apply(features), encoder.vocabulary.words
    return reference.encode(points, features.positions, words, encoder.settings)


def with_words(words, **overrides):
    settings = settings_of("paper", n_words=len(words), **overrides)
    projection = Projection.fit(random_features(1), settings)
    return Encoder(Vocabulary(projection, words), settings)


@pytest.mark.parametrize("preset", ["paper", "default", "accurate"])
def test_matches_the_float64_statement_on_a_photograph(preset):
    encoder = learn(preset)
    features = photograph_features(preset, "flower.jpg", every=7)
    vector = encoder.encode(features)
    assert (vector.dtype, vector.shape) == (np.float32, (encoder.width,))
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)
    assert vector @ stated(encoder, features) > 0.9995


@given(
    count=st.integers(1, 150),
    n_words=st.integers(6, 70),
    n_neighbors=st.integers(1, 6),
    pyramid=st.lists(st.sampled_from(["1x1", "2x2", "3x1", "1x3", "4x5"]), min_size=1, max_size=3),
    power=st.sampled_from([0.2, 0.5, 1]),
    word_norm=st.sampled_from([0, 0.75, 1]),
    llc_regulariser=st.sampled_from([1e-6, 1e-4, 0.1]),
)
def test_matches_the_float64_statement_for_any_settings(count, n_words, **overrides):
    encoder = with_words(random_features(n_words, seed=1).descriptors, **overrides)
    features = random_features(count)
    assert encoder.width == encoder.settings.encoded_width(128)
    assert encoder.encode(features) @ stated(encoder, features) > 0.9999


@pytest.mark.parametrize(("width", "dtype"), [(3, np.float32), (45, np.float16), (384, np.float16)])
def test_encodes_a_backbones_features(width, dtype):
    rng = np.random.default_rng(0)
    features = Features(rng.normal(0, 300, (200, width)).astype(dtype), rng.random((200, 2)))
    settings = settings_of("paper", n_words=8, n_neighbors=2, power=0.5)
    projection = Projection.fit(features, settings)
    encoder = Encoder(Vocabulary(projection, projection.apply(features)[:8] / 2), settings)
    assert encoder.encode(features) @ stated(encoder, features) > 0.9999


def test_one_neighbour_is_plain_vlad():
    words, features = random_features(20, seed=1).descriptors.astype(float), random_features(500)
    nearest = np.linalg.norm(features.descriptors[:, None] - words, axis=2).argmin(axis=1)
    sums = [(features.descriptors[nearest == j] - words[j]).sum(axis=0) for j in range(20)]
    vector = with_words(words, n_neighbors=1, pyramid=["1x1"], power=1).encode(features)
    np.testing.assert_allclose(vector, reference.unit(np.ravel(sums)), atol=1e-7)


@pytest.mark.skipif(not vlfeat.available(), reason="libvlfeat-dev is not installed")
def test_one_neighbour_is_vlfeats_vlad_pyramid():
    words, features = learn("paper").vocabulary.words, photograph_features("paper", "flower.jpg")
    vector = with_words(words, n_neighbors=1).encode(features)
    assert vector @ vlfeat.vlad_pyramid(*features, words) > 0.9999


def test_unused_words_and_empty_regions_are_exactly_zero():
    words = np.vstack([random_features(5, seed=1).descriptors, np.full((3, 128), 255)])
    features = random_features(300)
    features = features._replace(positions=features.positions * 0.3)
    blocks = with_words(words).encode(features).reshape(8, 8, 128).any(axis=2)
    assert np.flatnonzero(blocks.any(axis=0)).tolist() == [0, 1, 2, 3, 4]
    assert np.flatnonzero(blocks.any(axis=1)).tolist() == [0, 1, 5]


@pytest.mark.parametrize("n_neighbors", [1, 4])
def test_descriptors_that_equal_words(n_neighbors):
    features = random_features(40)
    encoder = with_words(features.descriptors[:30], n_neighbors=n_neighbors)
    assert encoder.encode(features) @ stated(encoder, features) > 0.9999


def test_a_descriptor_that_equals_all_its_words_adds_nothing():
    features = random_features(1)
    assert not with_words(np.repeat(features.descriptors, 4, axis=0)).encode(features).any()


def test_the_most_distant_bytes_do_not_overflow():
    words = np.repeat([[0], [1], [254], [255]], 128, axis=1)
    words[1, ::2] = words[2, ::3] = 100
    features = Features(np.repeat([[3], [250]], 128, axis=1).astype(np.uint8), np.zeros((2, 2)))
    encoder = with_words(words, power=1)
    assert encoder.encode(features) @ stated(encoder, features) > 0.9999


def test_no_descriptors_give_zero():
    vector = learn("paper").encode(random_features(0))
    assert vector.shape == (65_536,)
    assert not vector.any()


@given(st.integers(0, 2**32 - 1))
def test_the_order_of_descriptors_does_not_matter(seed):
    encoder, features = learn("paper"), photograph_features("paper", "flower.jpg", every=3)
    order = np.random.default_rng(seed).permutation(len(features.positions))
    shuffled = Features(features.descriptors[order], features.positions[order])
    assert encoder.encode(features) @ encoder.encode(shuffled) > 0.99999


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_threads_and_a_stored_vocabulary_give_the_same_bits(preset):
    encoder, features = learn(preset), photograph_features(preset, "flower.jpg")
    vocabulary = Vocabulary.from_arrays(encoder.vocabulary.arrays(), encoder.settings)
    with ThreadPoolExecutor(4) as pool:
        vectors = list(pool.map(Encoder(vocabulary, encoder.settings).encode, [features] * 8))
    assert all(np.array_equal(vector, encoder.encode(features)) for vector in vectors)


def test_usage_is_the_share_of_descriptors_nearest_to_each_word():
    vocabulary, features = learn("paper").vocabulary, random_features(100)
    squares = ((features.descriptors[:, None] - vocabulary.words.astype(float)) ** 2).sum(axis=2)
    nearest = np.bincount(squares.argmin(axis=1), minlength=squares.shape[1])
    assert vocabulary.usage(features) == pytest.approx(nearest / len(squares))
    assert not vocabulary.usage(random_features(0)).any()


@pytest.mark.parametrize("wrong", [np.zeros((5, 64), np.uint8), np.zeros((5, 128), np.float32)])
def test_descriptors_of_another_kind_are_refused(wrong):
    with pytest.raises(InputError, match="128"):
        learn("paper").encode(Features(wrong, np.zeros((5, 2))))
