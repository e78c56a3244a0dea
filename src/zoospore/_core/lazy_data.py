"""Holders whose values are not made until something needs them, so that a rank can make only its part.

Such a holder has a class of its own for that time, which costs the others nothing. Its slot has a stand-in
with the right shape and one element. Any use of the payload makes the whole; a trace needs none.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import torch

from zoospore._core import devices, overlay, staging
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import PAYLOAD_SLOT, Holder
from zoospore._core.torch_private import without_dispatch_modes

__opaque__ = True

_H = TypeVar("_H", bound=Holder)
#: A range along each axis.
Region = tuple[slice, ...]
Key = tuple[int, ...]


@dataclass(frozen=True)
class Source:
    """Where values come from: an initialiser or a file."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    #: Gives a region's values on the CPU, in memory of their own.
    read: Callable[[Key, Region], torch.Tensor]
    #: What seeds a draw. Ranks whose sources are draws all take the first one's.
    key: Key = ()
    is_stored: bool = False

    def part(self, region: Region | None = None) -> torch.Tensor:
        """By default the whole."""
        whole = tuple(slice(0, size) for size in self.shape)
        return self.read(self.key, whole if region is None else region).to(self.dtype)

    def cast(self, dtype: torch.dtype) -> Source:
        def rounded(key: Key, region: Region) -> torch.Tensor:
            return self.read(key, region).to(self.dtype)

        return self if dtype is self.dtype else replace(self, dtype=dtype, read=rounded)


class _State(threading.local):
    #: How many blocks of `deferring` are open.
    depth = 0


state = _State()
_lock = threading.RLock()


@contextmanager
def deferring() -> Iterator[None]:
    state.depth += 1
    try:
        yield
    finally:
        state.depth -= 1


def source_of(holder: object) -> Source | None:
    """None unless the values are still to be made."""
    source: Source | None = vars(holder).get("_source") if isinstance(holder, Holder) else None
    return source


def stand_in(holder: Holder) -> torch.Tensor:
    """The payload; or, without making it, a tensor of its shape, dtype and device."""
    is_pending = source_of(holder) is not None and staging.state.tracer is None
    payload: torch.Tensor = PAYLOAD_SLOT.__get__(holder) if is_pending else holder._data
    return payload


def defer(holder: _H, source: Source, device: torch.device | None = None) -> _H:
    """Lets go of what the holder has, in favour of the source's values."""
    with _lock, without_dispatch_modes():
        one = torch.zeros((), dtype=source.dtype, device=device or devices.current())
        PAYLOAD_SLOT.__set__(holder, one.expand(source.shape))
        vars(holder)["_source"] = source
        kind: type = holder.__class__
        overlay.set_class(holder, _pending(kind))
    return holder


def settle(holder: Holder, payload: torch.Tensor) -> None:
    """Gives it this payload in the place of its source's values."""
    with _lock:
        PAYLOAD_SLOT.__set__(holder, payload)
        overlay.set_class(holder, holder.__class__)
        vars(holder).pop("_source", None)


def realise(holder: Holder) -> None:
    """Makes all its values, if they are still to be made."""
    if source_of(holder) is not None:
        with _lock, without_dispatch_modes(), torch.no_grad():
            if (source := source_of(holder)) is not None:
                settle(holder, source.part().to(PAYLOAD_SLOT.__get__(holder).device))


def _stored(holder: Holder) -> torch.Tensor:
    if staging.state.tracer is None:
        realise(holder)
    payload: torch.Tensor = vars(Holder)["_stored"].__get__(holder)
    return payload


def _read(holder: Holder) -> torch.Tensor:
    if staging.state.tracer is None:
        realise(holder)
        return holder._data
    payload: torch.Tensor = overlay.LOOKING_THROUGH.__get__(holder)
    return payload


def _write(holder: Holder, payload: torch.Tensor) -> None:
    if staging.state.tracer is not None:
        overlay.LOOKING_THROUGH.__set__(holder, payload)
    else:
        settle(holder, payload)
        holder._data = payload


def _deep_copy(holder: Holder, memo: object) -> Holder:
    copied = object.__new__(holder.__class__)
    vars(copied).update(vars(holder))
    return defer(copied, vars(holder)["_source"], stand_in(holder).device)


@cache
def _pending(kind: type) -> type:
    return overlay.disguised(
        kind,
        _data=property(_read, _write),
        _stored=property(_stored),
        shape=property(lambda self: tuple(stand_in(self).shape)),
        dtype=property(lambda self: FROM_TORCH[stand_in(self).dtype]),
        device=property(lambda self: devices.target_of(stand_in(self).device)),
        ndim=property(lambda self: stand_in(self).ndim),
        size=property(lambda self: stand_in(self).numel()),
        itemsize=property(lambda self: stand_in(self).dtype.itemsize),
        dim=lambda self: stand_in(self).ndim,
        numel=lambda self: stand_in(self).numel(),
        is_floating_point=lambda self: stand_in(self).is_floating_point(),
        __deepcopy__=_deep_copy,
    )
