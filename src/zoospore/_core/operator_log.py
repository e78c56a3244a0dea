"""A log of the operators that some eager code ran, from which any tensor that they made can be made again.

It follows memory rather than tensors, so a view needs no entry, and a write in place gives its memory a
new version. Whatever the log cannot make again, it keeps with the values that it had when it was read.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from types import UnionType
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch

from zoospore._core import library, tape
from zoospore._core.torch_private import (
    DispatchMode,
    OpOverload,
    has_memory,
    negated_view,
    schema_of,
    set_grad_enabled,
    without_dispatch_modes,
)

#: Random keys and counters are advanced without the tape's knowledge, so what is this small is copied.
_LARGEST_COPIED_BYTES = 256

Function = Callable[[Sequence[torch.Tensor]], Sequence[torch.Tensor]]


class View(NamedTuple):
    """A tensor, as a part of one version of some memory that the log can make again."""

    version: int
    dtype: torch.dtype
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int
    conjugated: bool
    negated: bool

    @classmethod
    def of(cls, version: int, x: torch.Tensor) -> View:
        return cls(version, x.dtype, x.shape, x.stride(), int(x.storage_offset()), x.is_conj(), x.is_neg())

    def over(self, memory: torch.Tensor) -> torch.Tensor:
        if memory.dtype is self.dtype:
            x = memory.as_strided(self.shape, self.strides, self.offset)
        else:
            x = memory.new_empty(0, dtype=self.dtype)
            x.set_(memory.untyped_storage(), self.offset, self.shape, self.strides)
        x = x.conj() if self.conjugated else x
        return negated_view(x) if self.negated else x


#: How a step holds a tensor.
_Held = View | tape.Saved


class _Step(NamedTuple):
    function: Callable[..., object]
    args: list[object]
    kwargs: dict[str, object]
    #: Some kernels fill a result only when a gradient may follow.
    grad_enabled: bool
    #: The versions that the Views among the arguments lie in.
    reads: list[int]
    #: The new memory among the results, by position.
    made: dict[int, View]
    #: For the memory that it writes in place, the version after each version before.
    written: dict[int, int]


class _Traits(NamedTuple):
    #: Whether it neither makes nor changes any values.
    is_view: bool
    repeatable: bool
    #: The positions and names of the arguments that it writes.
    targets: list[tuple[int, str]]


@cache
def _traits(op: OpOverload) -> _Traits:
    arguments, name = schema_of(op).arguments, op.overloadpacket.__name__
    targets = [(at, a.name) for at, a in enumerate(arguments) if a.alias_info and a.alias_info.is_write]
    # Fused attention and recurrence are marked as random for their dropout, which our kernels leave off.
    draws = torch.Tag.nondeterministic_seeded in op.tags and not any("dropout" in a.name for a in arguments)
    # Uninitialised memory may be filled by a pointer.
    repeatable = not (draws or op in library.COLLECTIVES or "empty" in name.split("_"))
    return _Traits(op.is_view or torch.Tag.inplace_view in op.tags, repeatable, targets)


def _tensors(value: object) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value] if has_memory(value) else []
    return [x for item in value for x in _tensors(item)] if isinstance(value, (list, tuple)) else []


def _replaced(value: object, kind: type | UnionType, replace: Callable[..., object]) -> object:
    """An operator's argument is a tensor, a list that may hold some, or a setting."""
    if isinstance(value, list):
        return [replace(item) if isinstance(item, kind) else item for item in value]
    return replace(value) if isinstance(value, kind) else value


def _fills_its_memory(x: torch.Tensor) -> bool:
    is_plain = not (x.is_conj() or x.is_neg() or 0 in x.stride())
    return is_plain and x.nbytes == x.untyped_storage().nbytes()


class OperatorLog(DispatchMode):
    """Implements `staging.Log`."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._steps: list[_Step] = []
        self._numbers = itertools.count()
        #: The present version of the memory that the steps made; None where an array may write to it.
        self._versions: WeakKeyDictionary[torch.UntypedStorage, int | None] = WeakKeyDictionary()

    @contextmanager
    def recording(self) -> Iterator[None]:
        _state.logs.append(self)
        try:
            with self:
                yield
        finally:
            _state.logs.pop()
            self._versions.clear()

    def __torch_dispatch__(
        self,
        func: OpOverload,
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        traits, kwargs = _traits(func), kwargs or {}
        if traits.is_view:
            if func is torch.ops.aten.lift_fresh.default:
                self._versions.update((x.untyped_storage(), None) for x in _tensors(args))
            return func(*args, **kwargs)
        targets = _tensors([args[at] if at < len(args) else kwargs.get(name) for at, name in traits.targets])
        # A step could not write again to what the log only keeps.
        repeatable = traits.repeatable and None not in map(self._version, targets)
        step = self._begin(func, args, kwargs) if repeatable else None
        for target in targets:
            tape.state.tape.before_write(target)
        results = func(*args, **kwargs)
        self._finish(step, [*args, *kwargs.values()], targets, results)
        return results

    def _version(self, x: torch.Tensor) -> int | None:
        storage = x.untyped_storage()
        # torch fixes the size of memory once it has given an array over it.
        return self._versions.get(storage) if storage.resizable() else None

    def note(self, tensor: torch.Tensor) -> _Held:
        if not has_memory(tensor):
            return tape.Saved(tensor.detach())
        if (version := self._version(tensor)) is not None:
            return View.of(version, tensor)
        if tensor.nbytes <= _LARGEST_COPIED_BYTES or tensor.untyped_storage() in self._versions:
            return tape.Saved(tensor.detach().clone())
        return tape.keep(tensor)

    def _begin(
        self, function: Callable[..., object], args: Sequence[object], kwargs: dict[str, object]
    ) -> _Step:
        reads = []

        def held(tensor: torch.Tensor) -> _Held:
            if isinstance(note := self.note(tensor), View):
                reads.append(note.version)
            return note

        given = [_replaced(value, torch.Tensor, held) for value in args]
        keywords = {name: _replaced(value, torch.Tensor, held) for name, value in kwargs.items()}
        return _Step(function, given, keywords, torch.is_grad_enabled(), reads, {}, {})

    def _finish(
        self, step: _Step | None, operands: object, targets: Sequence[torch.Tensor], results: object
    ) -> None:
        for storage in {target.untyped_storage() for target in targets}:
            if step is not None and (before := self._versions[storage]) is not None:
                step.written[before] = self._versions[storage] = next(self._numbers)
            elif storage.resizable():
                self._versions.pop(storage, None)
        # Not every operator that gives a view, or an operand itself, says so.
        known = {x.untyped_storage() for x in _tensors(operands)}
        for at, x in enumerate(_tensors(results)):
            if (storage := x.untyped_storage()) in known:
                continue
            known.add(storage)
            if step is not None and _fills_its_memory(x):
                step.made[at] = view = View.of(next(self._numbers), x)
                self._versions[storage] = view.version
            else:
                self._versions.pop(storage, None)
        if step is not None:
            self._steps.append(step)

    def _steps_for(self, views: Iterable[View]) -> list[tuple[_Step, list[int]]]:
        """The steps that lead to these, each with the versions that nothing needs after it."""
        live, found = {view.version for view in views}, []
        for step in reversed(self._steps):
            gives = [*(view.version for view in step.made.values()), *step.written.values()]
            if not live.isdisjoint(gives):
                found.append((step, [v for v in {*step.reads, *gives} if v not in live]))
                live.update(step.reads)
        return found[::-1]

    def prune(self, notes: Sequence[View]) -> None:
        self._steps = [step for step, _ in self._steps_for(notes)]

    def remake(self, notes: Sequence[View]) -> list[torch.Tensor]:
        memory: dict[int, torch.Tensor] = {}
        with torch.no_grad():
            for step, finished in self._steps_for(notes):
                _run_again(step, memory, finished)
        return [view.over(memory[view.version]) for view in notes]


def _run_again(step: _Step, memory: dict[int, torch.Tensor], finished: Sequence[int]) -> None:
    for before, after in step.written.items():
        memory[after] = memory[before] if before in finished else memory[before].clone()

    def tensor(held: _Held) -> torch.Tensor:
        if isinstance(held, View):
            return held.over(memory[step.written.get(held.version, held.version)])
        return held.tensor

    args = [_replaced(value, _Held, tensor) for value in step.args]
    kwargs = {name: _replaced(value, _Held, tensor) for name, value in step.kwargs.items()}
    set_grad_enabled(step.grad_enabled)
    results = _tensors(step.function(*args, **kwargs))
    for at, view in step.made.items():
        # A kept operand that was moved to a copy may have other strides, and so may the result.
        if (x := results[at]).stride() != view.strides or not _fills_its_memory(x):
            x = x.new_empty_strided(view.shape, view.strides).copy_(x)
        memory[view.version] = x
    for version in finished:
        del memory[version]


class _State(threading.local):
    def __init__(self) -> None:
        self.logs: list[OperatorLog] = []


_state = _State()


def is_recording() -> bool:
    return bool(_state.logs)


def one_step(
    function: Function, operands: Sequence[torch.Tensor], again: Function | None
) -> Sequence[torch.Tensor]:
    """Calls code that fills its results by pointers. A log makes them by `again`, or else keeps them."""
    if not (logs := _state.logs):
        return function(operands)
    # The step may be repeated inside another block, whose log must see it whole too.
    repeat = None if again is None else partial(one_step, again, again=again)
    with without_dispatch_modes():
        steps = [None if repeat is None else log._begin(repeat, [list(operands)], {}) for log in logs]
        _state.logs = []
        try:
            results = function(operands)
        finally:
            _state.logs = logs
        for log, step in zip(logs, steps, strict=True):
            log._finish(step, operands, (), results)
    return results
