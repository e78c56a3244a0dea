"""One forward pass for `loss = cell(x)` and then `grad(cell)(x)`.

For a Cell on which `set_grad` was called, MindSpore differentiates the pass that gave the loss, so that pass
is recorded. A gradient that the record does not serve runs the pass again, with the same random draws and
without updating Parameters a second time.
"""

import operator
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

from zoospore._core import nested, random, staging, tape
from zoospore._core.holder import Holder
from zoospore._core.overlay import Overlay
from zoospore._distributed import settings
from zoospore._eager.autodiff.pullback import Pullback
from zoospore._eager.autodiff.recorded import RecordedPass
from zoospore._eager.tensor.tensor import Tensor


class _Cell(Protocol):
    @property
    def training(self) -> bool: ...

    def trainable_params(self) -> Sequence[Tensor]: ...


class _Pass:
    """The last forward pass of a Cell."""

    def __init__(self) -> None:
        self.keys = [(stream, stream._data.clone()) for stream in random.streams()]
        self.traced = staging.state.tracer is not None
        self.record: RecordedPass | None = None
        #: What identifies the call. Tensors are held weakly, so that a batch is not kept alive.
        self.leaves: list[object] = []
        self._watched: list[object] = []

    def identify(self, leaves: list[object]) -> None:
        """No gradient can ask for the pass once one of its inputs is gone, so the record goes too."""
        self.leaves, forget = leaves, partial(_forget, weakref.ref(self))
        inputs = [leaf() for leaf in leaves if isinstance(leaf, weakref.ref)]
        self._watched = [weakref.ref(each, forget) for each in inputs if each is not None]


def _forget(reference: weakref.ref[_Pass], _: object) -> None:
    if (last := reference()) is not None:
        last.record = None


class _Repeat(NamedTuple):
    cell: object
    args: Sequence[object]
    weight_ids: frozenset[int]
    last: _Pass


class _State(threading.local):
    def __init__(self) -> None:
        self.last: weakref.WeakKeyDictionary[object, _Pass] = weakref.WeakKeyDictionary()
        self.repeat: _Repeat | None = None
        #: The tape of each pass that is being recorded.
        self.tapes: list[tape.Tape] = []


_state = _State()


@contextmanager
def repeating(repeat: _Repeat) -> Iterator[None]:
    """The block's call of the Cell gives its last pass, or else draws as that did and writes no Parameter."""
    state = tape.state.tape
    before, state.repeating, _state.repeat = state.repeating, True, repeat
    try:
        with Overlay((stream, key.clone()) for stream, key in repeat.last.keys):
            yield
    finally:
        state.repeating, _state.repeat = before, None


def _leaves(cell: _Cell, args: Sequence[object], kwargs: dict[str, object]) -> list[object]:
    leaves = [cell.training, *kwargs, *nested.flatten((tuple(args), kwargs))[0]]
    if (tracer := staging.state.tracer) is not None:
        leaves.append(weakref.ref(tracer))
    return [weakref.ref(leaf) if isinstance(leaf, Holder) else leaf for leaf in leaves]


def _transforms_running() -> int:
    return tape.state.tape.depth - _state.tapes.count(tape.state.tape)


def remembered_call(
    cell: _Cell, run: Callable[..., object], args: Sequence[Any], kwargs: dict[str, object]
) -> object:
    """Calls `run`, the forward pass of `cell`, so that the next gradient of `cell` can take it over."""
    repeat, _state.repeat = _state.repeat, None
    if repeat is not None and repeat.cell is cell and (record := repeat.last.record) is not None:
        points = {at: x for at, x in enumerate(args) if x is not repeat.args[at]}
        if _transforms_running() == 1 and record.serves(args, points, repeat.weight_ids):
            return record.resume(points, repeat.weight_ids)
    _state.last.pop(cell, None)
    if _transforms_running():
        return run(*args, **kwargs)
    last = _Pass()
    if tape.state.tape.paused or (settings.needs_graphs() and staging.state.tracer is None):
        result = run(*args, **kwargs)
    else:
        last.record = RecordedPass(staging.callee(cell.trainable_params)())
        _state.tapes.append(tape.state.tape)
        try:
            result = last.record.run(partial(run, **kwargs), args)
        finally:
            _state.tapes.pop()
    last.identify(_leaves(cell, args, kwargs))
    _state.last[cell] = last
    return result


def has_pass(function: object) -> bool:
    """Whether `function` is a Cell whose forward pass is waiting for its gradient."""
    last = _state.last.get(function) if _state.last and hasattr(function, "construct") else None
    return last is not None and last.traced == (staging.state.tracer is not None)


def has_traced_pass() -> bool:
    """Whether a pass that the running trace has recorded is waiting for its gradient."""
    trace = weakref.ref(staging.state.tracer)
    return any(last.traced and last.leaves[-1] is trace for last in _state.last.values())


def last_pass(
    function: Any, args: Sequence[object], kwargs: dict[str, object], transform: Pullback
) -> _Repeat | None:
    """The last pass of `function`, if it had these very arguments. A pass serves once."""
    if not has_pass(function):
        is_waiting = hasattr(function, "construct") and function in _state.last
        if is_waiting and staging.state.falling_back == "parts":
            staging.eager_only("a gradient takes over a forward pass that came before a break")
        return None
    last, now = _state.last.pop(function), _leaves(function, args, kwargs)
    # Python gives out one plain weak reference for each object.
    same = len(last.leaves) == len(now) and all(map(operator.is_, last.leaves, now))
    return _Repeat(function, args, transform.weight_ids, last) if same else None
