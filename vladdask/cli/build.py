"""`run`, `demo` and `serve`."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from vladdask import api
from vladdask.cli.flags import HERE, Json, Labels, Source, Where
from vladdask.cli.output import show, show_json
from vladdask.cli.progress import watching
from vladdask.cli.settings import with_settings
from vladdask.cli.summary import show_plan, show_run
from vladdask.config import load_settings
from vladdask.errors import InputError
from vladdask.locations import is_url

Out = Annotated[
    str, Parameter(help="The store: a new or empty folder or URL, or an earlier store.")
]


@with_settings
def run(
    source: Source,
    /,
    *,
    out: Out,
    labels: Labels = None,
    refit: bool = False,
    allow_shrink: bool = False,
    dry_run: bool = False,
    json: Json = False,
    where: Where = HERE,
    **settings: Any,
) -> None:
    """Build a classifier and an index from images, or bring them up to date.

    Parameters
    ----------
    refit
        Learn the vocabulary again.
    allow_shrink
        Publish even if over half of the last release's images are gone.
    dry_run
        Show the work and the disk needed, and write nothing.
    """
    flags = {"refit": refit, "allow_shrink": allow_shrink, "dry_run": dry_run}
    with watching() as observer:
        summary = api.run(
            source, out, labels=labels, observer=observer, **flags, **where.options(), **settings
        )
    if json:
        show_json(summary)
    elif dry_run:
        show_plan(summary)
    else:
        show_run(summary, out)


def demo(*, out: Out = "demo.zarr", json: Json = False, where: Where = HERE) -> None:
    """Build a store from scikit-learn's digits, then classify and search for an unseen one.

    The pictures are written to a folder beside the store.
    """
    from vladdask.cli.ask import show_matches, show_prediction
    from vladdask.demo import write_digits
    from vladdask.model import Model
    from vladdask.store import Store

    if is_url(out):
        raise InputError("The demo writes its pictures beside the store, so give a local --out.")
    store = Path(Store(out).location)
    Store(out).exists()
    source, query, digit = write_digits(
        Path(os.path.relpath(store.with_name(f"{store.stem}-images")))
    )
    with watching() as observer:
        summary = api.run(source, out, descriptors="stream", observer=observer, **where.options())
    model = Model(out)
    [prediction], [found] = model.predict(query, top=3), model.search(query, top=5)
    if json:
        show_json(summary | {"prediction": prediction, "search": found})
        return
    show_run(summary, out)
    arguments = shlex.join([out, str(query)])
    show()
    show(f"A picture of the digit {digit}, which the run has not seen:")
    show(f"$ vladdask predict {arguments}")
    show_prediction(prediction)
    show(f"$ vladdask search {arguments}")
    show_matches(found)
    show()
    show(f"Next: vladdask report {shlex.quote(out)}, or vladdask run YOUR_FOLDER --out yours.zarr")


@with_settings
def serve(
    source: Source,
    /,
    *,
    out: Out,
    cron: str = "0 2 * * *",
    timezone: str = "UTC",
    labels: Labels = None,
    scheduler: str | None = None,
    workers: int | None = None,
    **settings: Any,
) -> None:
    """Keep a store up to date on a schedule, with no work pool, until stopped.

    Parameters
    ----------
    cron
        When to run.
    timezone
        The schedule's time zone, such as Europe/Paris.
    scheduler
        Address or scheduler file of an existing Dask cluster.
    workers
        Workers of the local cluster. By default, one for each core.
    """
    from vladdask.cli.progress import Lines
    from vladdask.flows.serve import serve as serve_flow

    chosen = load_settings(settings.pop("preset", None), settings.pop("config", None), settings)
    where: dict[str, Any] = {"scheduler": scheduler, "workers": workers}
    serve_flow(
        source, out, cron, Lines(), settings=chosen, timezone=timezone, labels=labels, **where
    )
