"""The commands that look at a store, take from it and maintain it."""

from vladdask import units
from vladdask.cli.flags import Json, StoreArgument
from vladdask.cli.output import complain, show, show_json, show_table
from vladdask.cli.summary import changes, show_release
from vladdask.errors import InputError
from vladdask.locations import resolve
from vladdask.store import Store, maintenance
from vladdask.store.pointer import current_name

HISTORY_SHOWN = 10


def status(store: StoreArgument, /, *, json: Json = False) -> None:
    """Show the current release and the history."""
    found = maintenance.status(store)
    if json:
        show_json(found)
        return
    show(f"Release {found['release']}, published {found['created']} from {found['source']}")
    show_release(found)
    for note in found["notes"]:
        show(f"  Note      {note}")
    if found["writing"]:
        show(f"  In use by {found['writing']}")
    rows = [
        (
            item["release"],
            "current"
            if item["release"] == found["release"]
            else "kept"
            if item["kept"]
            else "pruned",
            item["created"],
            changes(item["images"]),
            f"{item['images']['total']:,}",
            "-" if item["accuracy"] is None else f"{item['accuracy']:.1f}%",
        )
        for item in reversed(found["history"][-HISTORY_SHOWN:])
    ]
    show()
    show_table(("Release", "State", "Published", "Changes", "Images", "Accuracy"), rows, words=4)


def report(store: StoreArgument, /, *, out: str = "report.html", json: Json = False) -> None:
    """Write the current release's report: one HTML page that needs no network.

    Parameters
    ----------
    out
        The file to write.
    """
    from vladdask.tables import staged

    opened = Store.open(store)
    name = opened.read(current_name(opened)).attrs["report"]
    if name is None:
        raise InputError(f"{store} is a model-only bundle, which holds no report.")
    with staged(resolve(out)) as path:
        path.write_bytes(opened.read(name)["html"].tobytes())
    if json:
        show_json({"out": out})
    else:
        show(f"Wrote {out}. Open it in a browser.")


def export(
    store: StoreArgument,
    /,
    *,
    out: str | None = None,
    bundle: str | None = None,
    json: Json = False,
) -> None:
    """Write paths, labels, predictions and embeddings, or a bundle that serves without the images.

    Parameters
    ----------
    out
        A .parquet table, a .csv table without the embeddings, or a .npy matrix of them.
    bundle
        A new folder for a model-only store.
    """
    from vladdask import export as exporting

    if out and not bundle:
        written = exporting.export(store, out)
    elif bundle and not out:
        written = exporting.bundle(store, bundle)
    else:
        raise InputError("Give either --out FILE (.parquet, .csv or .npy) or --bundle FOLDER.")
    if json:
        show_json(written)
    else:
        beside = written.get("table") if written.get("table") != written["out"] else None
        show(f"Wrote {out or bundle}" + (f", and its rows' names to {beside}." if beside else "."))


def verify(store: StoreArgument, /, *, json: Json = False) -> int:
    """Check every checksum of every kept release."""
    found = maintenance.verify(store)
    if json:
        show_json(found)
    elif not found["damaged"]:
        show(f"{units.count(found['objects'], 'object')}, {units.size(found['bytes'])}: all sound.")
    if found["damaged"]:
        complain(
            "\n".join([*found["damaged"], "The store is damaged. `vladdask run` rebuilds it."])
        )
    return 1 if found["damaged"] else 0


def rollback(store: StoreArgument, /, *, to: int | None = None, json: Json = False) -> None:
    """Make an earlier release the current one. The next run starts from it.

    Parameters
    ----------
    to
        The release's number. By default, the one before the current one.
    """
    found = maintenance.rollback(store, to)
    if json:
        show_json(found)
    else:
        images = units.count(found["images"]["total"], "image")
        show(f"Release {found['release']} is current, with {images}.")


def prune(store: StoreArgument, /, *, keep: int | None = None, json: Json = False) -> None:
    """Free what no kept release needs.

    Parameters
    ----------
    keep
        Releases to keep, the current one among them. By default, the run's --keep-releases.
    """
    found = maintenance.prune(store, keep)
    if json:
        show_json(found)
    elif found["writing"]:
        show(f"Freed nothing: {found['writing']} is writing, and prunes when it publishes.")
    else:
        show(f"Freed {units.size(found['freed_bytes'])}.")
