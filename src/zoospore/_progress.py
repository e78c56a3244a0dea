"""Progress bars for long work. They are drawn on a terminal alone, so piped and logged output has none."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol

from zoospore._core import forks
from zoospore._distributed.rendezvous import launched_place

#: The seconds after which a bar appears, and those after which a compilation is reported.
DELAY, COMPILING_DELAY = 1.0, 3.0
_TICK_SECONDS = 0.5
#: A phase that begins this soon after another is part of the same wait.
_GAP_SECONDS = 0.2


class _Tqdm(Protocol):
    def update(self, n: int) -> bool | None: ...
    def set_description_str(self, desc: str, refresh: bool) -> None: ...
    def display(self, msg: str) -> None: ...
    def clear(self) -> None: ...
    def close(self) -> None: ...


@cache
def _tqdm() -> Callable[..., _Tqdm]:
    from tqdm import tqdm

    # Its monitor is a thread that never ends, which would be there whenever a dataset forks its workers.
    return type("tqdm", (tqdm,), {"monitor_interval": 0})


def _is_watched() -> bool:
    """The ranks of a job share one terminal, so the first alone draws."""
    try:
        return sys.stderr.isatty() and launched_place().rank == 0
    except (AttributeError, ValueError):  # None, a logger's stand-in, or closed
        return False


class Bar:
    """Does nothing if there is no terminal."""

    def __init__(self, meter: _Tqdm | None) -> None:
        self._meter = meter
        #: What it shows now.
        self._text = ""

    def advance(self, count: int = 1) -> None:
        if self._meter is not None and self._meter.update(count):
            self._text = str(self._meter)

    def describe(self, description: str) -> None:
        if self._meter is not None:
            self._meter.set_description_str(description, False)

    def _hide(self) -> str:
        text, self._text = self._text, ""
        if text and self._meter is not None:
            self._meter.clear()
        return text

    def _show(self, text: str) -> None:
        if text and self._meter is not None:
            self._text = text
            self._meter.display(text)


class _State(threading.local):
    bars: tuple[Bar, ...] = ()
    is_compiling = False
    #: When the present wait for the compiler began, and when its last phase ended.
    began = ended = float("-inf")


_state = _State()
forks.in_child(lambda: vars(_state).clear())


@contextmanager
def _drawn(**options: object) -> Iterator[Bar]:
    meter = _tqdm()(file=sys.stderr, leave=False, dynamic_ncols=True, miniters=0, **options)
    outer = _state.bars
    _state.bars = (*outer, new := Bar(meter))
    try:
        yield new
    finally:
        _state.bars = outer
        meter.close()


@contextmanager
def bar(description: str, unit: str, total: int | None = None, done: int = 0) -> Iterator[Bar]:
    """A bar that appears if the block takes a while, and is wiped at its end."""
    if not _is_watched():
        yield Bar(None)
        return
    with _drawn(desc=description, unit=unit, total=total, initial=done, delay=DELAY) as new:
        yield new


def aside(call: Callable[..., object], *args: object) -> None:
    """Calls something that may print, with the bars out of its way."""
    if not (bars := _state.bars):
        call(*args)
        return
    texts = [each._hide() for each in bars]
    call(*args)
    for each, text in zip(bars, texts, strict=True):
        each._show(text)


def _count_seconds(shown: Bar, phase: str, began: float, stop: threading.Event) -> None:
    while not stop.wait(_TICK_SECONDS):
        if (seconds := time.monotonic() - began) >= COMPILING_DELAY:
            shown.describe(f"Compiling: {phase} ({seconds:.0f} s)")
            shown.advance(0)


@contextmanager
def compiling(phase: str) -> Iterator[None]:
    """A phase of a compilation. How much of it is left is unknown, so a thread shows the time so far."""
    if _state.is_compiling or not _is_watched():
        yield
        return
    if (now := time.monotonic()) - _state.ended > _GAP_SECONDS:
        _state.began = now
    with _drawn(bar_format="{desc}", delay=_TICK_SECONDS / 2) as shown:
        stop = threading.Event()
        clock = threading.Thread(target=_count_seconds, args=(shown, phase, _state.began, stop), daemon=True)
        clock.start()
        _state.is_compiling = True
        try:
            yield
        finally:
            _state.is_compiling, _state.ended = False, time.monotonic()
            stop.set()
            clock.join()
