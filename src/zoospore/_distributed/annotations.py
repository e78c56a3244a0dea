"""The operators by which a trace says how a value is split among the ranks, and what is a micro-batch.

A sum over micro-batches is traced once: all that follows from `PICK` is for one of them, up to `TOTAL`.
"""

from collections.abc import Sequence
from typing import NoReturn

import torch

from zoospore._core import library
from zoospore._distributed.layouts import Axis, Spec

__opaque__ = True


@library.define("annotate(Tensor x, int[] splits) -> Tensor")
def ANNOTATE(x: torch.Tensor, splits: Sequence[int]) -> torch.Tensor:
    """`splits` holds the dimension, size and stride of each axis in turn."""
    return x.clone()


library.set_gradient(ANNOTATE, lambda _, cotangents, splits: ANNOTATE(cotangents[0], splits))


def annotated_spec(splits: Sequence[int], rank: int) -> Spec:
    triples = [splits[at : at + 3] for at in range(0, len(splits), 3)]
    return tuple(
        tuple(Axis(size, stride) for at, size, stride in triples if at == dim) for dim in range(rank)
    )


@library.define("pick(Tensor x, int count) -> Tensor")
def PICK(x: torch.Tensor, count: int) -> torch.Tensor:
    """A micro-batch's rows, of `count` equal runs."""
    return x[: len(x) // count].clone()


@library.define("each(Tensor x) -> Tensor")
def EACH(x: torch.Tensor) -> torch.Tensor:
    """What all micro-batches read, so that their gradients are summed."""
    return x.clone()


@library.define("total(Tensor x) -> Tensor")
def TOTAL(x: torch.Tensor) -> torch.Tensor:
    """The sum over the micro-batches."""
    return x.clone()


@library.define("carry(Tensor first) -> Tensor")
def CARRY(first: torch.Tensor) -> torch.Tensor:
    """A state, as the micro-batch before has left it."""
    return first.clone()


@library.define("last(Tensor new, Tensor old) -> Tensor")
def LAST(new: torch.Tensor, old: torch.Tensor) -> torch.Tensor:
    """What the last micro-batch leaves of a state that each turns from `old` into `new`."""
    return new.clone()


class Irregular(BaseException):
    """The micro-batches are not alike enough to be traced once, so the trace has to go through them all."""


def _refuse(*_: object) -> NoReturn:
    raise Irregular


OF_MICRO_BATCHES = (PICK, EACH, TOTAL, CARRY, LAST)
library.set_gradient(PICK, _refuse)
library.set_gradient(EACH, lambda _, cotangents: TOTAL(cotangents[0]))
library.set_gradient(TOTAL, lambda _, cotangents: EACH(cotangents[0]))
