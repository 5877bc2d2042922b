"""The stages of a run as an evaluation uses them: on chosen images, publishing nothing.

with open_workspace(cluster, observer, source, settings, labels, store) as workspace:
    roles = {content: Role(label, is_test), ...}  # a split of workspace.labels
    [collection] = workspace.encode(roles)
"""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from vladdask.config import Settings
from vladdask.errors import InputError
from vladdask.images.listing import list_source
from vladdask.locations import resolve
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.collection import Role, assign_roles, collect
from vladdask.pipeline.corpus import Corpus, find_weights
from vladdask.pipeline.encode import encode, variant
from vladdask.pipeline.extract import extract
from vladdask.pipeline.job import Job
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.plan import keeps_descriptors
from vladdask.pipeline.sample import choose_images, draw_sample
from vladdask.pipeline.scan import scan
from vladdask.pipeline.vocabulary import learn_vocabulary
from vladdask.store import Store
from vladdask.store.collection import Collection
from vladdask.store.files import open_files
from vladdask.store.pointer import read_pointer


@dataclass(frozen=True)
class Workspace:
    job: Job
    corpus: Corpus
    labels: dict[str, str]
    """The label of each distinct labelled image, by content hash, in order of path."""
    paths: dict[str, str]
    """A path for each of them."""

    def encode(
        self,
        roles: Mapping[str, Role],
        variants: Sequence[Settings] = (),
        learn_from: Sequence[str] = (),
    ) -> list[Collection]:
        """A collection of these images for each variant of the settings, or for the job's own.

        The vocabulary is learned from `learn_from`, or from all that are not held out. Unreadable
        and featureless images are absent from the collections. What the store holds is reused.
        """
        job, corpus, vocabulary = self.job, self.corpus, None
        contents = sorted(roles)
        if job.settings.aggregated:
            if keeps_descriptors(corpus, contents):
                job.stage("extract", lambda: extract(corpus, contents))
            training = learn_from or [c for c in contents if not roles[c].held_out]
            images = choose_images(training, job.settings)
            sample = job.stage("sample", lambda: draw_sample(corpus, images))
            vocabulary = job.stage("vocabulary", lambda: learn_vocabulary(job, sample, images))
        wanted = [variant(corpus, vocabulary, each) for each in variants or [job.settings]]
        holdings = job.stage("encode", lambda: encode(corpus, wanted, contents))
        return [collect(held, roles) for held in holdings]


@contextmanager
def open_workspace(
    cluster: Cluster,
    observer: Observer,
    source: str,
    settings: Settings,
    labels: str | None = None,
    store: str | None = None,
) -> Iterator[Workspace]:
    """`store` keeps features for later evaluations. Without it they go to a temporary folder."""
    source = resolve(source)
    with ExitStack() as cleanup:
        location = resolve(store or cleanup.enter_context(_temporary_folder()))
        listing = list_source(source, labels=labels and resolve(labels), exclude=[location])
        if not any(listing.labels):
            raise InputError(f"{source} has no labels. Give a folder for each class, or --labels.")
        weights = find_weights(settings)
        job = Job(cluster, observer, Store.create(location), settings, source)
        if read_pointer(job.store).current:
            raise InputError(f"{location} holds releases. Give an evaluation a store of its own.")
        cluster.start()
        job.expect_workers(listing.paths)
        found = job.stage("scan", lambda: scan(job, listing))
        roles = assign_roles(
            (c, label, False) for c, label in zip(found.contents, listing.labels, strict=True)
        )
        labelled = {c: role.label for c, role in roles.items() if role.label is not None}
        paths = found.first_paths()
        yield Workspace(job, Corpus(job, paths, weights), labelled, {c: paths[c] for c in labelled})


def write_results(out: str, name: str, result: dict[str, Any], plots: dict[str, bytes]) -> None:
    """Write `name`.json, and a PNG file for each plot, into the folder `out`."""
    files = open_files(resolve(out))
    files.write(f"{name}.json", json.dumps(result, indent=2).encode())
    for plot, picture in plots.items():
        files.write(f"{plot}.png", picture)


def _temporary_folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="vladdask-", ignore_cleanup_errors=True)
