"""Reading of video files through PyAV, which is optional."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.dataset import _checks
from zoospore.dataset.transforms._base import Array
from zoospore.dataset.vision._codecs import Filename, encoded_bytes, file_path
from zoospore.dataset.vision._images import ImageTensorOperation

#: FFmpeg knows more, among them playlists, which would open other files and addresses.
_FORMATS = "avi,h264,hevc,mov,mp4,asf,matroska,webm"


@contextmanager
def _opened(operator: str, source: Filename | bytes) -> Iterator[Any]:
    """The container in a file, or in a file's bytes."""
    try:
        import av
    except ImportError:
        raise ImportError(f"'{operator}' needs PyAV: pip install av") from None
    what = "the video" if isinstance(source, bytes) else f"'{source}'"
    try:
        with (
            io.BytesIO(source)
            if isinstance(source, bytes)
            else file_path(operator, source).open("rb") as file,
            av.open(file, "r", options={"format_whitelist": _FORMATS}) as container,
        ):
            if not container.streams.video:
                raise RuntimeError(f"For '{operator}', {what} holds no pictures.")
            yield container
    except (av.FFmpegError, OSError) as error:
        raise RuntimeError(f"For '{operator}', {what} cannot be read: {error.strerror}.") from None


def _frames(container: Any) -> Iterator[tuple[Fraction, Any]]:
    """Each picture with its time in seconds. A bare stream has no clock, so there its place counts."""
    stream = container.streams.video[0]
    for at, frame in enumerate(container.decode(stream)):
        yield (at / _rate(container) if frame.pts is None else frame.pts * stream.time_base), frame


def _rate(container: Any) -> Fraction:
    stream = container.streams.video[0]
    return Fraction(stream.average_rate or stream.guessed_rate or 25)


def _pictures(frames: Sequence[Any]) -> Array:
    arrays = [frame.to_ndarray(format="rgb24") for frame in frames]
    return np.stack(arrays) if arrays else np.zeros((0, 1, 1, 3), np.uint8)


def _sound(container: Any, start: float, end: float) -> Array:
    """The samples between two times, as float32 of shape (channels, samples)."""
    import av

    if not container.streams.audio:
        return np.zeros((1, 0), np.float32)
    stream, resampler = container.streams.audio[0], av.AudioResampler("fltp")
    frames = list(container.decode(stream))
    parts = [part.to_ndarray() for frame in frames for part in resampler.resample(frame)]
    # The sound need not begin at time zero.
    begin = (frames[0].time if frames else None) or 0
    samples = np.concatenate(parts, 1) if parts else np.zeros((1, 0), np.float32)
    first, last = (round(min(max(time - begin, 0) * stream.rate, samples.shape[1])) for time in (start, end))
    return samples[:, first:last]


def _read(
    operator: str, source: Filename | bytes, start: Any = 0, end: Any = math.inf, unit: str = "sec"
) -> tuple[Array, Array, dict[str, float]]:
    with _opened(operator, source) as container:
        tick = container.streams.video[0].time_base if unit == "pts" else 1
        start, end, rates = float(start * tick), float(end * tick), {"video_fps": float(_rate(container))}
        chosen = []
        for time, frame in _frames(container):
            if float(time) > end:
                break
            if float(time) >= start:
                chosen.append(frame)
    with _opened(operator, source) as container:
        if container.streams.audio:
            rates["audio_fps"] = container.streams.audio[0].rate
        return _pictures(chosen), _sound(container, start, end), rates


def _unit(operator: str, unit: str) -> str:
    return checks.one_of(operator, "pts_unit", _checks.typed(operator, "pts_unit", unit, str), ("pts", "sec"))


def read_video(
    filename: Filename,
    start_pts: float | Fraction = 0,
    end_pts: float | Fraction | None = None,
    pts_unit: str = "pts",
) -> tuple[Array, Array, dict[str, float]]:
    """The pictures between two times as (T, H, W, 3), the sound as (channels, samples), and their rates."""
    end = math.inf if end_pts is None else end_pts
    checks.number_in("read_video", "end_pts", end, checks.number_in("read_video", "start_pts", start_pts, 0))
    unit = _unit("read_video", pts_unit)
    return _read("read_video", file_path("read_video", filename), start_pts, end, unit)


def read_video_timestamps(filename: Filename, pts_unit: str = "pts") -> tuple[list[float], float]:
    """The time of each picture, in the file's ticks or in seconds, and the pictures per second."""
    operator = "read_video_timestamps"
    _unit(operator, pts_unit)
    with _opened(operator, file_path(operator, filename)) as container:
        tick, times = container.streams.video[0].time_base, [time for time, _ in _frames(container)]
        return [round(time / tick) if pts_unit == "pts" else float(time) for time in times], float(
            _rate(container)
        )


class DecodeVideo(ImageTensorOperation):
    """The bytes of a video file as two columns: the pictures and the sound."""

    def __call__(self, data: Any) -> tuple[Array, Array]:
        return _read(self._name, encoded_bytes(self._name, data))[:2]


class VideoDecoder:
    """Reads chosen pictures of a video file."""

    def __init__(self, source: Filename) -> None:
        self.source = file_path("VideoDecoder", source)
        if not self.source.is_file():
            raise ValueError(f"For 'VideoDecoder', the file '{source}' does not exist.")

    @property
    def metadata(self) -> dict[str, float]:
        """The size, the length and the rate of the video."""
        with _opened("VideoDecoder", self.source) as container:
            stream, rate = container.streams.video[0], _rate(container)
            count = stream.frames or sum(1 for _ in _frames(container))
            return {
                "width": stream.width,
                "height": stream.height,
                "duration_seconds": float(count / rate),
                "num_frames": count,
                "average_fps": float(rate),
            }

    def get_frames_at(self, indices: Sequence[int]) -> Array:
        """The pictures at these places, as (T, H, W, 3)."""
        places = checks.integers("get_frames_at", "indices", indices, 0)
        wanted, last = set(places), max(places, default=-1)
        with _opened("VideoDecoder", self.source) as container:
            frames = zip(range(last + 1), _frames(container), strict=False)
            found = {at: frame for at, (_, frame) in frames if at in wanted}
        if len(found) < len(wanted):
            raise ValueError(f"For 'get_frames_at', the video has no picture {last}.")
        return _pictures([found[at] for at in places])
