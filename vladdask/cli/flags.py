"""Flags that several commands share."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from vladdask.errors import InputError

Json = Annotated[bool, Parameter(help="Print JSON, and nothing else, on standard output.")]
StoreArgument = Annotated[str, Parameter(help="The folder or URL that `run --out` wrote.")]
Source = Annotated[
    str, Parameter(help="A folder or s3:// URL of images, in a folder for each class.")
]
Labels = Annotated[
    str | None,
    Parameter(help="A CSV, TSV or Parquet file of paths and labels, in place of folders."),
]


@Parameter(name="*", group="Where it runs")
@dataclass(frozen=True, kw_only=True)
class Where:
    scheduler: str | None = None
    """Address or scheduler file of an existing Dask cluster."""
    workers: int | None = None
    """Workers of the local cluster. By default, one for each core."""
    no_prefect: bool = False
    """Run the same stages without Prefect, which starts some seconds sooner."""

    def options(self) -> dict[str, Any]:
        return {
            "scheduler": self.scheduler,
            "workers": self.workers,
            "prefect": not self.no_prefect,
        }


HERE = Where()


def split(text: str) -> list[str]:
    """The items of `a,b,c`."""
    return [item.strip() for item in text.split(",")]


def numbers(flag: str, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(item) for item in split(text)]
    except ValueError:
        raise InputError(f"{flag} takes whole numbers such as 15,30, not {text!r}.") from None
