"""Descriptors and small vocabularies for the encoding tests."""

from functools import cache

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

from vladdask.config import load_settings
from vladdask.encoding.kmeans import WordLearner
from vladdask.encoding.projection import Projection
from vladdask.encoding.vlad import Encoder
from vladdask.encoding.vocabulary import Vocabulary
from vladdask.features.extractor import Features
from vladdask.features.sift import SiftExtractor


def settings_of(preset, **overrides):
    return load_settings(preset, overrides=overrides)


def random_features(count, seed=0):
    rng = np.random.default_rng(seed)
    return Features(rng.integers(0, 80, (count, 128), np.uint8), rng.random((count, 2), np.float32))


@cache
def photograph_features(preset, name, every=1):
    extractor = SiftExtractor(settings_of(preset))
    picture = Image.fromarray(load_sample_image(name)).resize((240, 160))
    picture = picture.convert("RGB" if extractor.frame.colour else "L")
    (found,) = extractor.describe([np.asarray(picture)])
    return Features(found.descriptors[::every], found.positions[::every])


@cache
def learn(preset):
    """The encoder of a preset, with a vocabulary from one photograph."""
    settings, sample = settings_of(preset), photograph_features(preset, "china.jpg")
    projection = Projection.fit(sample, settings)
    words = WordLearner(settings.n_words).fit(projection.apply(sample)).cluster_centers_
    return Encoder(Vocabulary(projection, words), settings)
