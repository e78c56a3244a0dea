"""Parameters of which this rank holds a slice. Each knows its own split, and no other holder is affected."""

from functools import cache

import torch

from zoospore._core import lazy_data, overlay, staging
from zoospore._core.holder import Holder
from zoospore._distributed.layouts import Split, split_of

__opaque__ = True


class SliceUsedEagerly(RuntimeError):
    """Code that was meant for a graph would take a slice for the whole. The compiled call says why it ran."""

    def __init__(self, what: str) -> None:
        super().__init__(f"Only a graph can use {what}, which is split among the ranks.")
        self.what = what


def _read(holder: Holder) -> torch.Tensor:
    if staging.state.falling_back and staging.state.tracer is None and split_of(holder):
        raise SliceUsedEagerly(f"the Parameter {vars(holder).get('name')!r}")
    payload: torch.Tensor = overlay.LOOKING_THROUGH.__get__(holder)
    return payload


def _write(holder: Holder, payload: torch.Tensor) -> None:
    """Of whole values it keeps its part."""
    split = split_of(holder) if staging.state.tracer is None else None
    is_whole = split is not None and payload.shape == split.shape != split.part_shape
    overlay.LOOKING_THROUGH.__set__(holder, split.mine(payload) if split and is_whole else payload)


@cache
def _sliced(kind: type) -> type:
    return overlay.disguised(kind, _data=property(_read, _write))


class Changes:
    #: How often a split has changed, so that a graph's guard seldom has to compare any.
    count = 0


def hold(holder: Holder, split: Split, part: torch.Tensor) -> None:
    """Makes `part` all that the holder has."""
    Changes.count += split != split_of(holder)
    lazy_data.settle(holder, part)
    vars(holder).update(_split=split, sliced=True)
    kind: type = holder.__class__
    overlay.set_class(holder, _sliced(kind))
