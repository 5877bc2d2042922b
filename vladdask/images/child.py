"""The process that decodes for `isolation`. Its standard input is a socket to its parent."""

import os
import pickle
import signal
import socket
import sys
import threading
import time
import warnings

from PIL import Image, PngImagePlugin

from vladdask.errors import UnreadableImageError
from vladdask.images.frame import Frame
from vladdask.images.picture import render


def serve(parent: int, idle_seconds: float) -> None:
    # Each request brings its own limit on pixels.
    Image.MAX_IMAGE_PIXELS = None
    # Photoshop leaves megabytes of history in a PNG's text.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    warnings.simplefilter("ignore")
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    channel = socket.socket(fileno=0)
    channel.settimeout(idle_seconds)
    stream = channel.makefile("rwb")
    reply: object = "ready"
    while True:
        try:
            pickle.dump(reply, stream, pickle.HIGHEST_PROTOCOL)
            stream.flush()
            reply = _answer(*pickle.load(stream))
        except (EOFError, OSError):
            return


def _answer(data: bytes, frame: Frame, max_pixels: int, seconds: float) -> object:
    # The parent ends a hang. Should it be gone, a decoder that holds the GIL still dies of this.
    signal.alarm(int(min(seconds, 1e6)) + 5)
    try:
        picture = render(data, frame, max_pixels)
        return picture.size, bytearray(picture.tobytes())
    except UnreadableImageError as error:
        return error
    finally:
        signal.alarm(0)


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(0)


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]))
