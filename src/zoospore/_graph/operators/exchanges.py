"""What a partitioned graph says to other ranks. Operands are row-major; results have memory of their own."""

import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce

import torch

from zoospore._core import library
from zoospore._distributed import exchanges, transport
from zoospore._distributed.exchanges import Wait
from zoospore._graph.ir.graph import Effect, Node, Op, Operator, TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.expression import Expr

_MOST_ADDED = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Exchange(Operator):
    """Its keywords are the `group`, and the `kind` of its result if it has one."""

    effects: Effect = Effect.COLLECTIVE
    #: Takes the operand and the result, those that there are, and the group.
    start: Callable[..., Wait]
    #: How many times its operand's bytes a rank sends, in a group of so many ranks.
    traffic: Callable[[int], float]


def _empty(kind: TensorType) -> torch.Tensor:
    return torch.empty(kind.shape, dtype=kind.dtype, device=kind.device)


def _stated_types(*_: object, kind: TensorType | None = None, **__: object) -> TensorType | list[TensorType]:
    return [] if kind is None else kind


def _exchange(start: Callable[..., Wait], traffic: Callable[[int], float]) -> Exchange:
    def run(*operands: torch.Tensor, group: str, kind: TensorType | None = None) -> torch.Tensor | None:
        results = [] if kind is None else [_empty(kind)]
        start(*operands, *results, group)()
        return results[0] if results else None

    define(made := Exchange(start.__name__, run, start=start, traffic=traffic), Record(types=_stated_types))
    return made


ALL_GATHER = _exchange(exchanges.all_gather, lambda ranks: ranks - 1)
ALL_TO_ALL = _exchange(exchanges.all_to_all, lambda ranks: 1 - 1 / ranks)
REDUCE_SCATTER = _exchange(exchanges.reduce_scatter, lambda ranks: 1 - 1 / ranks)
ALL_REDUCE = _exchange(exchanges.all_reduce, lambda ranks: 2 - 2 / ranks)
SEND = _exchange(exchanges.send, lambda ranks: 1)
RECEIVE = _exchange(exchanges.receive, lambda ranks: 0)
#: A program's own collectives that can be started and waited for later.
_POSTPONABLE = (transport.all_reduce, transport.all_gather, transport.all_to_all, transport.broadcast)


@library.define("sum_of_ranks(Tensor x) -> Tensor")
def SUM_OF_RANKS(x: torch.Tensor) -> torch.Tensor:
    """Of what has come from each, along the first axis."""
    return x.sum(0, dtype=x.dtype).contiguous()


def _as_additions(out: TensorType, x: Expr) -> Expr:
    """Unlike a reduction, these become part of the kernel that uses the sum."""
    if x.shape[0] > _MOST_ADDED or x.dtype is torch.bool:
        return x.reduce("amax" if x.dtype is torch.bool else "sum", [0]).reshape(out.shape)
    return reduce(operator.add, (x.slice(0, at, 1).reshape(out.shape) for at in range(x.shape[0])))


define(
    SUM_OF_RANKS,
    Record(types=lambda x: x.contiguous(x.shape[1:]), decompose=_as_additions, takes_any_layout=True),
)


def can_overlap(node: Node) -> bool:
    return isinstance(node.op, Exchange) or node.op in _POSTPONABLE


@dataclass(frozen=True, eq=False, kw_only=True)
class Start(Operator):
    """The first half of a node that `can_overlap`. Nothing reads its result before the `wait`."""

    effects: Effect = Effect.COLLECTIVE
    of: Op


#: The exchanges that are under way, by their tickets. A group serves one call at a time.
_pending: dict[int, Wait] = {}
tickets = itertools.count()


@cache
def start_of(op: Op) -> Start:
    """Its keywords are those of `op`, the `ticket` and the `kind`."""

    def own(
        *operands: torch.Tensor,
        group: str,
        ticket: int,
        kind: TensorType | None = None,
        out: torch.Tensor | None = None,
    ) -> torch.Tensor | None:
        results = [] if kind is None else [_empty(kind) if out is None else out]
        assert isinstance(op, Exchange)
        _pending[ticket] = op.start(*operands, *results, group)
        return results[0] if results else None

    def programs(*args: object, ticket: int, kind: TensorType) -> object:
        assert not isinstance(op, Operator)
        with transport.postponing(steps := list[Callable[[], object]]()):
            result = op(*args)

        def wait() -> None:
            for step in steps:
                step()

        _pending[ticket] = wait
        return result

    name, run = (op.name, own) if isinstance(op, Operator) else (op.overloadpacket.__name__, programs)
    define(made := Start(f"start_{name}", run, of=op), Record(types=_stated_types))
    return made


#: `wait(*tensors, ticket)` ends an exchange. Until then it keeps its operand and its result in memory.
WAIT = Operator("wait", lambda *tensors, ticket: _pending.pop(ticket)(), Effect.COLLECTIVE)
define(WAIT, Record(types=_stated_types))
