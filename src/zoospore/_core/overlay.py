"""Payloads that holders have for a while and for one thread: gradient points, cast weights, replayed keys.

Parameters are shared between threads, so nothing that is temporary is stored in them. Their `_data` looks
through the open overlays instead. That of any other holder is a slot, except while an overlay covers it.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol, cast

import torch

from zoospore._core import staging
from zoospore._core.holder import PAYLOAD_SLOT, Holder
from zoospore._core.torch_private import write_count

#: The innermost first. It is replaced and never changed, so reading needs no lock.
opened: tuple[Overlay, ...] = ()
_lock = threading.RLock()
#: The thread of each reason to intercept `_data` of all holders.
_intercepting: list[int] = []
_thread = threading.get_ident
set_class = vars(object)["__class__"].__set__


class _Trace(Protocol):
    def read(self, holder: Holder) -> torch.Tensor: ...

    def rebind(self, holder: Holder, payload: torch.Tensor) -> None: ...


class Overlay:
    """In its `with` block this thread sees the given payloads in their holders, and other threads do not.

    A payload that the block assigns to such a holder lasts as long, and is in `payloads` afterwards.
    """

    def __init__(self, pairs: Iterable[tuple[Holder, torch.Tensor]]) -> None:
        self._pairs = list(pairs)
        #: By the holder's id.
        self.payloads = {id(holder): payload for holder, payload in self._pairs}
        self.thread = _thread()
        #: A trace has its own record of what each holder holds; these are put back into it.
        self._below: list[torch.Tensor] | None = None
        self._plain: list[Holder] = []

    def __enter__(self) -> Overlay:
        global opened
        if staging.state.tracer is not None:
            self._below = [holder._data for holder, _ in self._pairs]
            for holder, payload in self._pairs:
                holder._data = payload
        elif self._pairs:
            self._plain = [holder for holder, _ in self._pairs if not holder._looks_through]
            with _lock:
                opened = (self, *opened)
                for holder in self._plain:
                    kind: type = holder.__class__
                    set_class(holder, _covered(kind))
        return self

    def __exit__(self, *error: object) -> None:
        if self._below is not None:
            self.payloads = {id(holder): holder._data for holder, _ in self._pairs}
            for (holder, given), below in zip(self._pairs, self._below, strict=True):
                holder._data = self._left_behind(given, self.payloads[id(holder)], below)
        elif self._pairs:
            self._close()

    def _left_behind(self, given: torch.Tensor, now: torch.Tensor, below: torch.Tensor) -> torch.Tensor:
        return below

    def _close(self) -> None:
        global opened
        with _lock:
            opened = tuple([overlay for overlay in opened if overlay is not self])
            for holder in self._plain:
                if not any(id(holder) in overlay.payloads for overlay in opened):
                    set_class(holder, holder.__class__)

    def read_elsewhere(self) -> None:
        """Another thread has read what lies below one of these payloads."""


class Points(Overlay):
    """The weights as a gradient transform differentiates by them. An assignment reaches the weight itself.

    What another thread computes from the weights meanwhile is not on the tape. If this thread takes such a
    result up, it gets `refuse(payload)` in its place.
    """

    def __init__(
        self, pairs: Iterable[tuple[Holder, torch.Tensor]], refuse: Callable[[torch.Tensor], torch.Tensor]
    ) -> None:
        super().__init__(pairs)
        self._refuse = refuse
        self._readers: set[int] = set()
        #: What those threads note on payloads; unlike `self`, it keeps nothing alive.
        self._note = object()

    def _left_behind(self, given: torch.Tensor, now: torch.Tensor, below: torch.Tensor) -> torch.Tensor:
        return below if now is given else now

    def _close(self) -> None:
        with _lock:
            super()._close()
            if self._readers:
                _stop_intercepting(self.thread)

    def read_elsewhere(self) -> None:
        if _thread() not in self._readers:
            with _lock:
                if self in opened:
                    if not self._readers:
                        _start_intercepting(self.thread)
                    self._readers.add(_thread())

    def passing(self, payload: torch.Tensor, is_new: bool) -> torch.Tensor:
        """Follows what the other threads make or write to, by the count of writes that they found."""
        if _thread() in self._readers:
            notes = vars(payload).setdefault("_found", {})
            if self._note not in notes:
                # Those of transforms that have ended must not pile up on a tensor that lasts.
                for note in notes.keys() - {o._note for o in opened if isinstance(o, Points)}:
                    notes.pop(note, None)
                notes[self._note] = None if is_new else write_count(payload)
        elif _thread() == self.thread and not is_new:
            count = write_count(payload)
            if vars(payload).get("_found", {}).get(self._note, count) != count:
                return self._refuse(payload)
        return payload


def visible(holder: Holder) -> torch.Tensor:
    """The real payload that this thread sees, whether or not it is tracing."""
    found, key, thread = None, id(holder), _thread()
    for overlay in opened:
        if key in overlay.payloads:
            if overlay.thread != thread:
                overlay.read_elsewhere()
            elif found is None:
                found = overlay.payloads[key]
    return PAYLOAD_SLOT.__get__(holder) if found is None else found


def _read(holder: Holder) -> torch.Tensor:
    if not opened:
        return holder._stored
    if _intercepting:
        return _intercepted_read(holder)
    overlays = opened
    if len(overlays) == 1 and overlays[0].thread == _thread():
        payload = overlays[0].payloads.get(id(holder))
        return holder._stored if payload is None else payload
    return visible(holder)


def _write(holder: Holder, payload: torch.Tensor) -> None:
    if (tracer := staging.state.tracer) is not None:
        cast(_Trace, tracer).rebind(holder, payload)
        return
    for overlay in opened:
        if overlay.thread == _thread() and id(holder) in overlay.payloads:
            overlay.payloads[id(holder)] = payload
            if not isinstance(overlay, Points):
                return
    PAYLOAD_SLOT.__set__(holder, _followed(holder, payload, True))


def _followed(holder: Holder, payload: torch.Tensor, is_new: bool) -> torch.Tensor:
    if _intercepting and not holder._is_state:
        for overlay in opened:
            if isinstance(overlay, Points):
                payload = overlay.passing(payload, is_new)
    return payload.detach() if is_new and holder._is_state and payload.requires_grad else payload


def _intercepted_read(holder: Holder) -> torch.Tensor:
    if (tracer := staging.state.tracer) is not None:
        return cast(_Trace, tracer).read(holder)
    return _followed(holder, visible(holder), False)


#: `_data` for a class of holders that are often covered, which also sets `_looks_through`.
LOOKING_THROUGH = property(_read, _write)
_INTERCEPTED = property(_intercepted_read, _write)


def disguised(kind: type, **members: object) -> type:
    """A subclass for a holder to have for a while. `isinstance`, copies and messages see no difference."""
    disguise = {"__slots__": (), "__module__": kind.__module__, "__class__": property(lambda _: kind)}
    return type(kind.__name__, (kind,), disguise | members)


@cache
def _covered(kind: type) -> type:
    return disguised(kind, _data=LOOKING_THROUGH)


def _set_descriptor(descriptor: object) -> None:
    for name in ("_data", "_stored"):
        setattr(Holder, name, descriptor)


def _start_intercepting(thread: int) -> None:
    with _lock:
        _intercepting.append(thread)
        if len(_intercepting) == 1:
            _set_descriptor(_INTERCEPTED)


def _stop_intercepting(thread: int) -> None:
    with _lock:
        _intercepting.remove(thread)
        if not _intercepting:
            _set_descriptor(PAYLOAD_SLOT)


@contextmanager
def intercepted() -> Iterator[None]:
    """In this block `_data` of every holder goes through the trace of the thread that uses it, if any."""
    _start_intercepting(_thread())
    try:
        yield
    finally:
        _stop_intercepting(_thread())


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.RLock()
    for overlay in opened:
        if overlay.thread != _thread():
            Overlay._close(overlay)
    for thread in [thread for thread in _intercepting if thread != _thread()]:
        _stop_intercepting(thread)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
