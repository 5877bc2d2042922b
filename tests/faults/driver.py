"""A run that stops itself at a chosen moment: `python -m tests.faults.driver HOW WHEN JSON`.

HOW is `kill`, or `wait`, which prints a line and sleeps. WHEN is a stage, which it leaves after
its first task or else as it ends, or the moment just `before-swap` or `after-swap` of the pointer.
"""

import json
import os
import signal
import sys
import time

import vladdask
from vladdask.pipeline.observer import Observer
from vladdask.store import pointer

how, when, options = sys.argv[1:]


def stop():
    if how == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    print("waiting", flush=True)
    time.sleep(300)


class Stopper(Observer):
    armed = False

    def stage(self, name, work):
        self.armed |= name == when
        result = work()
        return stop() if name == when else result

    def progress(self, title, done, total):
        if self.armed and done:
            stop()


def swap(store, new, write=pointer.write_pointer):
    if when == "after-swap":
        write(store, new)
    stop()


if when.endswith("-swap"):
    pointer.write_pointer = swap
vladdask.run(observer=Stopper(), **json.loads(options))
