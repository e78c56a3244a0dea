"""From the bytes of an image file to its pixels.

MindSpore decodes arrays with OpenCV, so that does the work wherever it would give other values than Pillow.
Pillow reads the headers, decodes the rest, and says what is wrong with a file.
"""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from zoospore.dataset.transforms._base import Array
from zoospore.dataset.vision import _jpeg
from zoospore.dataset.vision._images import opencv
from zoospore.dataset.vision._options import ImageReadMode

#: Pillow knows more, but would hand PostScript to an interpreter.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000")
#: How files start of which Pillow reads only some, or none: TIFF, PFM, PAM, Radiance HDR and Sun raster.
_OPENCV_SIGNATURES = (
    b"II*\0",
    b"MM\0*",
    b"II+\0",
    b"MM\0+",
    b"PF",
    b"Pf",
    b"P7",
    b"#?R",
    b"\x59\xa6\x6a\x95",
)
#: OpenCV multiplies the colours of a TIFF file by its alpha, and MindSpore reads neither of the others.
_LEFT_TO_PILLOW = ("TIFF", "GIF", "WEBP")


@contextmanager
def _explained(operator: str, encoded: bytes, what: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise RuntimeError(
            f"For '{operator}', {what} ({len(encoded)} bytes, starting {encoded[:8]!r}) is damaged or in "
            f"none of the formats {', '.join(_FORMATS)}."
        ) from None
    except Image.DecompressionBombError as error:
        raise RuntimeError(
            f"For '{operator}', {what} is too large: {error} See PIL.Image.MAX_IMAGE_PIXELS."
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise RuntimeError(f"For '{operator}', {what} is damaged: {error}.") from None


def _header(encoded: bytes) -> Image.Image | None:
    """None for a file that only OpenCV may know."""
    try:
        return Image.open(io.BytesIO(encoded), formats=_FORMATS)
    except UnidentifiedImageError:
        if encoded.startswith(_OPENCV_SIGNATURES):
            return None
        raise


def _holds_bytes(image: Image.Image) -> bool:
    """Whether its samples are unsigned and of eight bits at most, as far as Pillow tells."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        tags = TiffImagePlugin.BITSPERSAMPLE, TiffImagePlugin.SAMPLEFORMAT
        bits, kinds = (image.tag_v2.get(tag, (1,)) for tag in tags)
        return max(bits) <= 8 and set(kinds) == {1}
    return not image.mode.startswith(("I", "F"))


def _converted(image: Image.Image, mode: str) -> Image.Image:
    image.load()
    if image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == mode else image.convert(mode)


def _by_opencv(encoded: bytes, flags: int) -> Array | None:
    try:
        pixels: Array | None = opencv().imdecode(np.frombuffer(encoded, np.uint8), flags)
    except opencv().error:
        return None
    return pixels


def _not_bytes(operator: str, what: str, dtype: np.dtype[np.generic]) -> RuntimeError:
    return RuntimeError(
        f"For '{operator}', {what} holds {dtype} values, which uint8 cannot keep. "
        "Read it with read_image and ImageReadMode.UNCHANGED."
    )


def _flags(mode: ImageReadMode, upright: bool) -> int:
    cv = opencv()
    flags = {
        ImageReadMode.UNCHANGED: cv.IMREAD_ANYCOLOR | cv.IMREAD_ANYDEPTH,
        ImageReadMode.GRAYSCALE: cv.IMREAD_GRAYSCALE,
        ImageReadMode.COLOR: cv.IMREAD_COLOR,
    }
    return int(flags[mode] | (0 if upright else cv.IMREAD_IGNORE_ORIENTATION))


def _deep(operator: str, encoded: bytes, mode: ImageReadMode, what: str, upright: bool) -> Array:
    """An image whose samples may be other than bytes."""
    found = _by_opencv(encoded, _flags(ImageReadMode.UNCHANGED, False))
    if found is not None and mode is not ImageReadMode.UNCHANGED:
        if found.dtype.itemsize > 2:
            raise _not_bytes(operator, what, found.dtype)
        found = _by_opencv(encoded, _flags(mode, upright))
    if found is None:
        raise ValueError("its samples cannot be decoded")
    return _as_rgb(found)


def _as_rgb(found: Array) -> Array:
    return np.atleast_3d(found)[..., 2::-1].copy()


def pixels(operator: str, encoded: bytes, mode: ImageReadMode, what: str, upright: bool) -> Array:
    """Grey or RGB, as (H, W, C). With `upright`, it is turned as its EXIF tag says."""
    with _explained(operator, encoded, what):
        encoded = _jpeg.with_end_marker(encoded)
        image = _header(encoded)
        if image is None or not _holds_bytes(image):
            return _deep(operator, encoded, mode, what, upright)
        if encoded.startswith(_jpeg.START) and not encoded.endswith(_jpeg.END):
            # This raises for a truncated file, which OpenCV would fill in.
            image.load()
        # Decode needs OpenCV for neither: it prints libpng's warnings, and rounds CMYK unlike MindSpore.
        is_decode = mode is ImageReadMode.COLOR and not upright
        if image.format in _LEFT_TO_PILLOW or (is_decode and (image.format == "PNG" or image.mode == "CMYK")):
            return _by_pillow(image, mode, upright)
        found = _by_opencv(encoded, _flags(mode, upright))
        return _by_pillow(image, mode, upright) if found is None else _as_rgb(found)


def _by_pillow(image: Image.Image, mode: ImageReadMode, upright: bool) -> Array:
    was_grey = Image.getmodebase(image.mode) == "L" and image.mode != "P"
    grey = mode is ImageReadMode.GRAYSCALE or (mode is ImageReadMode.UNCHANGED and was_grey)
    if upright:
        ImageOps.exif_transpose(image, in_place=True)
    return np.atleast_3d(np.array(_converted(image, "L" if grey else "RGB")))


def rgb_array(operator: str, encoded: bytes) -> Array:
    """uint8, which for 16-bit samples is their high byte."""
    frame = _jpeg.frame_of(encoded) if encoded.endswith(_jpeg.END) else None
    if frame and frame.bits == 8 and frame.channels in (1, 3):
        # The commonest kind of file is spared Pillow's header and the swap of channels.
        fits = frame.pixels <= (Image.MAX_IMAGE_PIXELS or math.inf)
        flags = opencv().IMREAD_COLOR_RGB | opencv().IMREAD_IGNORE_ORIENTATION
        if fits and (found := _by_opencv(encoded, flags)) is not None:
            return found
    return pixels(operator, encoded, ImageReadMode.COLOR, "the image", upright=False)


def rgb_image(operator: str, encoded: bytes) -> Image.Image:
    """By Pillow's conversion, which clips integers to 255."""
    with _explained(operator, encoded, "the image"):
        if (image := _header(_jpeg.with_end_marker(encoded))) is None:
            return Image.fromarray(rgb_array(operator, encoded))
        if image.mode == "F":
            raise _not_bytes(operator, "the image", np.dtype(np.float32))
        return _converted(image, "RGB")
