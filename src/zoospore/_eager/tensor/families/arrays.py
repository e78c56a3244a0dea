"""Methods that create tensors, or copy elements into a new arrangement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from zoospore._core import checks
from zoospore._core.checks import Integers
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import Holder
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import arrangement, creation, diagonals
from zoospore._eager.tensor.methods import given, method

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class ArrayMethods(Holder):
    __slots__ = ()

    def new_full(self: Any, size: Any, fill_value: Operand, *, dtype: Type | None = None) -> Tensor:
        """One value everywhere, on this tensor's device and by default in its dtype."""
        x = self._data
        return creation.filled("new_full", size, fill_value, torch_dtype(dtype, x.dtype), x.device)

    def new_zeros(self: Any, size: Any, dtype: Type | None = None) -> Tensor:
        """Zeros, on this tensor's device and by default in its dtype."""
        return ArrayMethods.new_full(self, size, 0, dtype=dtype)

    def new_ones(self: Any, size: Any, dtype: Type | None = None) -> Tensor:
        """Ones, on this tensor's device and by default in its dtype."""
        return ArrayMethods.new_full(self, size, 1, dtype=dtype)

    def new_empty(self: Any, size: Any, *, dtype: Type | None = None, device: str | None = None) -> Tensor:
        """A tensor to be overwritten, by default on this tensor's device and in its dtype."""
        if device is None:
            return ArrayMethods.new_full(self, size, 0, dtype=dtype)
        return creation.empty(size, dtype=dtype or self.dtype, device=device)

    def fill(self: Any, value: Operand) -> Tensor:
        """A new tensor like this one, with one value everywhere."""
        return creation.full_like(self, value)

    @overload
    def tile(self: Any, dims: Sequence[int]) -> Tensor: ...
    @overload
    def tile(self: Any, reps: Sequence[int]) -> Tensor: ...
    def tile(self: Any, *counts: Any, dims: Any = None, reps: Any = None) -> Tensor:
        """Repeats the whole tensor along its last axes."""
        return arrangement.tile(self, given(counts, reps if dims is None else dims))

    @overload
    def repeat(self: Any, repeats: Sequence[int]) -> Tensor: ...
    @overload
    def repeat(self: Any, *repeats: int) -> Tensor: ...
    @overload
    def repeat(self: Any, repeats: int | Sequence[int], *, axis: int) -> Tensor: ...
    def repeat(
        self: Any, *counts: Integers, repeats: Integers | None = None, axis: int | None = None
    ) -> Tensor:
        """`tile`, with a count for every axis. With `axis`, an older form, it is `repeat_interleave`."""
        if axis is not None:
            return arrangement.repeat_interleave(self, given(counts, repeats), axis)
        times = checks.integers("repeat", "repeats", given(counts, repeats), 0)
        if len(times) < self.ndim:
            # Too few counts, of which the second would empty the tensor: that is the older form's axis.
            if len(counts) == 2 and times[1] == 0:
                return arrangement.repeat_interleave(self, times[0], 0)
            raise checks.OperandError(
                f"For 'repeat', each of {self.ndim} axes needs a count, but got {times}."
            )
        return arrangement.tile(self, times)

    def repeat_interleave(
        self: Any, repeats: Any, dim: int | None = None, *, output_size: int | None = None
    ) -> Tensor:
        """Repeats each entry of an axis, or of the flattened tensor."""
        return arrangement.repeat_interleave(self, repeats, dim, output_size=output_size)

    def reverse(self: Any, axis: int | Sequence[int]) -> Tensor:
        """The same as `flip`."""
        return arrangement.flip(self, axis)

    def reverse_sequence(self: Any, seq_lengths: Tensor, seq_dim: int = 0, batch_dim: int = 0) -> Tensor:
        """Reverses the first `seq_lengths[b]` entries along `seq_dim`, for each `b` along `batch_dim`."""
        return arrangement.reverse_sequence(self, seq_lengths, seq_dim, batch_dim)

    @overload
    def diag(self: Any) -> Tensor: ...
    @overload
    def diag(self: Any, diagonal: int = 0) -> Tensor: ...
    def diag(self: Any, diagonal: int | None = None) -> Tensor:
        """With no argument `ops.diag`, which doubles the rank; with one, `mint.diag`."""
        return diagonals.diag(self) if diagonal is None else diagonals.diag_either_way(self, diagonal)

    def diagonal(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """A view of a diagonal of two axes, which becomes the last axis."""
        return diagonals.diagonal(self, offset, axis1, axis2)

    def fill_diagonal_(self: Any, fill_value: Operand, warp: bool = False, *, wrap: bool = False) -> Tensor:
        """Writes one value on the main diagonal. MindSpore's manual spells `wrap` in both ways."""
        return diagonals.fill_diagonal_(self, fill_value, warp or wrap)

    clone = copy = method(creation.clone)
    fills = fill
    flip = method(arrangement.flip)
    fliplr = method(arrangement.fliplr)
    flipud = method(arrangement.flipud)
    roll = method(arrangement.roll)
    rot90 = method(arrangement.rot90)
    tril = method(arrangement.tril)
    triu = method(arrangement.triu)
    diagflat = method(diagonals.diagflat)
    diagonal_scatter = method(diagonals.diagonal_scatter)
    fill_diagonal = method(diagonals.fill_diagonal)
