"""Writes and printing."""

from typing import Any

from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive
from zoospore.ops._utilities import depend, print_


class Assign(Primitive):
    """Overwrites a Parameter or Tensor in place.

    Inputs:
        variable: the Parameter or Tensor to write to. It keeps its shape and dtype.
        value: a Tensor of the same shape, or a single value for every element.

    Outputs:
        `variable`, with its new values.

    Examples:
        >>> weight = ms.Parameter(ops.zeros(2), name="weight")
        >>> _ = ops.Assign()(weight, Tensor([3, 4]))
        >>> print(weight.value())
        [3. 4.]
    """

    def __call__(self, variable: Tensor, value: Operand) -> Tensor:
        return writes.assign(variable, value)


class AssignAdd(Primitive):
    """Adds to a Parameter in place."""

    def __call__(self, variable: Tensor, value: Operand) -> Tensor:
        return writes.assign_add(variable, value)


class AssignSub(Primitive):
    """Subtracts from a Parameter in place."""

    def __call__(self, variable: Tensor, value: Operand) -> Tensor:
        return writes.assign_sub(variable, value)


class Depend(Primitive):
    """`value`. Effects always happen in program order."""

    def __call__(self, value: Any, expr: Any) -> Any:
        return depend(value, expr)


class Print(Primitive):
    """Prints each argument on a line of its own, in eager mode and at each run of a graph.

    Inputs:
        *args: strings, numbers or Tensors. A Tensor is shown with its shape and dtype.

    Outputs:
        None.

    Examples:
        >>> ops.Print()("labels", Tensor([1, 2]))
        labels
        Tensor(shape=[2], dtype=Int64, value= [1, 2])
    """

    def __call__(self, *args: Any) -> None:
        print_(*args)
