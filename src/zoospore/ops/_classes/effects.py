"""Writes and printing."""

from typing import Any

from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive
from zoospore.ops._utilities import depend, print_


class Assign(Primitive):
    """Overwrites a Parameter."""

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
    """Prints each argument on a line of its own."""

    def __call__(self, *args: Any) -> None:
        print_(*args)
