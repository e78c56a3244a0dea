"""Traces a sum over micro-batches once, so that a pipeline can drive it for any number of them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import torch

from zoospore._core import nested, staging
from zoospore._core.holder import wrap
from zoospore._core.staging import GraphBreak
from zoospore._distributed import accumulators
from zoospore._distributed.annotations import EACH, LAST, PICK, TOTAL, Irregular
from zoospore._eager.operators.comm.sharding import is_active
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir.graph import Value
from zoospore._jit.frontend.session import Session
from zoospore._jit.tracing.traced import Memory, Traced

__opaque__ = True


class _State(threading.local):
    #: Whether the trace may still have its one such sum.
    may_roll = False


_state = _State()


@contextmanager
def rolling(allowed: bool) -> Iterator[None]:
    """Surrounds one trace."""
    before, _state.may_roll = _state.may_roll, allowed
    try:
        yield
    finally:
        _state.may_roll = before


def can_roll(inputs: Sequence[object], count: int) -> bool:
    if not (_state.may_roll and count > 1 and is_active() and inputs):
        return False
    session = cast(Session, staging.state.tracer)
    are_batches = all(isinstance(x, Tensor) and x.ndim and x.shape[0] % count == 0 for x in inputs)
    return are_batches and session.recorder.scope is session.root


def _check_entries(ends: Sequence[torch.Tensor], entries: Sequence[torch.Tensor]) -> None:
    """A gradient that left the micro-batches by another way would not be summed over them."""
    pending, seen = [x.grad_fn for x in ends], {None, *(x.grad_fn for x in entries)}
    while pending:
        if (step := pending.pop()) not in seen and step is not None:
            seen.add(step)
            if not step.next_functions:
                raise Irregular
            pending += [earlier for earlier, _ in step.next_functions]


def _carry_states(session: Session, before: dict[Memory, Value]) -> None:
    """A state that a micro-batch writes, such as a random stream, goes on to the next."""
    for tensor, first in zip(session.inputs, session.root.builder.inputs, strict=True):
        if (new := tensor.memory.value) is not (old := before.get(tensor.memory, first)):
            if old.constant is not None or new.constant is not None:
                raise Irregular
            with session.recorder.building():
                tensor.memory.replace(session.root.builder.emit(LAST, new, old))


def summed(network: Callable[..., object], inputs: Sequence[Tensor], count: int) -> object:
    """For arguments with which it `can_roll`. It raises `Irregular` if the micro-batches differ otherwise."""
    session, _state.may_roll = cast(Session, staging.state.tracer), False
    accumulators.note_micro_batch()
    before = {tensor.memory: tensor.memory.value for tensor in session.inputs}
    pieces: list[Traced] = [PICK(x._data, count) for x in inputs]
    points = [
        (holder, held) for holder, _ in session.captures if (held := session.peek(holder)).requires_grad
    ]
    shared: list[Traced] = [EACH(held) for _, held in points]
    for (holder, _), each in zip(points, shared, strict=True):
        session.store(holder, each)
    try:
        with session.watcher.region([]) as changes:
            outputs = staging.callee(network)(*map(wrap, pieces))
    except GraphBreak:
        raise Irregular from None
    is_rebound = any(
        session.peek(holder) is not each for (holder, _), each in zip(points, shared, strict=True)
    )
    for holder, held in points:
        session.store(holder, held)
    leaves = nested.flatten(outputs)[0]
    ends = [leaf._data for leaf in leaves if isinstance(leaf, Tensor)]
    if changes or is_rebound or len(ends) < len(leaves) or any(x.memory.version for x in (*pieces, *shared)):
        raise Irregular
    _check_entries(ends, [*pieces, *shared])
    _carry_states(session, before)
    return nested.map_leaves(lambda leaf: wrap(TOTAL(leaf._data)), outputs)
