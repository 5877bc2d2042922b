"""Precision and recall of the labels that a run suspects, when 5% are flipped at random.

    python -m benchmarks.label_noise STORE [--seeds 1,2,3]

STORE is a run on Caltech-101. Its releases stay as they are. The rule was set on seed 0. A suspect
that was not flipped counts as a false alarm, even if the data set's own label is wrong.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.measure import header, row
from benchmarks.stores import open_job
from vladdask.pipeline.classifier import train_classifier
from vladdask.pipeline.gram import compute_gram

SHARE = 0.05


def flip(collection, seed):
    """Each flipped label becomes any other class, with equal chances."""
    random, labels = np.random.default_rng(seed), collection.labels.copy()
    classes = len(collection.classes)
    rows = random.choice(len(labels), round(SHARE * len(labels)), replace=False)
    labels[rows] = (labels[rows] + random.integers(1, classes, len(rows))) % classes
    return replace(collection, labels=labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--seeds", default="1,2,3")
    arguments = parser.parse_args()
    with open_job(arguments.store) as (job, collection):
        gram = compute_gram(job, collection)
        header("Seed", "Flipped", "Suspected", "Precision", "Recall")
        for seed in arguments.seeds.split(","):
            noisy = flip(collection, int(seed))
            flipped = noisy.labels != collection.labels
            suspect = job.store.read(train_classifier(job, noisy, gram))["suspect"]
            counts, found = (flipped.sum(), suspect.sum()), (flipped & suspect).sum()
            row(seed, *map(str, counts), *(f"{found / count:.2f}" for count in counts[::-1]))
