"""The steps of the index stage, whose arrays pass from one to the next through the store."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.balance import balance_for
from vladdask.learning.index import Embedder
from vladdask.pipeline.job import Job
from vladdask.pipeline.shares import split_parts
from vladdask.pipeline.sums import ROWS_PER_TASK, batches
from vladdask.store import Store, layout
from vladdask.store.collection import Collection, Part, members

MOST_PLACED = 16_384
# The list of these rows is 3 MB, which goes through the scheduler.
MOST_SUMMED = 2**18


class Places(NamedTuple):
    rows: Array
    codes: Array


class Steps:
    """Keeps track of the scratch objects that lead to the index called `name`."""

    def __init__(self, job: Job, name: str) -> None:
        self.job, self.store, self._name = job, job.store, name
        self.balance = balance_for(job.settings.features)
        self._objects: list[str] = []

    def _new(self) -> str:
        self._objects.append(layout.name("scratch", self._name, len(self._objects)))
        # An interrupted run may have left something else under this name.
        if self.store.has(self._objects[-1]):
            self.store.delete(self._objects[-1])
        return self._objects[-1]

    def put(self, arrays: Mapping[str, Array], attrs: Mapping[str, Any] | None = None) -> str:
        return self.store.write(self._new(), arrays, attrs)

    def map(
        self, title: str, step: Callable[..., NamedTuple], items: Iterable[Any], *shared: Any
    ) -> list[str]:
        """Store the named arrays that `step(item, store, *shared)` returns, for each item."""
        named = [(self._new(), item) for item in items]
        return self.job.map(title, _keep, named, self.store, step, *shared)

    def runs(self, parts: list[Part]) -> list[list[Part]]:
        """As few tasks as keep the workers busy, since each reads a matrix of directions."""
        rows, workers = len(members(parts)), self.job.workers
        waves = -(-rows // (workers * MOST_SUMMED))
        return split_parts(parts, min(waves * workers, -(-rows // ROWS_PER_TASK)))

    def put_embedder(self, embedder: Embedder) -> str:
        return self.put(embedder.arrays(), embedder.attrs())

    def place(self, collection: Collection, model: str) -> list[str]:
        """Embed the shards with a stored embedder. The objects returned hold `Places`."""
        runs = [
            piece
            for run in self.runs(collection.parts())
            for piece in split_parts(run, -(-len(members(run)) // MOST_PLACED))
        ]
        return self.map("embed", _place, runs, model, collection.width)

    def discard(self) -> None:
        self.store.delete_all(self._objects)


def _keep(named: tuple[str, Any], store: Store, step: Callable[..., Any], *shared: Any) -> str:
    name, item = named
    return store.write(name, step(item, store, *shared)._asdict())


def read_embedder(store: Store, model: str) -> Embedder:
    stored = store.read(model)
    return Embedder.from_stored(stored.arrays(), stored.attrs)


def _place(parts: list[Part], store: Store, model: str, width: int) -> Places:
    embedder = read_embedder(store, model)
    codes = [embedder.embed(codes) for _, codes in batches(store, parts, width)]
    return Places(members(parts), np.concatenate(codes))


def read_places(store: Store, places: list[str], last: int = 0) -> Array:
    """The images' codes in the index, in collection order: all dimensions, or the `last` ones."""
    objects = [store.read(name) for name in places]
    rows = [stored["rows"] for stored in objects]
    width = last or objects[0].rows("codes", 0, 0).shape[1]
    codes = np.empty((sum(map(len, rows)), width), np.int8)
    for stored, some in zip(objects, rows, strict=True):
        codes[some] = stored["codes"][:, -width:]
    return codes
