"""Scatters of whole rows and slices."""

from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.shape import scattering
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class _InPlace(Primitive):
    """Updates are never lost, with or without `use_locking`."""

    def __init__(self, use_locking: bool = False) -> None:
        super().__init__()
        self.use_locking = checks.flag(self.name, "use_locking", use_locking)


class ScatterUpdate(_InPlace):
    """In place, the indexed rows are replaced by the updates."""

    def __init__(self, use_locking: bool = True) -> None:
        super().__init__(use_locking)

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_update(input_x, indices, updates)


class ScatterAdd(_InPlace):
    """In place, the indexed rows are increased by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_add(input_x, indices, updates)


class ScatterSub(_InPlace):
    """In place, the indexed rows are decreased by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_sub(input_x, indices, updates)


class ScatterMul(_InPlace):
    """In place, the indexed rows are multiplied by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_mul(input_x, indices, updates)


class ScatterDiv(_InPlace):
    """In place, the indexed rows are divided by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_div(input_x, indices, updates)


class ScatterMax(_InPlace):
    """In place, the indexed rows are raised to at least the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_max(input_x, indices, updates)


class ScatterMin(_InPlace):
    """In place, the indexed rows are lowered to at most the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_min(input_x, indices, updates)


class ScatterNdUpdate(_InPlace):
    """In place, the slices at given coordinates are replaced by the updates."""

    def __init__(self, use_locking: bool = True) -> None:
        super().__init__(use_locking)

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_nd_update(input_x, indices, updates)


class ScatterNdAdd(_InPlace):
    """In place, the slices at given coordinates are increased by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_nd_add(input_x, indices, updates)


class ScatterNdSub(_InPlace):
    """In place, the slices at given coordinates are decreased by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_nd_sub(input_x, indices, updates)


class ScatterNdMul(_InPlace):
    """In place, the slices at given coordinates are multiplied by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_nd_mul(input_x, indices, updates)


class ScatterNdDiv(_InPlace):
    """In place, the slices at given coordinates are divided by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_nd_div(input_x, indices, updates)


class ScatterNdMax(_InPlace):
    """In place, the slices at given coordinates are raised to at least the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_nd_max(input_x, indices, updates)


class ScatterNdMin(_InPlace):
    """In place, the slices at given coordinates are lowered to at most the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.scatter_nd_min(input_x, indices, updates)


class TensorScatterUpdate(Primitive):
    """A copy with the slices at given coordinates replaced by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.tensor_scatter_update(input_x, indices, updates)


class TensorScatterAdd(Primitive):
    """A copy with the slices at given coordinates increased by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.tensor_scatter_add(input_x, indices, updates)


class TensorScatterSub(Primitive):
    """A copy with the slices at given coordinates decreased by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.tensor_scatter_sub(input_x, indices, updates)


class TensorScatterMul(Primitive):
    """A copy with the slices at given coordinates multiplied by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.tensor_scatter_mul(input_x, indices, updates)


class TensorScatterDiv(Primitive):
    """A copy with the slices at given coordinates divided by the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.tensor_scatter_div(input_x, indices, updates)


class TensorScatterMax(Primitive):
    """A copy with the slices at given coordinates raised to at least the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.tensor_scatter_max(input_x, indices, updates)


class TensorScatterMin(Primitive):
    """A copy with the slices at given coordinates lowered to at most the updates."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scattering.tensor_scatter_min(input_x, indices, updates)


class ScatterNd(Primitive):
    """Zeros of `shape`, with the updates added at given coordinates."""

    def __call__(self, indices: Tensor, updates: Tensor, shape: Any) -> Tensor:
        return scattering.scatter_nd(indices, updates, shape)
