"""Methods that read or write at indices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from zoospore._core.holder import Holder, WeakScalar
from zoospore._eager.operators.math import logic
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import indexing, placing, scattering, slicing, writes
from zoospore._eager.tensor.methods import method, resolve

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _starts_with_tensor(args: tuple[Any, ...]) -> bool:
    """Tells MindSpore's own forms, with the indices first, from PyTorch's, with the axis first."""
    return bool(args) and isinstance(args[0], Holder) and not isinstance(args[0], WeakScalar)


class IndexingMethods(Holder):
    __slots__ = ()

    @overload
    def gather(self: Any, dim: int, index: Tensor) -> Tensor: ...
    @overload
    def gather(self: Any, input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor: ...
    def gather(self: Any, *args: Any, **kwargs: Any) -> Any:
        """With the axis first, one element for each index; with the indices first, NumPy's `take`."""

        def take(input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
            return indexing.gather(self, input_indices, axis, batch_dims)

        if _starts_with_tensor(args):
            return resolve("gather", args, kwargs, take)
        return resolve(
            "gather", args, kwargs, lambda dim, index: indexing.gather_elements(self, dim, index), take
        )

    @overload
    def take(self: Any, indices: Tensor, axis: int | None = None, mode: str = "clip") -> Tensor: ...
    @overload
    def take(self: Any, index: Tensor) -> Tensor: ...
    def take(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Entries of an axis, or of the flattened tensor."""
        return resolve(
            "take",
            args,
            kwargs,
            lambda indices, axis=None, mode="clip": indexing.take(self, indices, axis, mode),
            lambda index: indexing.take(self, index),
        )

    @overload
    def select(self: Any, dim: int, index: int) -> Tensor: ...
    @overload
    def select(self: Any, condition: Tensor, y: Operand) -> Tensor: ...
    def select(self: Any, *args: Any, **kwargs: Any) -> Any:
        """A view of one entry of an axis; or this tensor where `condition` holds and `y` elsewhere."""

        def where(condition: Tensor, y: Operand) -> Tensor:
            return logic.where(condition, self, y)

        if _starts_with_tensor(args):
            return resolve("select", args, kwargs, where)
        return resolve("select", args, kwargs, lambda dim, index: slicing.select(self, dim, index), where)

    @overload
    def index_select(self: Any, axis: int, index: Tensor) -> Tensor: ...
    @overload
    def index_select(self: Any, dim: int, index: Tensor) -> Tensor: ...
    def index_select(self: Any, *args: Any, **kwargs: Any) -> Any:
        """The entries of an axis that a vector of indices names."""
        return resolve(
            "index_select",
            args,
            kwargs,
            lambda dim, index: indexing.index_select(self, dim, index),
            lambda axis, index: indexing.index_select(self, axis, index),
        )

    @overload
    def index_add(
        self: Any,
        indices: Tensor,
        y: Tensor,
        axis: int,
        use_lock: bool = True,
        check_index_bound: bool = True,
    ) -> Tensor: ...
    @overload
    def index_add(self: Any, dim: int, index: Tensor, source: Tensor, *, alpha: Operand = 1) -> Tensor: ...
    def index_add(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Adds slices to entries of an axis: in place if the indices come first, otherwise to a copy."""
        stored = _starts_with_tensor(args) or "indices" in kwargs
        form = placing.index_add_stored if stored else placing.index_add
        return resolve("index_add", (self, *args), kwargs, form)

    @overload
    def scatter(self: Any, dim: int, index: Tensor, src: Operand) -> Tensor: ...
    @overload
    def scatter(self: Any, axis: int, index: Tensor, src: Operand) -> Tensor: ...
    def scatter(self: Any, *args: Any, **kwargs: Any) -> Any:
        """A copy with each element of `src` at the place along an axis that `index` gives it."""
        return resolve(
            "scatter",
            args,
            kwargs,
            lambda dim, index, src: placing.scatter(self, dim, index, src),
            lambda axis, index, src: placing.scatter(self, axis, index, src),
            lambda dim, index, value: placing.scatter(self, dim, index, value),
        )

    @overload
    def scatter_(self: Any, dim: int, index: Tensor, src: Tensor, *, reduce: str = "none") -> Tensor: ...
    @overload
    def scatter_(self: Any, dim: int, index: Tensor, value: float, *, reduce: str = "none") -> Tensor: ...
    def scatter_(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`scatter` in place; `reduce` may be "add" or "multiply"."""
        return resolve(
            "scatter_",
            args,
            kwargs,
            lambda dim, index, src, *, reduce="none": placing.scatter_(self, dim, index, src, reduce),
            lambda dim, index, value, *, reduce="none": placing.scatter_(self, dim, index, value, reduce),
        )

    @overload
    def scatter_add(self: Any, dim: int, index: Tensor, src: Tensor) -> Tensor: ...
    @overload
    def scatter_add(self: Any, indices: Tensor, updates: Tensor) -> Tensor: ...
    def scatter_add(self: Any, *args: Any, **kwargs: Any) -> Any:
        """A copy with elements added along an axis, or with slices added at coordinates."""
        return resolve(
            "scatter_add", (self, *args), kwargs, placing.scatter_add, scattering.tensor_scatter_add
        )

    def scatter_add_(self: Any, dim: int, index: Tensor, src: Tensor) -> Tensor:
        """Adds each element of `src` at the place along `dim` that `index` gives it."""
        return placing.scatter_(self, dim, index, src, "add")

    def masked_scatter_(self: Any, mask: Tensor, source: Tensor) -> Tensor:
        """Writes the elements of `source`, in order, where `mask` holds."""
        return writes.copy_(self, placing.masked_scatter(self, mask, source))

    choose = method(indexing.choose)
    gather_elements = method(indexing.gather_elements)
    gather_nd = method(indexing.gather_nd)
    masked_select = method(logic.masked_select)
    index_add_ = method(placing.index_add_)
    index_copy_ = method(placing.index_copy_)
    index_fill = method(placing.index_fill)
    index_fill_ = method(placing.index_fill_)
    index_put = method(placing.index_put)
    index_put_ = method(placing.index_put_)
    inplace_update = method(placing.with_rows)
    itemset = method(placing.itemset)
    masked_scatter = method(placing.masked_scatter)
    put_ = method(placing.put_)
    select_scatter = method(placing.select_scatter)
    slice_scatter = method(placing.slice_scatter)
    scatter_sub = method(scattering.tensor_scatter_sub)
    scatter_mul = method(scattering.tensor_scatter_mul)
    scatter_div = method(scattering.tensor_scatter_div)
    scatter_max = method(scattering.tensor_scatter_max)
    scatter_min = method(scattering.tensor_scatter_min)
