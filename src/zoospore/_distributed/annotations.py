"""The operator by which a program tells the compiler how a value is split among the ranks."""

from collections.abc import Sequence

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
