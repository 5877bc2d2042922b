"""Hostile sizes under a cap on memory and time, and decoders that die or hang."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image

from tests.images.files import png, saved, scene, tiff
from vladdask.config.operation import Limits
from vladdask.errors import UnreadableImageError
from vladdask.images import isolation
from vladdask.images.decode import decode
from vladdask.images.frame import Frame
from vladdask.images.isolation import decode_isolated
from vladdask.images.reading import read_location

SMALL = saved(scene())
FRAME = Frame(max_height=480, max_area=1_000_000)
linux = pytest.mark.skipif(sys.platform != "linux", reason="caps another process by prlimit")


@pytest.fixture
def child():
    """This thread's decoder, newly started."""
    vars(isolation._threads).clear()
    decode_isolated(SMALL, FRAME, Limits())
    yield psutil.Process(isolation._threads.decoder.process.pid)
    vars(isolation._threads).clear()


def decode_capped(child, data, megabytes, cpu_seconds):
    room = child.memory_info().vms + megabytes * 2**20
    child.rlimit(psutil.RLIMIT_AS, (room, room))
    child.rlimit(psutil.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    try:
        return decode_isolated(data, FRAME, Limits())
    finally:
        assert child.is_running(), "the capped process must be the one that answered"


@linux
def test_a_100_megapixel_photograph_is_read_at_reduced_size(child):
    data = saved(Image.fromarray(scene()).resize((12000, 8400), Image.Resampling.NEAREST), "JPEG")
    assert decode_capped(child, data, 50, 5).shape == (480, 686)


@linux
def test_a_large_transparent_png_is_never_copied_whole(child):
    data = png(6000, 6000, 8, 6, [bytes(24000)] * 6000)
    assert (decode_capped(child, data, 144 + 60, 10) == 255).all()


@linux
def test_a_panorama_is_bounded_by_its_area(child):
    data = saved(np.zeros((400, 40_000), np.uint8), "JPEG")
    assert decode_capped(child, data, 50, 5).shape == (100, 10_000)


@linux
@pytest.mark.parametrize(
    "data",
    [
        png(60_000, 60_000, 8, 2, []),
        png(60_000, 60_000, 16, 2, []),
        b"P5 60000 60000 255 ",
        b"GIF89a\x60\xea\x60\xea\0\0\0,\0\0\0\0\x60\xea\x60\xea\0\2\0;",
        tiff(np.zeros((2, 2, 3), np.float32), t256=[60_000], t257=[60_000]),
    ],
    ids=["png", "deep png", "pgm", "gif", "float tiff"],
)
def test_too_many_pixels_are_refused_from_the_header(child, data):
    with pytest.raises(UnreadableImageError, match=r"60,000 x 60,000 pixels .* 250,000,000"):
        decode_capped(child, data, 400, 5)


@linux
def test_lack_of_memory_is_transient(child):
    with pytest.raises(UnreadableImageError, match="memory") as caught:
        decode_capped(child, png(15_000, 15_000, 8, 2, []), 50, 5)
    assert caught.value.transient


def test_the_pixel_limit_is_configurable():
    for image in (SMALL, scene(), Image.fromarray(scene())):
        assert decode(image, FRAME, Limits(max_pixels=96 * 64)).shape == (64, 96)
        with pytest.raises(UnreadableImageError, match="max_pixels"):
            decode(image, FRAME, Limits(max_pixels=96 * 64 - 1))


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "a.jpg", "wb") as file:
        file.truncate(2**40)
    with pytest.raises(UnreadableImageError, match="max_file_bytes"):
        read_location(str(tmp_path / "a.jpg"), Limits())


class Fatal:
    """Stands in for a file that crashes the decoder: the child dies on receiving it."""

    def __init__(self, number):
        self.number = number

    def __reduce__(self):
        return signal.raise_signal, (self.number,)


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_a_crash_costs_one_image(child, number):
    with pytest.raises(UnreadableImageError, match="crashed the decoder") as caught:
        decode_isolated(Fatal(number), FRAME, Limits())
    assert caught.value.transient
    assert decode_isolated(SMALL, FRAME, Limits()).shape == (64, 96)


def test_a_hang_costs_one_image(child):
    child.suspend()
    with pytest.raises(UnreadableImageError, match="image_timeout"):
        decode_isolated(SMALL, FRAME, Limits(image_timeout=0.2))
    assert not child.is_running()
    assert decode_isolated(SMALL, FRAME, Limits()).shape == (64, 96)


def test_an_interruption_leaves_no_stale_reply(child):
    child.suspend()
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        decode_isolated(SMALL, FRAME, Limits())
    assert decode_isolated(saved(scene(20, 10)), FRAME, Limits()).shape == (10, 20)


def gone(process):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    return False


def test_an_idle_child_leaves_and_is_replaced(monkeypatch, request):
    monkeypatch.setattr(isolation, "IDLE_SECONDS", 0.5)
    assert gone(request.getfixturevalue("child"))
    assert decode_isolated(SMALL, FRAME, Limits()).shape == (64, 96)


def test_the_child_dies_with_its_parent():
    script = (
        "import time\nfrom vladdask.images import isolation\nisolation.IDLE_SECONDS = 600\n"
        "decoder = isolation._Decoder()\nprint(decoder.process.pid, flush=True)\ntime.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        orphan = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    assert gone(orphan)


@linux
def test_the_child_does_not_load_numpy(child):
    libraries = " ".join(region.path for region in child.memory_maps())
    assert "_imaging" in libraries
    assert "numpy" not in libraries


def test_threads_do_not_mix_their_pictures():
    pictures = [scene(seed=seed) for seed in range(30)]
    with ThreadPoolExecutor(3) as pool:
        decoded = pool.map(lambda p: decode_isolated(saved(p), Frame(True), Limits()), pictures)
        assert np.array_equal(list(decoded), pictures)
