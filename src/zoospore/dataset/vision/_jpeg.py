"""What the markers of a JPEG file say, without its pixels."""

import io
import re
import struct
from typing import NamedTuple

from PIL import Image

START, END = b"\xff\xd8", b"\xff\xd9"
#: How a segment starts: its marker and its length, and in a frame's header the image's format.
_SEGMENT = struct.Struct(">HHBHHB")
_FRAME_MARKERS = (0xFFC0, 0xFFC1, 0xFFC2)
#: The header of a scan, up to its number of channels.
_SCAN = re.compile(rb"\xff\xda\x00[\x08\x0a\x0c\x0e]([\x01-\x04])")
_COEFFICIENTS = 64
_NOISE = bytes(range(40, 240, 3))
#: A decoder may be waiting for one of eight restart markers. It reads on in at least one of these.
_ENDINGS = [
    noise + b"".join(bytes([0xFF, marker]) + noise for marker in range(first, first + 4)) + END
    for first, noise in ((0xD0, _NOISE), (0xD4, _NOISE[::-1]))
]


class Frame(NamedTuple):
    """The header of the image, and where it lies in the file."""

    offset: int
    bits: int
    pixels: int
    channels: int


def frame_of(encoded: bytes) -> Frame | None:
    at = len(START)
    while encoded.startswith(START) and at + _SEGMENT.size <= len(encoded):
        marker, length, bits, height, width, channels = _SEGMENT.unpack_from(encoded, at)
        if marker in _FRAME_MARKERS:
            return Frame(at, bits, height * width, channels)
        # Decoders pass over padding between segments.
        at += 2 + length if _FRAME_MARKERS[0] < marker < 0xFFFF else 1
    return None


def _has_every_scan(encoded: bytes, frame: Frame) -> bool:
    """A progressive file gives each coefficient in steps, the last of which has its lowest bit."""
    finished = 0
    for scan in _SCAN.finditer(encoded, frame.offset):
        channels = scan[1][0]
        at = scan.end() + 2 * channels
        first, last, bits = encoded[at : at + 3].ljust(3, b"\xff")
        finished += 0 if bits & 0xF else channels * (last - first + 1)
    return finished >= frame.channels * _COEFFICIENTS


def _samples(encoded: bytes) -> bytes:
    return Image.open(io.BytesIO(encoded), formats=["JPEG"]).tobytes()


def with_end_marker(encoded: bytes) -> bytes:
    """Adds the marker to a JPEG file that lacks nothing else. Other files stay as they are."""
    if encoded.endswith(END) or not (frame := frame_of(encoded)) or encoded.find(END, frame.offset) >= 0:
        return encoded
    body = encoded.removesuffix(END[:1])
    if not _has_every_scan(body, frame):
        return encoded
    # A decoder makes up what is missing before the marker. If nothing is, noise there changes no pixel.
    samples = _samples(body + END)
    return body + END if all(_samples(body + ending) == samples for ending in _ENDINGS) else encoded
