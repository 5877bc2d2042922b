"""Decoding in a child process, so that a crash or a hang costs one image and nothing else."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import weakref
from typing import Any

import numpy as np

from vladdask.arrays import Array
from vladdask.config.operation import Limits
from vladdask.errors import TransientError, UnreadableImageError
from vladdask.images.frame import Frame

IDLE_SECONDS = 10.0
START_SECONDS = 120.0

_threads = threading.local()


def decode_isolated(data: bytes, frame: Frame, limits: Limits) -> Array:
    """What `decode` gives for a file's bytes, from this thread's child process.

    A crash or a hang is transient, since a machine that is short of memory or suspended causes
    them too.
    """
    decoder = getattr(_threads, "decoder", None)
    if decoder and decoder.owner == os.getpid() and decoder.stop.alive:
        try:
            return _decode(decoder, data, frame, limits)
        except ChildProcessError:
            # It may have left for being idle, or been harmed by an earlier image.
            pass
    decoder = _threads.decoder = _Decoder()
    try:
        return _decode(decoder, data, frame, limits)
    except ChildProcessError:
        code = decoder.process.wait()
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        raise UnreadableImageError(f"it crashed the decoder ({cause})", transient=True) from None


def _decode(decoder: "_Decoder", data: bytes, frame: Frame, limits: Limits) -> Array:
    seconds = limits.image_timeout
    try:
        reply = decoder.exchange((data, frame, limits.max_pixels, seconds), seconds)
    except TimeoutError:
        reason = f"decoding took over {seconds:g} s (image_timeout)"
        raise UnreadableImageError(reason, transient=True) from None
    if isinstance(reply, UnreadableImageError):
        raise reply
    (width, height), pixels = reply
    shape = (height, width, 3) if frame.colour else (height, width)
    return np.frombuffer(pixels, np.uint8).reshape(shape)


class _Decoder:
    """A child process, which ends with the thread that owns it."""

    def __init__(self) -> None:
        self.owner = os.getpid()
        self._channel, theirs = socket.socketpair()
        self._stream = self._channel.makefile("rwb")
        command = [sys.executable, "-P", "-m", "vladdask.images.child"]
        with theirs:
            self.process = subprocess.Popen(
                [*command, str(self.owner), str(IDLE_SECONDS)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
        self.stop = weakref.finalize(self, _stop, self.process, self._channel, self.owner)
        # A child that leaves for being idle would otherwise stay as a zombie.
        threading.Thread(target=self.process.wait, daemon=True).start()
        try:
            self.exchange(None, START_SECONDS)
        except (ChildProcessError, TimeoutError):
            raise TransientError(f"The decoder did not start: {' '.join(command)}") from None

    def exchange(self, request: object, seconds: float) -> Any:
        """Send the request, if any, and wait for a reply. Any failure ends the child."""
        try:
            self._channel.settimeout(seconds)
            if request is not None:
                self._channel.sendall(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
            return pickle.load(self._stream)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            self.stop()
            raise ChildProcessError from None
        except BaseException:
            self.stop()
            raise


def _stop(process: "subprocess.Popen[bytes]", channel: socket.socket, owner: int) -> None:
    channel.close()
    if owner == os.getpid():
        process.kill()
        process.wait()
