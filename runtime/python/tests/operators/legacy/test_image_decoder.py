"""ImageDecoder. ONNX's node cases have a file of each format."""

import struct
import zlib

import numpy as np
import pytest
from onnx.backend.test.case.node import _image_decoder_data as samples

import opweave
from differential import check, draw, run, single_node

PIXELS = draw(np.random.default_rng(0), (9, 13, 4), np.uint8)


def png(width, height, rows):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">II5B", width, height, 8, 6, 0, 0, 0)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(data) + chunk(b"IEND")


def stream(file):
    return [np.frombuffer(file, np.uint8)]


def test_pixel_formats_drop_the_alpha_channel():
    inputs, rgb = stream(png(13, 9, PIXELS)), PIXELS[..., :3]
    luma = (rgb @ [[19_595], [38_470], [7_471]] + 32_768 >> 16).astype(np.uint8)
    for name, want in {"RGB": rgb, "BGR": rgb[..., ::-1], "Grayscale": luma}.items():
        check("ImageDecoder", inputs, pixel_format=name, expected=[want])


@pytest.mark.parametrize("file", [b"", b"no image", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"])
@pytest.mark.parametrize(("name", "channels"), [("BGR", 3), ("Grayscale", 1)])
def test_what_is_no_image_has_no_pixels(file, name, channels):
    want = [np.empty((0, 0, channels), np.uint8)]
    check("ImageDecoder", stream(file), pixel_format=name, expected=want)


def sample(format_name):
    return getattr(samples, f"image_decoder_decode_{format_name}_rgb").data.tobytes()


@pytest.mark.parametrize("format_name", ["bmp", "jpeg", "jpeg2k", "png", "pnm", "tiff", "webp"])
def test_an_image_that_ends_early_is_refused(format_name):
    with pytest.raises(opweave.InvalidArgument, match="cannot decode the image"):
        run(*single_node("ImageDecoder", stream(sample(format_name)[:-40])))


def test_the_tiles_of_jpeg_2000_count_against_the_limit():
    file = bytearray(sample("jpeg2k"))
    sizes = file.index(b"\xff\x4f\xff\x51") + 8
    file[sizes : sizes + 24] = struct.pack(">6I", 1000, 1000, 0, 0, 1, 1)
    with pytest.raises(opweave.Fail, match="host_elements"):
        run(*single_node("ImageDecoder", stream(file)))


JPEG_HEADER = (
    b"\xff\xd8\xff\xc0\0\x0b\x08" + struct.pack(">HH", 16_000, 16_000) + b"\x01\x01\x11\0"
    b"\xff\xda\0\x08\x01\x01\0\0\x3f\0"
)


@pytest.mark.parametrize(
    "file",
    [png(16_000, 16_000, []), b"P6 16000 16000 255\n", JPEG_HEADER],
    ids=["png", "pnm", "jpeg"],
)
def test_a_huge_claim_is_refused_from_the_header(file):
    with pytest.raises(Exception, match=r"16000 by 16000 pixels.*host_elements"):
        run(*single_node("ImageDecoder", stream(file)))
