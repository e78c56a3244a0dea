"""Reads and writes of a table, in eager mode and in a graph.

A compiled call changes nothing before it has succeeded, so its writes wait for its end. A read that follows
some of them gets their operands too, and replays them on an excerpt of the table.
"""

import itertools
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch

from zoospore._core import operator_log, staging
from zoospore._core.conversion import share, to_numpy
from zoospore._core.dtypes import FROM_NUMPY
from zoospore._extensions.maps.table import Table
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._jit import host
from zoospore._jit.tracing import recorder

#: A method of Table. Its operands are a vector of int64 keys, and whatever else it needs for each.
Write = Callable[..., None]


class _Pending(NamedTuple):
    table: Table
    write: Write
    operands: Sequence[torch.Tensor]


_pending = weakref.WeakKeyDictionary[recorder.Recorder, list[_Pending]]()


def _pending_in_trace() -> list[_Pending]:
    trace = recorder.current()
    # A read would miss the writes of earlier iterations.
    if trace.scope.repeats:
        staging.eager_only("a MapParameter is used under vmap, or in a loop that is not unrolled")
    return _pending.setdefault(trace, [])


def _apply(table: Table, write: Write, operands: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """A step without results."""
    write(table, *map(to_numpy, operands))
    return []


def _later(table: Table, write: Write, *operands: torch.Tensor) -> Callable[[], object]:
    return partial(_apply, table, write, [operand.to("cpu", copy=True) for operand in operands])


def write(table: Table, method: Write, *operands: torch.Tensor) -> None:
    given = [operand.detach() for operand in operands]
    if staging.state.tracer is None:
        # A block that is recomputed must not write again.
        operator_log.one_step(partial(_apply, table, method), given, again=None)
        return
    # The copies belong to this region, so a read outside it, which cannot know whether it ran, is a break.
    _pending_in_trace().append(_Pending(table, method, [operand.clone() for operand in given]))
    recorder.current().emit(ops.PRINT, *given, render=partial(_later, table, method))


def _read(
    table: Table, writes: Sequence[tuple[Write, int]], keys: torch.Tensor, *operands: torch.Tensor
) -> list[torch.Tensor]:
    wanted, rest = to_numpy(keys), iter(operands)
    source = table.excerpt(wanted) if writes else table
    for method, count in writes:
        _apply(source, method, list(itertools.islice(rest, count)))
    return [share(found).to(keys.device) for found in source.read(wanted)]


def read(table: Table, keys: torch.Tensor) -> Sequence[torch.Tensor]:
    """The rows of a vector of int64 keys, and whether each key is stored."""
    earlier = [] if staging.state.tracer is None else [x for x in _pending_in_trace() if x.table is table]
    kind, settings = TensorType.of(keys), table.settings
    types = [
        kind._replace(dtype=FROM_NUMPY[settings.dtype]._torch).contiguous((*kind.shape, *settings.shape)),
        kind._replace(dtype=torch.bool).contiguous(),
    ]
    function = partial(_read, table, [(each.write, len(each.operands)) for each in earlier])
    return host.call(function, [keys, *(operand for each in earlier for operand in each.operands)], types)
