"""Streams and events. A CPU finishes each operator before it returns, so there all work is always done."""

from __future__ import annotations

import time
from typing import Any

import torch

from zoospore._core import checks, devices, staging


def on_gpu() -> bool:
    return devices.current().type == "cuda"


def _expect(operator: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"For '{operator}', expected a {kind.__name__}, but got {type(value).__name__}.")
    return value


def checked_stream(operator: str, value: object) -> Stream:
    stream: Stream = _expect(operator, value, Stream)
    return stream


class Event:
    """A point in a stream's work."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._timed = enable_timing
        self._cuda: Any = torch.cuda.Event(enable_timing, blocking) if on_gpu() else None
        self._recorded_at: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Marks the work that has been given to the stream so far."""
        stream = _given_or_current("record", stream)
        self._recorded_at = time.perf_counter()
        if self._cuda is not None:
            self._cuda.record(stream._cuda)

    def wait(self, stream: Stream | None = None) -> None:
        """Makes the stream's later work wait for this event."""
        stream = _given_or_current("wait", stream)
        if self._cuda is not None:
            self._cuda.wait(stream._cuda)

    def synchronize(self) -> None:
        """Returns when the marked work is done."""
        if self._cuda is not None:
            self._cuda.synchronize()

    def query(self) -> bool:
        """Whether the marked work is done."""
        return self._cuda is None or bool(self._cuda.query())

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to another."""
        start, end = self._recorded_at, _expect("elapsed_time", end_event, Event)._recorded_at
        if start is None or end is None or not (self._timed and end_event._timed):
            raise RuntimeError(
                "For 'elapsed_time', both events must have enable_timing=True and be recorded."
            )
        end_event.synchronize()
        return float(1000 * (end - start) if self._cuda is None else self._cuda.elapsed_time(end_event._cuda))


class Stream:
    """A queue of work on the device. A lower `priority` runs sooner."""

    def __init__(self, priority: int = 0, **kwargs: Any) -> None:
        checks.integer("Stream", "priority", priority)
        self._cuda: Any = kwargs["stream"]._cuda if "stream" in kwargs else None
        if self._cuda is None and on_gpu():
            self._cuda = torch.cuda.Stream(devices.current(), priority)

    def record_event(self, event: Event | None = None) -> Event:
        """Records an event, by default a new one, and gives it."""
        event = Event() if event is None else event
        _expect("record_event", event, Event).record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Makes later work wait for the event."""
        _expect("wait_event", event, Event).wait(self)

    def wait_stream(self, stream: Stream) -> None:
        """Makes later work wait for all that the other stream has been given so far."""
        self.wait_event(_expect("wait_stream", stream, Stream).record_event())

    def synchronize(self) -> None:
        """Returns when the stream's work is done."""
        if self._cuda is not None:
            self._cuda.synchronize()

    def query(self) -> bool:
        """Whether the stream's work is done."""
        return self._cuda is None or bool(self._cuda.query())


_streams: dict[tuple[torch.device, str], Stream] = {}


def default_stream() -> Stream:
    """The stream that work goes to unless another is set."""
    if (key := (devices.current(), "default")) not in _streams:
        _streams[key] = Stream()
        if on_gpu():
            _streams[key]._cuda = torch.cuda.default_stream(devices.current())
    return _streams[key]


def current_stream() -> Stream:
    """The stream that work goes to now."""
    return _streams.get((devices.current(), "current")) or default_stream()


def communication_stream() -> Stream:
    """The stream on which the results of collectives are ready, which is the current one."""
    return current_stream()


def _given_or_current(operator: str, stream: Stream | None) -> Stream:
    staging.eager_only("an event is used")
    given: Stream = current_stream() if stream is None else _expect(operator, stream, Stream)
    return given


def set_cur_stream(stream: Stream) -> None:
    """Sends later work to this stream."""
    staging.eager_only("the stream is changed")
    before = current_stream()
    _streams[devices.current(), "current"] = _expect("set_cur_stream", stream, Stream)
    if stream._cuda is not None:
        # torch reuses a freed tensor's memory at once on the stream that made it, whoever still reads it.
        if before._cuda is not None and before is not stream:
            stream._cuda.wait_stream(before._cuda)
        torch.cuda.set_stream(stream._cuda)


class StreamCtx:
    """A `with` block whose work goes to `ctx_stream`."""

    def __init__(self, ctx_stream: Stream) -> None:
        self.stream: Stream = _expect("StreamCtx", ctx_stream, Stream)
        self._outer: list[Stream] = []

    def __enter__(self) -> None:
        outer = current_stream()
        set_cur_stream(self.stream)
        self._outer.append(outer)

    def __exit__(self, *exception: object) -> None:
        set_cur_stream(self._outer.pop())


def synchronize() -> None:
    """Returns when the work of all streams is done."""
    if on_gpu():
        torch.cuda.synchronize(devices.current())
