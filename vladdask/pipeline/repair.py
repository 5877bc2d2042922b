"""Check: clear away what a fault has left in the store, so that the run makes it again."""

from vladdask.errors import DamagedError
from vladdask.pipeline.job import Job
from vladdask.store import Store
from vladdask.store.integrity import remove_damage
from vladdask.store.layout import CACHES
from vladdask.store.pointer import read_pointer, recover_pointer
from vladdask.store.release import Release


def current_release(store: Store) -> Release | None:
    """The published release or, if its manifest is lost, the newest that remains."""
    pointer = read_pointer(store)
    names = [pointer.current, *(item["name"] for item in reversed(pointer.history))]
    return next((Release.load(store, name) for name in names if name and store.has(name)), None)


def repair(job: Job, *, thorough: bool = False) -> Release | None:
    """Return the release to build on. Only a `thorough` check reads files that look untouched."""
    try:
        current = read_pointer(job.store).current
    except DamagedError as error:
        job.say(f"Rebuilding what is damaged: {error.problem}.")
        recover_pointer(job.store)
        current = None
    damage = remove_damage(job.store, None if thorough else current)
    previous = current_release(job.store)
    removed = {error.name for error in damage}
    expected = [*([current] if current else []), *(previous.objects if previous else [])]
    vital = [name for name in expected if name not in removed and not name.startswith(CACHES)]
    lost = [
        name
        for name, there in zip(vital, job.store.each(job.store.has, vital), strict=True)
        if not there
    ]
    problems = [error.problem for error in damage] + [f"{name} is missing" for name in lost]
    for problem in problems[:20]:
        job.say(f"Rebuilding what is damaged: {problem}.")
    if len(problems) > 20:
        job.say(f"{len(problems) - 20} more objects are damaged.")
    job.damaged |= not removed.isdisjoint(expected) or bool(lost)
    return previous
