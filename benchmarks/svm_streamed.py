"""The streamed SVM beside the exact one, on the same images.

    python -m benchmarks.svm_streamed STORE [--lanes 1,4]

Three images in ten are held out. A run uses one lane up to 131,072 images, so more are forced here.
"""

import argparse
import math
from dataclasses import replace

import numpy as np

from benchmarks.measure import header, row
from benchmarks.stores import open_job
from vladdask.pipeline import svm_streamed
from vladdask.pipeline.classifier import train_classifier
from vladdask.pipeline.gram import compute_gram

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--lanes", default="1")
    arguments = parser.parse_args()
    # As in a large collection, one fold calibrates.
    svm_streamed.VALIDATION_BYTES = 0
    with open_job(arguments.store) as (job, whole):
        tested = np.arange(len(whole)) % 10 >= 7
        collection, expected = replace(whole, held_out=tested), None
        header("Solver", "Held-out accuracy", "Same class as the exact solver")
        for lanes in [0, *map(int, arguments.lanes.split(","))]:
            svm_streamed.LANE_ROWS = math.ceil((~tested).sum() / max(1, lanes))
            gram = None if lanes else compute_gram(job, collection)
            stored = job.store.read(train_classifier(job, collection, gram))
            predicted = stored["predicted"][tested]
            expected = expected if lanes else predicted
            name = f"Streamed, lanes: {lanes}" if lanes else "Exact"
            row(name, f"{stored.attrs['accuracy']:.2f}%", f"{np.mean(predicted == expected):.1%}")
            job.store.delete(stored.name)
