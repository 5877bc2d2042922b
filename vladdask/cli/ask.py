"""`predict` and `search`."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

from cyclopts import Parameter

from vladdask import units
from vladdask.cli.flags import HERE, Json, StoreArgument, Where
from vladdask.cli.output import complain, plain, show, show_json
from vladdask.errors import InputError
from vladdask.locations import resolve

Images = Annotated[str, Parameter(help="Image files, folders or URLs.", required=True)]
Record = dict[str, Any]


def _remark(record: Record) -> str:
    return f"skipped: {record['error']}" if "error" in record else record.get("note", "")


def show_prediction(record: Record) -> None:
    ranked = ", ".join(f"{item['label']} {item['probability']:.1%}" for item in record["top"])
    show(f"{record['image']}: {ranked or _remark(record)}")


def show_matches(record: Record) -> None:
    show(f"{record['image']}: {_remark(record)}".rstrip())
    for match in record["matches"]:
        label = "" if match["label"] is None else f"  ({match['label']})"
        show(f"  {match['score']:6.3f}  {match['image']}{label}")


def _answer(records: Iterable[Record], shown: Callable[[Record], None]) -> int:
    """One bad image does not end a batch, but a batch of nothing else is wrong input."""
    count, failed = 0, []
    for record in records:
        shown(record)
        count += 1
        if "error" in record:
            failed.append(f"{plain(record['image'])}: {record['error']}")
    if failed:
        complain(f"Cannot read {len(failed):,} of {units.count(count, 'image')}. {failed[0]}")
    return 2 if len(failed) == count else 0


def predict(
    store: StoreArgument,
    /,
    *images: Images,
    top: int = 3,
    out: str | None = None,
    json: Json = False,
    where: Where = HERE,
) -> int:
    """Classify images.

    Parameters
    ----------
    top
        Classes to give for each image.
    out
        Write a .csv or .parquet table, and run on the cluster. Use it for large folders.
    """
    if out is None:
        from vladdask.model import Model

        if where.scheduler or where.workers:
            raise InputError("Predicting on a cluster writes a table: add --out FILE.csv.")
        records = Model(store, parts=("classifier",)).predictions(images, top)
        return _answer(records, show_json if json else show_prediction)

    from vladdask.api import predict_to_file
    from vladdask.cli.progress import watching

    with watching() as observer:
        summary = predict_to_file(store, images, out, top, observer=observer, **where.options())
    if json:
        show_json(summary)
    else:
        images_read = units.count(summary["images"], "image")
        show(f"Wrote {out}: {images_read}, {summary['failed']:,} unreadable.")
    return 0


def search(
    store: StoreArgument,
    /,
    *images: Images,
    top: int = 10,
    html: str | None = None,
    json: Json = False,
) -> int:
    """Find the most similar indexed images.

    Parameters
    ----------
    top
        Matches to give for each image.
    html
        Also write the matches to this file, as a contact sheet.
    """
    from vladdask.model import Model

    model = Model(store, parts=("index",))
    records = model.search(images, top)
    if html:
        from vladdask.report.contact_sheet import contact_sheet
        from vladdask.tables import staged

        with staged(resolve(html)) as path:
            path.write_text(contact_sheet(model, records), encoding="utf-8")
        complain(f"Wrote {html}.")
    return _answer(records, show_json if json else show_matches)
