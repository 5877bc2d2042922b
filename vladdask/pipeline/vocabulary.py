"""Vocabulary: the descriptor projection, and mini-batch k-means over the stored sample."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from vladdask.arrays import Array
from vladdask.config import Settings, VocabularySettings
from vladdask.features.extractor import Features
from vladdask.pipeline.job import Job
from vladdask.store import Store, layout

if TYPE_CHECKING:
    from vladdask.encoding.kmeans import WordLearner

# So few are fitted in less time than importing dask-ml takes.
FEW_BLOCKS = 8


def _fit_in_blocks(
    learner: "WordLearner", block: Callable[[int], Array], rows: int, width: int
) -> "WordLearner":
    """dask-ml feeds the learner one block at a time, so the sample is never in memory as floats."""
    import dask
    import dask.array
    from dask.delayed import delayed
    from dask_ml.wrappers import Incremental

    from vladdask.encoding.kmeans import BLOCK

    blocks = [
        dask.array.from_delayed(
            delayed(block, pure=False)(start), (min(BLOCK, rows - start), width), np.float32
        )
        for start in range(0, rows, BLOCK)
    ]
    # It insists on a scoring rule, which fitting never calls.
    incremental = Incremental(learner, scoring="v_measure_score", shuffle_blocks=False)
    # The steps are sequential, so other workers could only add the cost of moving blocks.
    with dask.config.set(scheduler="synchronous"):
        fitted = incremental.fit(dask.array.concatenate(blocks))
    result: WordLearner = fitted.estimator_
    return result


def fit_vocabulary(
    name: str, store: Store, sample: str, settings: Settings, images: list[str]
) -> None:
    from vladdask.encoding.kmeans import BLOCK, WordLearner
    from vladdask.encoding.projection import Projection
    from vladdask.encoding.vocabulary import Vocabulary

    features = Features(**store.read(sample).arrays())
    projection = Projection.fit(features, settings)

    def block(start: int) -> Array:
        return projection.apply(Features(*(array[start : start + BLOCK] for array in features)))

    learner, rows = WordLearner(settings.n_words, settings.seed), len(features.descriptors)
    if rows <= FEW_BLOCKS * BLOCK:
        for start in range(0, max(1, rows), BLOCK):
            learner.partial_fit(block(start))
    else:
        width = projection.apply(Features(*(array[:1] for array in features))).shape[1]
        learner = _fit_in_blocks(learner, block, rows, width)
    arrays = Vocabulary(projection, learner.cluster_centers_).arrays()
    attrs = {"needs": [sample], "digest": layout.digest(arrays)}
    store.write(name, {**arrays, "images": np.array(images, "S32")}, attrs)


def vocabulary_name(sample: str, settings: Settings) -> str:
    return layout.name("vocabularies", sample, settings.part(VocabularySettings), settings.seed)


def learn_vocabulary(job: Job, sample: str, images: list[str]) -> str:
    """Learn from the `sample` of these `images`, and return the vocabulary's name."""
    name = vocabulary_name(sample, job.settings)
    if not job.store.has(name):
        job.map("vocabulary", fit_vocabulary, [name], job.store, sample, job.settings, images)
    return name
