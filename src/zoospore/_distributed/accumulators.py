"""In the automatic modes, MindSpore adds the gradients of micro-batches to the clones named `accu_grads`.

Programs with a training step of their own read those, in the place of what the gradient function returns.
"""

import threading
import weakref
from collections.abc import Sequence

import torch

from zoospore._core import tape
from zoospore._core.holder import Holder
from zoospore._distributed import settings

__opaque__ = True

PREFIX = "accu_grads"
#: By the weight's id.
_of_weight: "weakref.WeakValueDictionary[int, Holder]" = weakref.WeakValueDictionary()


class _State(threading.local):
    #: How many micro-batches this thread has cut.
    cuts = 0


state = _State()


def note_micro_batch() -> None:
    state.cuts += 1


def link(weights: Sequence[Holder], clones: Sequence[Holder]) -> None:
    for weight, clone in zip(weights, clones, strict=True):
        _of_weight[id(weight)] = clone
        weakref.finalize(weight, _of_weight.pop, id(weight), None)


def add(weight: Holder, gradient: torch.Tensor) -> None:
    """For the gradient of a function that cut micro-batches."""
    if (clone := _of_weight.get(id(weight))) is not None and settings.is_automatic():
        tape.for_update(clone).add_(gradient.detach())
