"""Layers that put a border around their input."""

from collections.abc import Sequence

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.operators.shape.padding import pad, pad_each_axis, pairs_of
from zoospore._eager.tensor.tensor import Tensor


class Pad(Cell):
    """Puts a border of zeros, or a mirror image, around a Tensor.

    Args:
        paddings: a (before, after) pair for each axis, from the first to the last.
        mode: "CONSTANT" for zeros, "REFLECT" to mirror without the edge, or "SYMMETRIC" to mirror with it.

    Inputs:
        x: a Tensor with one axis for each pair.

    Outputs:
        A Tensor whose sizes are each `before + size + after`.

    Examples:
        >>> x = Tensor([[1, 2, 3]])
        >>> nn.Pad(((0, 0), (2, 1)))(x).tolist()
        [[0, 0, 1, 2, 3, 0]]
        >>> nn.Pad(((0, 0), (2, 1)), "REFLECT")(x).tolist()
        [[3, 2, 1, 2, 3, 2]]
    """

    def __init__(self, paddings: Sequence[Sequence[int]], mode: str = "CONSTANT") -> None:
        super().__init__()
        self.paddings = pairs_of("Pad", paddings)
        self.mode = checks.one_of("Pad", "mode", mode, ("CONSTANT", "REFLECT", "SYMMETRIC"))

    def construct(self, x: Tensor) -> Tensor:
        return pad_each_axis(x, self.paddings, self.mode)


class LastAxesPad(Cell):
    """`padding` is one amount for every side, or (before, after) for each axis from the last backwards."""

    def __init__(
        self, axes: int, padding: int | Sequence[int], mode: str, value: float | None = None
    ) -> None:
        super().__init__()
        name = type(self).__name__
        amounts = checks.integers(name, "padding", padding)
        self.padding = amounts if isinstance(padding, tuple | list) else amounts * 2 * axes
        if len(self.padding) % 2 or len(self.padding) > 2 * axes:
            raise ValueError(f"For '{name}', 'padding' must be an int or {2 * axes} ints, but got {padding}.")
        self.mode, self.value = mode, value

    def construct(self, x: Tensor) -> Tensor:
        return pad(x, self.padding, self.mode, self.value)


class ConstantPad1d(LastAxesPad):
    """Pads the last axis with one value."""

    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(1, padding, "constant", value)


class ConstantPad2d(LastAxesPad):
    """Pads the last two axes with one value."""

    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(2, padding, "constant", value)


class ConstantPad3d(LastAxesPad):
    """Pads the last three axes with one value."""

    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(3, padding, "constant", value)


class ZeroPad2d(LastAxesPad):
    """Pads the last two axes with zeros."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(2, padding, "constant")


class ReflectionPad1d(LastAxesPad):
    """Pads the last axis with a mirror image that leaves out the edge."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(1, padding, "reflect")


class ReflectionPad2d(LastAxesPad):
    """Pads the last two axes with a mirror image that leaves out the edge."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(2, padding, "reflect")


class ReflectionPad3d(LastAxesPad):
    """Pads the last three axes with a mirror image that leaves out the edge."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(3, padding, "reflect")


class ReplicationPad1d(LastAxesPad):
    """Pads the last axis with copies of the edge."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(1, padding, "replicate")


class ReplicationPad2d(LastAxesPad):
    """Pads the last two axes with copies of the edge."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(2, padding, "replicate")


class ReplicationPad3d(LastAxesPad):
    """Pads the last three axes with copies of the edge."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(3, padding, "replicate")
