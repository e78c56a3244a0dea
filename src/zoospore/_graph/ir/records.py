"""All that the compiler knows of an operator, in one record. `_graph/operators` defines them, by family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import torch

from zoospore._core.library import COLLECTIVES
from zoospore._graph.ir.graph import Effect, Node, Op, Operator, TensorType
from zoospore._graph.ir.operators import Generated

if TYPE_CHECKING:
    from zoospore._graph.rules.expression import Decomposition
    from zoospore._graph.rules.sharding import Sharding
    from zoospore._graph.rules.writer import ExportRule

#: The type of an operator's result, or those of its several results.
Types = TensorType | list[TensorType]
TypeRule = Callable[..., Types]


class Declined(Exception):
    """A type rule does not cover these operands. The library's kernel then answers, or raises its error."""


def never(node: Node) -> bool:
    return False


def always(node: Node) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class Record:
    """Each field is optional: without it the operator is still right, but slower or not exported."""

    #: Takes the operator's arguments, with its type in the place of each tensor.
    types: TypeRule | None = None
    #: Likewise, but gives only each result's shape, and declines only for sizes: all else the kernel says.
    #: It serves symbolic sizes, in the place of a type rule.
    shapes: Callable[..., Sequence[Sequence[int]]] | None = None
    #: Each element of the result depends on the same element of the broadcast operands alone. That settles
    #: the types, the layouts and the sharding. ATen's `pointwise` tag says so too.
    is_elementwise: bool = False
    #: For an operator that only fills: the number, from its positional arguments.
    fill: Callable[[Sequence[float]], float] | None = None
    effects: Effect = Effect.NONE
    #: Whether the node may raise, depending on the values of its operands.
    may_raise: Callable[[Node], bool] = never
    #: Whether the library's kernel reads each operand by its strides, and so takes any layout.
    takes_any_layout: bool = False
    #: The operator in primitives that fuse, for every back end.
    decompose: Decomposition | None = None
    #: Whether the decomposition gets 16-bit floats as they are, and not widened to float32.
    reads_halves: bool = False
    #: Multiplications and additions, for the products and convolutions.
    flops: Callable[[Node], int] | None = None
    #: Replaces torch's rule under `vmap`. It takes the number of samples and the arguments, in which every
    #: tensor but a draw's key has the samples first, and gives the arguments for the whole batch.
    batch: Callable[..., Sequence[object]] | None = None
    #: Along which axes it can work on slices.
    shard: Callable[[Node], Sharding | None] | None = None
    #: A decomposition into operators that can be split, such as a hidden sum. Its operands are not widened.
    for_sharding: Decomposition | None = None
    export: ExportRule | None = None
    #: The operator in simpler ones of torch's, where `export` and `decompose` are missing or decline. Its
    #: 16-bit operands are widened, and its results are cast to the operator's dtypes.
    for_export: Callable[..., torch.Tensor | Sequence[torch.Tensor]] | None = None


_records: dict[Op | str, Record] = {}


def define(operators: str | Op, record: Record) -> None:
    """A string lists ATen's operators: `max` for every overload, `max.dim` for one, `max_*` for a prefix.

    The most specific record counts, alone. An operator that `_eager` defines is `zoospore::name`.
    """
    keys: Sequence[Op | str] = operators.split() if isinstance(operators, str) else [operators]
    for key in keys:
        if _records.setdefault(key, record) is not record:
            raise ValueError(f"The operator {key} has two records.")
    record_of.cache_clear()


@cache
def record_of(op: Op) -> Record:
    if isinstance(op, Operator):
        record = _records.get(op, Record())
        types = op.types if isinstance(op, Generated) else record.types
        return replace(
            record, types=types, effects=op.effects, takes_any_layout=op.effects is not Effect.COLLECTIVE
        )
    if op.namespace != "aten":
        effects = Effect.COLLECTIVE if op in COLLECTIVES else Effect.NONE
        return _records.get(op) or _records.get(op.name(), Record(effects=effects, may_raise=always))
    name = op.overloadpacket.__name__
    keys = [op, op.__name__, name, *(f"{name[:end]}*" for end in range(len(name), 0, -1))]
    record = next((_records[key] for key in keys if key in _records), Record())
    if record.is_elementwise or torch.Tag.pointwise in op.tags:
        return replace(record, is_elementwise=True, takes_any_layout=True)
    return record
