"""The private helpers of MindSpore's `numpy` that libraries import."""

from collections.abc import Sequence
from typing import NoReturn

from zoospore import numpy
from zoospore._eager.tensor.tensor import Tensor


def to_tensor(*args: Tensor | float | Sequence[object]) -> Tensor | tuple[Tensor, ...]:
    """Numbers and sequences as Tensors of at most 32 bits. One argument gives one Tensor."""
    for each in args:
        if not isinstance(each, Tensor | int | float | list | tuple):
            raise TypeError(f"Expected a Tensor, a number or a sequence, but got {type(each).__name__}.")
    tensors = tuple([each if isinstance(each, Tensor) else numpy.asarray(each) for each in args])
    return tensors[0] if len(tensors) == 1 else tensors


def raise_value_error(info: str, param: object = "") -> NoReturn:
    raise ValueError(f"{info}{param}")


def raise_type_error(info: str, param: object = "") -> NoReturn:
    raise TypeError(f"{info}{param}")
