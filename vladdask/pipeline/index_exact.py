"""Fitting the index on the Gram matrix: each direction is a weighted sum of the images."""

from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.encoding.codes import quantise
from vladdask.learning import index_fit
from vladdask.learning.index_fit import Dimensions, Spectrum, Targets
from vladdask.pipeline.gram import Gram
from vladdask.pipeline.index_steps import Places, Steps, read_embedder, read_places
from vladdask.pipeline.sums import weighted_sums
from vladdask.store import Store
from vladdask.store.collection import Collection

COLUMNS_PER_TASK = 64
ROWS_PER_TASK = 2560
# Up to this many bytes of codes, images are placed just as queries are, which is exact. The Gram
# matrix places them five times as fast, to within the rounding of the directions.
FEW_BYTES = 2**27


class GraphTable(NamedTuple):
    table: Array


def fit_exact(
    steps: Steps, collection: Collection, labels: Array, gram: Gram
) -> tuple[str, list[str]]:
    """The stored embedder, and the objects that hold every image's place."""
    stored, spectrum = find_spectrum(steps, collection, gram)
    classes, graph = index_fit.targets_of_classes(labels, steps.job.settings.seed), None
    if index_fit.needs_graph(labels, classes):
        everyone = np.arange(len(collection))
        whitened = quantise(
            spectrum.vectors * np.sqrt(spectrum.values) * steps.balance.whitening(spectrum.values)
        )
        graph = find_graph(steps, everyone, [steps.put({"rows": everyone, "codes": whitened})])
    duals = [_regress(steps, targets, gram, stored) for targets in (classes, graph) if targets]
    duals.append(index_fit.principal_dual(spectrum))
    mean, summed = sum_directions(steps, collection, duals)
    kinds = classes and summed[0], graph and summed[-2], summed[-1]
    model = steps.put_embedder(index_fit.blend(mean, *kinds, steps.balance))
    if len(collection) * collection.width <= FEW_BYTES:
        return model, steps.place(collection, model)
    return model, _place_from_gram(steps, model, gram, duals, summed)


def find_spectrum(steps: Steps, collection: Collection, gram: Gram) -> tuple[str, Spectrum]:
    count, seed = steps.balance.principal, steps.job.settings.seed
    [stored] = steps.map("principal", _principal, [gram], collection.width, count, seed)
    return stored, Spectrum(**steps.store.read(stored).arrays())


def _principal(gram: Gram, store: Store, width: int, count: int, seed: int) -> Spectrum:
    return index_fit.principal(gram.load(store), width, count, seed)


def find_graph(steps: Steps, rows: Array, places: list[str]) -> Targets:
    """Targets for the collection's `rows`, from their places in the principal dimensions."""
    [stored] = steps.map("graph", _graph, [places], steps.job.settings)
    return Targets(rows, np.arange(len(rows)), steps.store.read(stored)["table"])


def _graph(places: list[str], store: Store, settings: Settings) -> GraphTable:
    shape = settings.graph_neighbors, settings.n_components
    return GraphTable(index_fit.table_of_graph(read_places(store, places), *shape, settings.seed))


def _regress(steps: Steps, targets: Targets, gram: Gram, spectrum: str) -> Dimensions:
    """Directions as coefficients of the images. The tasks' columns do not depend on the workers."""
    count = targets.table.shape[1]
    groups = np.array_split(np.arange(count), -(-count // COLUMNS_PER_TASK))
    stored, alpha = steps.put(targets._asdict()), steps.job.settings.rlpi_alpha
    names = steps.map("regress", _regress_columns, groups, stored, gram, spectrum, alpha)
    found = [steps.store.read(name) for name in names]
    return Dimensions(*(np.concatenate([f[array] for f in found]) for array in Dimensions._fields))


def _regress_columns(
    columns: Array, store: Store, stored: str, gram: Gram, spectrum: str, alpha: float
) -> Dimensions:
    targets = Targets(**store.read(stored).arrays())
    return index_fit.regress(
        gram.load(store),
        Spectrum(**store.read(spectrum).arrays()),
        targets._replace(table=targets.table[:, columns]),
        alpha,
    )


def sum_directions(
    steps: Steps, collection: Collection, duals: list[Dimensions]
) -> tuple[Array, list[Dimensions]]:
    """The mean, and the directions that the `duals` stand for, in one pass over the shards."""
    n = len(collection)
    kinds = [np.full((1, n), 1 / (n + 1), np.float32), *(dual.directions for dual in duals)]
    sums = weighted_sums(steps.job, collection, np.concatenate(kinds).T)
    mean, *summed = np.split(sums, np.cumsum([len(kind) for kind in kinds[:-1]]))
    return mean[0], [Dimensions(s, dual.energies) for s, dual in zip(summed, duals, strict=True)]


def _place_from_gram(
    steps: Steps, model: str, gram: Gram, duals: list[Dimensions], summed: list[Dimensions]
) -> list[str]:
    lengths = np.concatenate([np.linalg.norm(kind.directions, axis=1) for kind in summed])
    unit = np.concatenate([dual.directions for dual in duals]).T / np.maximum(lengths, 1e-15)
    spans = [slice(start, start + ROWS_PER_TASK) for start in range(0, len(gram), ROWS_PER_TASK)]
    return steps.map("embed", _place, spans, model, gram, steps.put({"coefficients": unit}))


def _place(span: slice, store: Store, model: str, gram: Gram, stored: str) -> Places:
    along_directions = gram.load(store)[span] @ store.read(stored)["coefficients"]
    return Places(np.arange(len(gram))[span], read_embedder(store, model).place(along_directions))
