"""A release, a run or a plan in a few lines."""

from typing import Any

from vladdask import units
from vladdask.cli.output import show

CHANGES = ("added", "changed", "removed", "renamed", "relabelled", "skipped")
SKIPPED_SHOWN = 5


def changes(images: dict[str, int]) -> str:
    return ", ".join(f"{images[kind]:,} {kind}" for kind in CHANGES if images[kind]) or "no change"


def show_release(summary: dict[str, Any]) -> None:
    images, seconds = summary["images"], summary["seconds"]
    show(f"  Images    {images['total']:,} ({changes(images)})")
    if len(summary["classes"]) > 1:
        show(f"  Classes   {len(summary['classes']):,}")
        accuracy = (
            "" if summary["accuracy"] is None else f"{summary['accuracy']:.1f}% mean per class; "
        )
        show(f"  Accuracy  {accuracy}{summary['estimate']}")
    else:
        show("  Classes   fewer than two, so there is an index and no classifier")
    slowest = sorted(seconds, key=seconds.get, reverse=True)[:3]
    shares = ", ".join(f"{stage} {seconds[stage]:.1f}" for stage in slowest)
    show(f"  Time      {sum(seconds.values()):.1f} s ({shares})")
    show(f"  Disk      {units.size(sum(summary['disk'].values()))}")
    for skipped in summary["skipped"][:SKIPPED_SHOWN]:
        show(f"  Skipped   {skipped['path']}: {skipped['reason']}")
    if images["skipped"] > SKIPPED_SHOWN:
        show(f"            and {images['skipped'] - SKIPPED_SHOWN:,} more; see `vladdask report`")


def show_run(summary: dict[str, Any], store: str) -> None:
    if not summary["published"]:
        show(f"Nothing has changed. Release {summary['release']} of {store} is current.")
        return
    show(f"Published release {summary['release']} of {store}.")
    show_release(summary)
    if summary["refit"] and summary["release"] > 1:
        show(f"  Refitted  the vocabulary, because {summary['refit']}")


def show_plan(summary: dict[str, Any]) -> None:
    show("Dry run: nothing was written.")
    show(f"  Images    {summary['images']['total']:,} ({changes(summary['images'])})")
    show(f"  Classes   {len(summary['classes']):,}")
    if plan := summary["plan"]:
        free = "" if plan["free_bytes"] is None else f", of {units.size(plan['free_bytes'])} free"
        show(f"  Encode    {plan['encode']:,}; descriptors: {plan['descriptors']}")
        if plan["refit"]:
            show(f"  Learn     the vocabulary, because {plan['refit']}")
        show(f"  Disk      about {units.size(plan['disk_bytes'])} to write{free}")
    else:
        show("  A run would publish nothing.")
    for note in summary["notes"]:
        show(f"  {note}")
