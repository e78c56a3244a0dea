"""Images and videos as files."""

import struct
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from transforms.cases import INPUTS, RGB, encoded

import zoospore as ms
from zoospore.dataset import vision

GREY = RGB[..., :1]
DECODERS = [
    vision.Decode(),
    vision.Decode(to_pil=True),
    vision.RandomCropDecodeResize((33, 46), (1, 1), (46 / 33,) * 2),
]


@pytest.mark.parametrize("decode", DECODERS)
@pytest.mark.parametrize(
    ("name", "expected", "noise"),
    [
        ("png", RGB, 0),
        ("bmp", RGB, 0),
        ("alpha_png", RGB, 0),
        ("palette_png", RGB, 20),
        ("jpeg", RGB, 12),
        ("progressive", RGB, 12),
        ("cmyk_jpeg", RGB, 6),
        ("grey_jpeg", np.asarray(INPUTS["grey_pil"])[..., None], 4),
    ],
)
def test_every_kind_of_image_decodes_to_rgb(decode, name, expected, noise):
    image = np.asarray(decode(INPUTS[name]))
    assert (image.shape, image.dtype) == (RGB.shape, np.uint8)
    assert np.abs(image.astype(int) - expected).mean() <= noise


def test_sixteen_bits_decode_as_in_mindspore():
    levels = np.array([[0, 7, 255, 256, 65535]], np.uint16)
    content = encoded(Image.fromarray(levels), "PNG")
    assert vision.Decode()(content)[0, :, 1].tolist() == [0, 0, 0, 1, 255]
    assert np.asarray(vision.Decode(to_pil=True)(content))[0, :, 1].tolist() == [0, 7, 255, 255, 255]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [
        ("png", "u2"),
        ("pnm", "u2"),
        ("pfm", "f4"),
        *(("tif", dtype) for dtype in ("u2", "i2", "i4", "f4", "f8")),
    ],
)
def test_read_image_keeps_the_values_of_the_file(suffix, dtype, channels):
    values = (RGB[..., :channels] * 97.25 - (0 if dtype == "u2" else 5000)).astype(dtype)
    cv2.imwrite(
        name := f"a.{suffix}", values[..., ::-1], [cv2.IMWRITE_TIFF_COMPRESSION, 1] * (suffix == "tif")
    )
    np.testing.assert_array_equal(vision.read_image(name), values, strict=True)


@pytest.mark.parametrize("decode", DECODERS)
def test_floats_are_not_made_bytes(decode):
    with pytest.raises(RuntimeError, match=r"float32.*read_image"):
        decode(encoded(Image.fromarray(RGB[..., 0] / np.float32(255)), "TIFF"))


def test_the_levels_of_a_netpbm_file_are_not_stretched():
    Path("mask.pgm").write_bytes(b"P5 3 1 20\n\x00\x07\x14")
    assert vision.read_image("mask.pgm").ravel().tolist() == [0, 7, 20]
    assert vision.Decode()(vision.read_file("mask.pgm"))[0, :, 0].tolist() == [0, 7, 20]


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_read_image_turns_an_image_upright_unless_it_is_to_be_unchanged(kind):
    tags = Image.Exif()
    tags[0x0112] = 6
    vision.write_file("a", encoded(INPUTS["pil"], kind, exif=tags, lossless=True))
    np.testing.assert_array_equal(vision.read_image("a"), RGB)
    np.testing.assert_array_equal(vision.read_image("a", vision.ImageReadMode.COLOR), np.rot90(RGB, -1))
    assert vision.read_image("a", vision.ImageReadMode.GRAYSCALE).shape == (46, 33, 1)


def read_back(content):
    vision.write_file("a.jpg", content)
    return vision.read_image("a.jpg")


@pytest.mark.parametrize("decode", [*DECODERS, read_back])
@pytest.mark.parametrize("name", ["jpeg", "grey_jpeg", "progressive", "cmyk_jpeg"])
def test_a_jpeg_file_needs_no_end_marker(decode, name):
    whole = INPUTS[name].tobytes()
    for content in (whole[:-1], whole[:-2], whole[:-2] + bytes(50), whole + b"trailer"):
        np.testing.assert_array_equal(decode(content), decode(whole))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_no_pixel_of_a_truncated_jpeg_file_is_made_up(options):
    whole = encoded(INPUTS["pil"], "JPEG", **options).tobytes()
    markers = [at for at in range(2, len(whole) - 2) if whole[at] == 0xFF and whole[at + 1]]
    for size in {*range(20, len(whole) - 8, 97), *markers, *(at + 2 for at in markers)}:
        for decode in (vision.Decode(), read_back):
            with pytest.raises(RuntimeError, match="damaged"):
                decode(whole[:size])


def test_bytes_come_in_several_containers():
    content = INPUTS["bmp"].tobytes()
    for given in (content, bytearray(content), np.array(content), ms.Tensor(INPUTS["bmp"].copy())):
        np.testing.assert_array_equal(vision.Decode()(given), RGB)


def test_the_orientation_tag_is_ignored():
    tags = Image.Exif()
    tags[0x0112] = 6
    assert vision.Decode()(encoded(INPUTS["pil"], "JPEG", exif=tags)).shape == RGB.shape


@pytest.mark.parametrize("decode", DECODERS)
def test_bad_files_are_explained(decode):
    huge = bytearray(INPUTS["jpeg"])
    struct.pack_into(">HH", huge, huge.index(b"\xff\xc0") + 5, 60000, 60000)
    for content, message in [
        (b"", "damaged"),
        (b"<html>404</html>", "<html>"),
        (INPUTS["jpeg"][:-200], "damaged"),
        (INPUTS["png"][:500], "damaged"),
        (huge, "too large"),
        (RGB, "decoded already"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            decode(content)


def test_images_are_written_and_read():
    vision.write_png("a.png", ms.Tensor(RGB), 9)
    np.testing.assert_array_equal(vision.read_image("a.png"), RGB)
    np.testing.assert_array_equal(vision.read_file("a.png"), vision.encode_png(RGB, 9))
    assert vision.read_image("a.png", vision.ImageReadMode.GRAYSCALE).shape == GREY.shape
    vision.write_jpeg("b.jpg", GREY, 95)
    vision.write_file("c.jpg", vision.encode_jpeg(GREY, 95))
    np.testing.assert_array_equal(vision.read_file("b.jpg"), vision.read_file("c.jpg"))
    np.testing.assert_allclose(vision.read_image("c.jpg").astype(int), GREY, atol=8)
    colored = vision.read_image("c.jpg", vision.ImageReadMode.COLOR)
    assert (vision.get_image_size(colored), vision.get_image_num_channels(colored)) == ([33, 46], 3)
    with pytest.raises(RuntimeError, match="absent"):
        vision.read_image("absent.png")


@pytest.fixture
def video():
    """Half a second of five grey pictures, each brighter than the last, and of a constant sound."""
    av = pytest.importorskip("av")
    with av.open("video.avi", "w") as file:
        pictures, sound = file.add_stream("mpeg4", 10), file.add_stream("pcm_s16le", 8000, layout="mono")
        pictures.width, pictures.height = 32, 16
        for level in range(0, 250, 50):
            file.mux(
                pictures.encode(av.VideoFrame.from_ndarray(np.full((16, 32, 3), level, np.uint8), "rgb24"))
            )
        samples = av.AudioFrame.from_ndarray(np.full((1, 4000), 1 << 14, np.int16), "s16", "mono")
        samples.sample_rate = 8000
        file.mux([*sound.encode(samples), *pictures.encode(), *sound.encode()])
    return "video.avi"


def test_videos_are_read(video):
    pictures, sound = vision.DecodeVideo()(vision.read_file(video))
    assert (pictures.shape, sound.shape, set(sound.flat)) == ((5, 16, 32, 3), (1, 4000), {0.5})
    np.testing.assert_allclose(pictures.mean((1, 2, 3)), range(0, 250, 50), atol=4)
    assert vision.read_video_timestamps(video) == ([0, 1, 2, 3, 4], 10)
    for times in [(1, 3), (0.1, 0.3, "sec"), (Fraction(1, 10), Fraction(3, 10), "sec")]:
        part, heard, rates = vision.read_video(video, *times)
        np.testing.assert_array_equal(part, pictures[1:4])
        assert (heard.shape, rates) == ((1, 1600), {"video_fps": 10, "audio_fps": 8000})
    decoder = vision.VideoDecoder(video)
    np.testing.assert_array_equal(decoder.get_frames_at([3, 0, 3]), pictures[[3, 0, 3]])
    assert decoder.metadata["num_frames"] == 5
    with pytest.raises(ValueError, match="no picture 5"):
        decoder.get_frames_at([5])
    with pytest.raises(RuntimeError, match="cannot be read"):
        vision.DecodeVideo()(b"not a video")
