import io
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image, ImageCms

from tests.images.files import difference, png, png16, saved, scene, tiff
from vladdask.config.operation import Limits
from vladdask.errors import UnreadableImageError
from vladdask.images.decode import decode
from vladdask.images.frame import Frame
from vladdask.images.isolation import decode_isolated
from vladdask.images.listing import list_images
from vladdask.images.reading import read_location

pillow_heif.register_heif_opener()

LIMITS = Limits()
COLOUR, GREY = Frame(colour=True), Frame()
RGB = scene()
LUMA = np.array(Image.fromarray(RGB).convert("L"))
ALPHA = np.tile(np.linspace(0, 255, 96).astype(np.uint8), (64, 1))
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda p: p,
    2: lambda p: p[:, ::-1],
    3: lambda p: p[::-1, ::-1],
    4: lambda p: p[::-1],
    5: lambda p: p.swapaxes(0, 1),
    6: lambda p: np.rot90(p),
    7: lambda p: p[::-1, ::-1].swapaxes(0, 1),
    8: lambda p: np.rot90(p, -1),
}


def shown(image, frame=COLOUR):
    reader = decode_isolated if isinstance(image, bytes) else decode
    return reader(image, frame, LIMITS)


def on_white(colour, alpha):
    share = (alpha / 255)[..., None] if colour.ndim == 3 else alpha / 255
    return colour * share + 255 * (1 - share)


def wide(picture, factor=257):
    return picture.astype(np.uint16) * factor


@pytest.mark.parametrize(
    "format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM"]
)
def test_each_format_is_read_by_content(format):
    data = saved(RGB, format, **({} if format == "TIFF" else {"quality": 95}))
    assert difference(shown(data), RGB) < 8
    assert difference(shown(data, GREY), LUMA) < 5


@pytest.mark.parametrize("format", ["GIF", "TIFF", "WEBP", "PNG", "MPO", "AVIF"])
def test_the_first_of_several_frames_is_read(format):
    data = saved(RGB, format, save_all=True, append_images=[Image.fromarray(255 - RGB)])
    assert difference(shown(data), RGB) < 8


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_orientation_gives_the_upright_picture(format):
    frame = Frame(colour=True, max_height=32)
    for orientation, turn in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        data = saved(np.ascontiguousarray(turn(RGB)), format, exif=exif.tobytes())
        assert difference(shown(data, frame), shown(RGB, frame)) < 6, orientation
        (loaded := Image.open(io.BytesIO(data))).load()
        assert difference(shown(loaded, frame), shown(RGB, frame)) < 6


@pytest.mark.parametrize("orientation", STORED)
def test_deep_files_are_turned_upright_once(orientation):
    stored = STORED[orientation](RGB)
    exif = Image.Exif()
    exif[0x0112] = orientation
    for data in (
        tiff(wide(stored), t274=[orientation]),
        tiff((stored / 255).astype(np.float32), t274=[orientation]),
        tiff(wide(stored), planar=True, t274=[orientation]),
        png16(wide(stored), (b"eXIf", exif.tobytes()[6:])),
    ):
        assert difference(shown(data), RGB) < 0.6
    grey = tiff(wide(STORED[orientation](LUMA)), t274=[orientation])
    assert difference(shown(grey, GREY), LUMA) < 0.6


def test_damaged_metadata_does_not_hide_the_picture():
    data = saved(RGB, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff", icc_profile=b"no profile")
    assert difference(shown(data), RGB) < 8


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("YCbCr", "JPEG"), ("LAB", "TIFF"), ("P", "PNG")],
)
def test_colour_spaces(mode, format):
    image = Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE)
    for form in (image, saved(image, format)):
        assert difference(shown(form), RGB) < 8
        assert difference(shown(form, GREY), LUMA) < 5
        small = Frame(colour=True, max_height=12)
        assert difference(shown(form, small), shown(RGB, small)) < 6


def test_one_bit_pictures_are_averaged_when_reduced():
    dithered = Image.fromarray(scene(960, 640)).convert("1")
    data = saved(dithered, "TIFF", compression="group4")
    assert difference(shown(data, Frame(max_height=64)), LUMA) < 5


def test_an_embedded_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert np.array_equal(shown(saved(RGB, icc_profile=profile)), RGB)
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    for data in (saved(RGB, icc_profile=swapped), saved(RGB, "JPEG", icc_profile=swapped)):
        assert difference(shown(data), RGB[..., ::-1]) < 6
        assert difference(shown(data, GREY), shown(RGB[..., ::-1], GREY)) < 3


@pytest.mark.parametrize("factor", [257, 64, 16, 4, 1])
def test_sixteen_bit_files_of_any_real_depth(factor):
    colour, grey = wide(RGB, factor), wide(LUMA, factor)
    others = [cv2.imencode(kind, colour[..., ::-1])[1].tobytes() for kind in (".ppm", ".tif")]
    for data in (png16(colour), tiff(colour), tiff(colour, ">"), *others):
        assert difference(shown(data), RGB) < 1
    for data in (
        png16(grey),
        tiff(grey),
        tiff(grey, ">"),
        saved(grey, "JPEG2000"),
        saved(grey, "PPM"),
    ):
        assert difference(shown(data, GREY), LUMA) < 1


def test_deep_jpeg_2000_colour():
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000]
    data = cv2.imencode(".jp2", wide(RGB, 16)[..., ::-1], lossless)[1].tobytes()
    assert difference(shown(data), RGB) < 1


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_planar_tiff(dtype):
    samples = RGB.astype(dtype) * (np.iinfo(dtype).max // 255)
    assert difference(shown(tiff(samples, planar=True)), RGB) < 1
    assert difference(shown(tiff(samples, ">", planar=True)), RGB) < 1


def test_compressed_deep_grey_with_alpha():
    steps = np.diff(wide(np.dstack([LUMA, ALPHA])), axis=1, prepend=np.uint16(0))
    data = tiff(steps, pack=zlib.compress, t259=[8], t317=[2], t338=[2])
    assert difference(shown(data, GREY), on_white(LUMA, ALPHA)) < 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("white", [1, 255, 65535])
def test_floating_point_files(dtype, white):
    assert difference(shown(tiff((RGB / 255 * white).astype(dtype))), RGB) < 1
    assert difference(shown(tiff((LUMA / 255 * white).astype(dtype)), GREY), LUMA) < 1


@pytest.mark.parametrize(
    "samples",
    [
        wide(LUMA, 2) + 32768,
        LUMA.astype(np.int16) * 8 - 1024,
        (LUMA.astype(int) - 128).astype(np.int8),
        LUMA.astype(np.uint32) * 2**24,
        LUMA.astype(np.float32) * 1e-9,
        LUMA.astype(np.float32) * 1e20 - 3e21,
    ],
)
def test_unusual_ranges_are_stretched(samples):
    for form in (samples, tiff(samples)):
        picture = shown(form, GREY)
        assert np.corrcoef(picture.ravel(), LUMA.ravel())[0, 1] > 0.999
        assert picture.std() >= LUMA.std()


def test_hot_and_missing_pixels_do_not_set_the_scale():
    hot, holed = wide(LUMA, 16), (LUMA / 255).astype(np.float32)
    hot[0, 0] = 65535
    holed[0, :3] = np.nan, np.inf, -np.inf
    assert difference(shown(png16(hot), GREY), LUMA) < 1
    assert difference(shown(tiff(holed), GREY), LUMA) < 1


def test_white_is_zero():
    for order in "<>":
        assert difference(shown(tiff(wide(255 - LUMA), order, t262=[0]), GREY), LUMA) < 1


def test_scientific_tiff_layouts():
    inks = wide(np.array(Image.fromarray(RGB).convert("CMYK")))
    for data in (
        tiff(inks, t262=[5]),
        tiff(inks, planar=True, t262=[5]),
        tiff(wide(np.dstack([RGB, LUMA, LUMA])), t338=[0, 0]),
        tiff(RGB.astype(np.int16) * 16),
    ):
        assert difference(shown(data), RGB) < 1
    for samples in ((LUMA / 255).astype(np.float32), LUMA.astype(np.int16) * 16):
        assert difference(shown(tiff(samples, ">", pack=zlib.compress, t259=[8]), GREY), LUMA) < 1
    planar = tiff(np.dstack([LUMA, ALPHA]), planar=True, t338=[2])
    assert difference(shown(planar, GREY), on_white(LUMA, ALPHA)) < 1


def test_an_opened_deep_file_keeps_its_low_bits():
    image = Image.open(io.BytesIO(png16(wide(RGB, 16))))
    assert difference(shown(image), RGB) < 1
    image.load()


def test_a_png_with_megabytes_of_text():
    history = (b"zTXt", b"history\0\0" + zlib.compress(b"a" * 3_000_000))
    assert np.array_equal(shown(png(96, 64, 8, 2, map(bytes, RGB), history)), RGB)


def test_transparency_is_composited_on_white():
    rgba, grey = np.dstack([RGB, ALPHA]), np.dstack([LUMA, ALPHA])
    multiplied = np.dstack([RGB * (ALPHA[..., None] / 255), ALPHA])
    for form in (
        rgba,
        rgba / 255,
        Image.fromarray(rgba).convert("RGBa"),
        saved(rgba),
        saved(rgba, "WEBP", lossless=True),
        png16(wide(rgba)),
        tiff(wide(rgba), t338=[2]),
        tiff(multiplied.round().astype(np.uint8), t338=[1]),
        tiff((multiplied * 257).astype(np.uint16), t338=[1]),
    ):
        assert difference(shown(form), on_white(RGB, ALPHA)) < 1
    for form in (grey, saved(grey), png16(wide(grey)), tiff(wide(grey), t338=[2])):
        assert difference(shown(form, GREY), on_white(LUMA, ALPHA)) < 1


def test_a_fourth_sample_that_is_not_alpha_is_ignored():
    assert difference(shown(tiff(wide(np.dstack([RGB, ALPHA])), t338=[0])), RGB) < 1


def test_a_colour_marked_transparent_is_white():
    for data in (
        png(2, 1, 2, 0, [bytes([0b01000000])], (b"tRNS", b"\0\1")),
        png(2, 1, 8, 0, [b"\7\0"], (b"tRNS", b"\0\7")),
        png(2, 1, 8, 2, [b"\1\2\3\0\0\0"], (b"tRNS", b"\0\1\0\2\0\3")),
        png(2, 1, 8, 3, [b"\0\1"], (b"PLTE", bytes(6)), (b"tRNS", b"\0")),
        png16(np.array([[0x1234, 0]]), (b"tRNS", b"\x12\x34")),
        png16(np.array([[[0x1234] * 3, [0] * 3]]), (b"tRNS", b"\x12\x34" * 3)),
    ):
        assert shown(data, GREY).tolist() == [[255, 0]]


@pytest.mark.parametrize("frame", [GREY, COLOUR, Frame(max_area=900), Frame(True, exact=(50, 90))])
def test_a_file_an_image_and_an_array_agree(frame):
    expected = shown(saved(RGB), frame)
    opaque = np.dstack([RGB, np.full_like(ALPHA, 255)])
    for form in (Image.fromarray(RGB), RGB, wide(RGB), RGB / 255, RGB.astype(int), opaque):
        picture = shown(form, frame)
        assert np.array_equal(picture, expected)
        assert picture.flags.writeable and picture.flags.c_contiguous
    assert expected.flags.writeable
    assert np.array_equal(shown(LUMA > 128, frame), shown(saved(LUMA > 128), frame))
    jpeg = saved(RGB, "JPEG", quality=90)
    opened = Image.open(io.BytesIO(jpeg))
    assert np.array_equal(shown(jpeg, frame), shown(opened, frame))
    assert difference(shown(jpeg, frame), shown(np.asarray(opened), frame)) < 1.5


@pytest.mark.parametrize("format", ["GIF", "TIFF", "WEBP", "PNG", "MPO", "AVIF"])
def test_a_callers_image_shows_its_current_frame_and_edits(format):
    data = saved(RGB, format, save_all=True, append_images=[Image.fromarray(255 - RGB)])
    image = Image.open(io.BytesIO(data))
    assert difference(shown(image), RGB) < 8
    image.thumbnail((48, 32))
    assert shown(image).shape == (32, 48, 3)
    image = Image.open(io.BytesIO(data))
    image.seek(1)
    assert difference(shown(image), 255 - RGB) < 8


def test_a_callers_image_is_left_as_it_is():
    image = Image.open(io.BytesIO(saved(scene(640, 480), "JPEG")))
    shown(image, Frame(max_height=20))
    assert (image.mode, image.size) == ("RGB", (640, 480))


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><title>404</title>", "HTML page"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (saved(RGB, "PCX"), "not an image"),
        (saved(RGB, "JPEG")[:-300], "truncated"),
        (saved(RGB, "JPEG")[:40], "truncated"),
        (saved(RGB)[:-900], "truncated"),
        (saved(RGB, "WEBP")[:-90], "truncated"),
        (saved(RGB, "HEIF")[:-90], "truncated"),
        (png16(wide(RGB))[:-900], "truncated"),
        (tiff(RGB)[:900], "truncated"),
        (np.zeros((3, 64, 64)), "shape"),
        (np.zeros((0, 4)), "shape"),
        (np.array([["a"]]), "shape"),
        (None, "NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_picture_has_a_reason(image, reason):
    with pytest.raises(UnreadableImageError, match=reason) as caught:
        shown(image)
    assert not caught.value.transient


@given(
    arrays.arrays(
        st.sampled_from([bool, np.uint8, np.int8, np.uint16, np.int64, np.float16, np.float64]),
        st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4)),
    )
)
def test_any_numbers_make_a_picture(samples):
    picture = shown(samples)
    assert (picture.dtype, picture.shape) == (np.uint8, (*samples.shape[:2], 3))


@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP"]),
    st.integers(0, 400),
    st.binary(min_size=1, max_size=4),
)
def test_a_corrupted_file_is_a_picture_or_a_reason(format, place, noise):
    data = saved(RGB, format)
    data = data[:place] + noise + data[place + len(noise) :]
    try:
        picture = decode_isolated(data, Frame(exact=(8, 8)), Limits(max_pixels=10**6))
    except UnreadableImageError as error:
        assert error.reason
    else:
        assert picture.shape == (8, 8)


def test_real_files_of_every_format(shared_data):
    frame = Frame(colour=True, max_height=128)
    pictures = {
        location.rpartition("/")[2]: shown(read_location(location, LIMITS), frame)
        for location in list_images(str(shared_data / "formats"))
    }
    assert len(pictures) == 212
    twins = {
        "Landscape_1.jpg": [f"Landscape_{n}.jpg" for n in range(9)],
        "hopper.png": ["hopper.Lab.tif", "hopper.avif", "hopper.gif", "hopper_orientation_6.webp"],
        "hopper_gray.jpg": ["hopper_16bit.pgm"],
        "pil_sample_rgb.jpg": ["pil_sample_cmyk.jpg", "tiff_strip_cmyk_jpeg.tif"],
        "16bit.cropped.tif": ["16bit.MM.cropped.tif", "16bit.cropped.jp2", "16bit.deflate.tif"],
        "transparent.png": ["transparent.gif", "transparent.webp"],
        "tbrn2c08.png": ["tbbn2c16.png", "tbgn2c16.png", "tbbn3p08.png", "tp1n3p08.png"],
        "tbwn0g16.png": ["tbbn0g04.png"],
        "basn4a16.png": ["basi4a16.png"],
    }
    for original, copies in twins.items():
        for copy in copies:
            assert difference(pictures[copy], pictures[original]) < 9, copy
    for name in ("12in16bit.tif", "16_bit_noise.tif", "16bit.cropped.tif", "10ct_32bit_128.tiff"):
        assert np.ptp(pictures[name]) > 90, name
