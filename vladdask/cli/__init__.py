"""The command line. Each command's module is imported only when it is used."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Group, Parameter

from vladdask import __version__
from vladdask.cli.output import complain
from vladdask.errors import InputError, VladdaskError

COMMANDS = {
    "Build": {
        "demo": ("build:demo", "Build a store from sample digits, and query it."),
        "run": ("build:run", "Build a classifier and an index from images, or update them."),
        "serve": ("build:serve", "Run on a schedule, until stopped."),
    },
    "Ask": {
        "predict": ("ask:predict", "Classify images."),
        "search": ("ask:search", "Find the most similar indexed images."),
    },
    "Look and take away": {
        "status": ("store:status", "Show the current release and the history."),
        "report": ("store:report", "Write the release's HTML report."),
        "export": ("store:export", "Write predictions and embeddings, or a model-only bundle."),
    },
    "Maintain": {
        "verify": ("store:verify", "Check every checksum."),
        "rollback": ("store:rollback", "Return to an earlier release."),
        "prune": ("store:prune", "Free what no kept release needs."),
    },
    "Measure": {"evaluate": ("evaluate:app", "Measure classification or retrieval.")},
}


def _shown(default: object) -> str | None:
    return None if default is None or default is False else str(default)


def make_app() -> App:
    app = App(
        name="vladdask",
        help="Turn a collection of images into a classifier and a similarity index.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=_shown),
        result_action="return_value",
    )
    for title, commands in COMMANDS.items():
        group = Group.create_ordered(title)
        for name, (target, summary) in commands.items():
            app.command(f"{__name__}.{target}", name=name, help=summary, group=group)
    app["--help"].group = app["--version"].group = Group.create_ordered("Help")
    return app


def dispatch(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    try:
        return int(make_app()(arguments, print_error=False, exit_on_error=False) or 0)
    except CycloptsError as error:
        complain(f"{error} See `vladdask --help`, or a command's own --help.")
        return 2
    except VladdaskError as error:
        complain(str(error))
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return 1


def main() -> None:
    # Imports and a large run's tables make millions of objects, and hardly any garbage.
    gc.set_threshold(20_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(dispatch(sys.argv[1:]))
    except KeyboardInterrupt:
        complain("Interrupted. Finished work is kept, and the next run resumes from it.")
        sys.exit(130)
    finally:
        # The interpreter would search them all again on its way out.
        gc.freeze()
