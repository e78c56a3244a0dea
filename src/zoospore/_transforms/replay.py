"""One forward pass for `loss = cell(x)` and then `grad(cell)(x)`.

For a Cell on which `set_grad` was called, MindSpore differentiates the pass that gave the loss. Here the
gradient runs that pass again, with the same random draws and without updating state a second time. In a
graph the two passes then merge.
"""

import operator
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from zoospore._core import nested, random, staging, tape
from zoospore._core.holder import Holder

Keys = list[tuple[random.Stream, torch.Tensor]]


def random_keys() -> Keys:
    return [(stream, stream._data.clone()) for stream in random.streams()]


@contextmanager
def repeating(keys: Keys) -> Iterator[None]:
    """The block draws what was drawn after `keys` were taken, and its writes to Parameters are dropped."""
    state, present = tape.state.tape, [stream._data for stream, _ in keys]
    before, state.repeating = state.repeating, True
    for stream, key in keys:
        stream._data = key.clone()
    try:
        yield
    finally:
        state.repeating = before
        for (stream, _), key in zip(keys, present, strict=True):
            stream._data = key


class _Pass(NamedTuple):
    #: What identifies the call. Tensors are held weakly, so that a batch is not kept alive.
    leaves: list[Any]
    keys: Keys
    traced: bool


class _State(threading.local):
    def __init__(self) -> None:
        self.last: weakref.WeakKeyDictionary[Any, _Pass] = weakref.WeakKeyDictionary()


_state = _State()


def _leaves(cell: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    leaves = [cell.training, *nested.flatten((tuple(args), kwargs))[0]]
    if (tracer := staging.state.tracer) is not None:
        leaves.append(weakref.ref(tracer))
    return [weakref.ref(leaf) if isinstance(leaf, Holder) else leaf for leaf in leaves]


def remembered_call(cell: Any, run: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls `run`, the forward pass of `cell`, so that the next gradient of `cell` can repeat it."""
    if tape.state.tape.depth:
        return run(*args, **kwargs)
    keys = random_keys()
    result = run(*args, **kwargs)
    _state.last[cell] = _Pass(_leaves(cell, args, kwargs), keys, staging.state.tracer is not None)
    return result


def has_pass(function: Any) -> bool:
    """Whether `function` is a Cell whose forward pass is waiting for its gradient."""
    last = _state.last.get(function) if _state.last and hasattr(function, "construct") else None
    return last is not None and last.traced == (staging.state.tracer is not None)


def keys_to_repeat(function: Any, args: Any, kwargs: dict[str, Any]) -> Keys | None:
    """The keys of the last pass of `function`, if it had these very arguments. A pass serves once."""
    if not has_pass(function):
        return None
    (then, keys, _), now = _state.last.pop(function), _leaves(function, args, kwargs)
    # Python gives out one plain weak reference for each object.
    return keys if len(then) == len(now) and all(map(operator.is_, then, now)) else None
