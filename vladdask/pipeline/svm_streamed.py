"""The SVM of a collection too large for a Gram matrix, by passes over its shards.

The work is a grid. The shards are divided into lanes of a bounded number of rows, and the classes
into groups. In each pass every cell streams its lane once, and then each group's states are
averaged over the lanes. So a task's time and memory are bounded, however large the collection.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.encoding.codes import unit_rows
from vladdask.learning.svm_gram import class_signs
from vladdask.learning.svm_stream import AXES_ROWS, Axes, Descent
from vladdask.pipeline.job import Job
from vladdask.pipeline.shares import spans, split_parts
from vladdask.pipeline.sums import batches, condense, linear_scores, read_sum
from vladdask.pipeline.svm import Problem, Solution
from vladdask.store import Store
from vladdask.store.collection import Part, members, read_codes

LANE_ROWS = 2**17
# A window has a score for each row and class, so narrow rows need a limit of their own.
WINDOW_BYTES, WINDOW_ROWS = 2**26, 8192
MOST_CLASSES = 128
# With fewer, a cell spends most of its time reading.
FEWEST_CLASSES = 16
# The most passes for one model: with one lane, and with any number.
USUAL_PASSES, MOST_PASSES = 15, 40
# A model is done when a pass finds its support vectors' scores this far off, on average.
FINAL_TOLERANCE, FOLD_TOLERANCE = 0.02, 0.04
# With fewer rows, passes are cheap and each prediction weighs more in the accuracy.
FINER_BELOW = 2**16
# Folds are tried while the codes that their passes visit add up to this, and always one.
VALIDATION_BYTES = 2**33


class Cell(NamedTuple):
    """Stored objects are given by name. `duals` and `states` hold the last two, newest first."""

    lane: str
    group: range
    duals: list[str]
    states: list[str]
    supports: Array


class Outcome(NamedTuple):
    stored: str
    supports: Array
    error: float


def _write_lane(store: Store, problem: Problem, training: Array, parts: list[Part]) -> str:
    rows = training[members(parts)]
    arrays = {
        "rows": np.concatenate([part.rows for part in parts]),
        "ends": np.cumsum([len(part.rows) for part in parts]),
        "labels": problem.labels[rows],
        "folds": problem.folds[rows],
    }
    return store.write_scratch(arrays, {"shards": [part.shard for part in parts]})


def _read_duals(store: Store, name: str, shape: tuple[int, int]) -> Array:
    duals, stored = np.zeros(shape, np.float32), store.read(name)
    duals.ravel()[stored["places"]] = stored["values"]
    return duals


def _extrapolate(latest: list[Array], lanes: int) -> Array:
    """Momentum, which makes up for much of the caution that many lanes need."""
    momentum = 1 - lanes**-0.5
    return latest[0] + momentum * (latest[0] - latest[1]) if len(latest) > 1 else latest[0]


def _stream(
    cell: Cell, store: Store, given: str, descent: Descent, fold: int | None, seed: int
) -> Outcome:
    """One pass over a lane, without the rows of `fold`."""
    axes, lane = Axes(**store.read(given).arrays()), store.read(cell.lane)
    rows, ends, labels, folds = lane.arrays(("rows", "ends", "labels", "folds")).values()
    shape = len(cell.group), len(rows)
    latest = [_read_duals(store, name, shape) for name in cell.duals]
    duals = _extrapolate(latest or [np.zeros(shape, np.float32)], descent.lanes)
    states = _extrapolate([store.read(name)["states"] for name in cell.states], descent.lanes)
    holds = axes.relax(states, cell.supports)
    places = zip(lane.attrs["shards"], np.split(np.arange(len(rows)), ends[:-1]), strict=True)
    parts = [Part(shard, rows[own], own) for shard, own in places]
    parts = [parts[i] for i in np.random.default_rng(seed).permutation(len(parts))]
    error, width = 0.0, axes.codes.shape[1]
    for own, codes in batches(store, parts, width, min(WINDOW_BYTES, WINDOW_ROWS * width)):
        signs = class_signs(labels[own], np.c_[cell.group], folds[own] != fold)
        found = duals.take(own, axis=1)
        distances = descent.improve(codes, signs, found, states, axes=axes, holds=holds, seed=seed)
        duals[:, own] = found
        error += float(distances.sum())
    held = np.flatnonzero(duals)
    arrays = {"states": states, "places": held.astype(np.uint32), "values": duals.ravel()[held]}
    return Outcome(store.write_scratch(arrays), np.count_nonzero(duals, axis=1), error)


def _average(names: list[str], store: Store, lanes: int) -> str:
    return store.write_scratch({"states": read_sum(store, names, "states") / lanes})


def _means(job: Job, groups: list[list[str]]) -> list[str]:
    """The stored mean of each group's states, of which it has one for each lane."""
    if (lanes := len(groups[0])) == 1:
        return [only for [only] in groups]
    condensed = condense(job, groups, "states")
    means = job.map("average", _average, condensed, job.store, lanes)
    job.store.delete_all(set().union(*condensed).difference(*groups))
    return means


@dataclass
class Grid:
    """The cells of one problem, by group and then by lane, and how far they have come."""

    job: Job
    axes: str
    descent: Descent
    cells: list[list[Cell]]

    def train(self, fold: int | None, tolerance: float) -> float:
        """Go on from where the cells are, without `fold`. Returns the last pass's error."""
        model = "svm" if fold is None else f"svm fold {fold + 1}"
        for number in range(min(MOST_PASSES, round(USUAL_PASSES * self.descent.lanes**0.5))):
            if (error := self._pass(f"{model}, pass {number + 1}", fold, number)) <= tolerance:
                break
        return error

    def _pass(self, title: str, fold: int | None, number: int) -> float:
        job, lanes = self.job, self.descent.lanes
        cells = [cell for group in self.cells for cell in group]
        seed = (job.settings.seed + number) % 2**32
        results = job.map(title, _stream, cells, job.store, self.axes, self.descent, fold, seed)
        outcomes = [results[start : start + lanes] for start in range(0, len(results), lanes)]
        means = _means(job, [[outcome.stored for outcome in group] for group in outcomes])
        # The first steps of a model are too large to be worth repeating.
        remembered = int(lanes > 1 and number > 0)
        spent = self.objects()
        for group, found, mean in zip(self.cells, outcomes, means, strict=True):
            supports = np.sum([outcome.supports for outcome in found], axis=0)
            group[:] = [
                cell._replace(
                    duals=[outcome.stored, *cell.duals[:remembered]],
                    states=[mean, *cell.states[:remembered]],
                    supports=supports,
                )
                for cell, outcome in zip(group, found, strict=True)
            ]
        job.store.delete_all(spent - self.objects())
        support = sum(int(outcome.supports.sum()) for outcome in results)
        return sum(outcome.error for outcome in results) / max(1, support)

    def objects(self) -> set[str]:
        return {name for group in self.cells for c in group for name in (*c.duals, *c.states)}

    def model(self) -> tuple[Array, Array]:
        read = self.job.store.read
        axes = Axes(**read(self.axes).arrays())
        models = (axes.model(read(group[0].states[0])["states"]) for group in self.cells)
        weights, intercepts = map(np.concatenate, zip(*models, strict=True))
        return weights, intercepts


def solve_streamed(job: Job, problem: Problem) -> Solution:
    """Each fold's model starts from nothing, and the final one from the last of them."""
    store, collection = job.store, problem.collection
    training = np.flatnonzero(problem.labels >= 0)
    parts = collection.subset(training).parts()
    runs = split_parts(parts, -(-len(training) // LANE_ROWS))
    lanes = [_write_lane(store, problem, training, run) for run in runs]
    first = split_parts(parts, -(-len(training) // AXES_ROWS))[0]
    axes = Axes.fit(unit_rows(read_codes(store, first)[:AXES_ROWS]))
    given = store.write_scratch(axes._asdict())
    sizes = np.bincount(problem.labels[training], minlength=len(collection.classes))
    tasks = min(job.workers // len(lanes), -(-len(sizes) // FEWEST_CLASSES))
    groups = spans(len(sizes), max(tasks, -(-len(sizes) // MOST_CLASSES)))
    # Narrow rows cost little to visit again, compared with reading them.
    sweeps = int(np.clip(16_384 // collection.width, 1, 16))
    descent = Descent(problem.c, FINAL_TOLERANCE / 10, sweeps, len(lanes))

    def new_grid() -> Grid:
        cells = []
        for group in groups:
            states = [store.write_scratch({"states": axes.start(sizes[group] / len(training))})]
            supports = np.minimum(6 * sizes[group], len(training))
            cells.append([Cell(lane, group, [], states, supports) for lane in lanes])
        return Grid(job, given, descent, cells)

    visited = len(training) * collection.width * sweeps * -(-len(sizes) // MOST_CLASSES)
    tried = min(problem.fold_count, max(1, VALIDATION_BYTES // visited))
    grid, scored = new_grid(), []
    for fold in range(min(tried, problem.folds.max() + 1)):
        if fold:
            store.delete_all(grid.objects())
            grid = new_grid()
        grid.train(fold, FOLD_TOLERANCE)
        rows = np.flatnonzero(problem.folds == fold)
        scored += linear_scores(job, collection, rows, *grid.model())
    share = max(1 / 3, min(1, len(training) / FINER_BELOW))
    converged = grid.train(None, share * FINAL_TOLERANCE) <= FINAL_TOLERANCE
    weights, intercepts = grid.model()
    scored += linear_scores(
        job, collection, np.flatnonzero(problem.labels < 0), weights, intercepts
    )
    store.delete_all([given, *lanes, *grid.objects()])
    return Solution(weights, intercepts, [[name] for name in scored], [], tried, converged)
