"""Products in which each group of rows has a matrix of its own, as the experts of a mixture do."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch

from zoospore._core import checks, dtypes, library, staging
from zoospore._core.conversion import to_payload
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg import halves, products, quantised
from zoospore._eager.operators.shape import lookups

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

    Tensors = Sequence[Tensor] | None
    Groups = Tensor | Sequence[int] | None

_NAME = "GroupedMatmul"
_Gradients = tuple[torch.Tensor, torch.Tensor, None]


def _groups(ends: torch.Tensor, rows: int) -> list[tuple[int, slice]]:
    """Those that have rows."""
    bounds = [0, *ends.tolist()]
    if bounds != sorted(bounds) or bounds[-1] > rows:
        raise ValueError(f"For '{_NAME}', the groups' ends must rise to at most {rows}, not {bounds[1:]}.")
    return [(at, slice(a, b)) for at, (a, b) in enumerate(itertools.pairwise(bounds)) if a < b]


def _mm(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return products.product(_NAME, torch.matmul, x, y, in_blocks=halves.matmul)


@library.define("grouped_mm(Tensor x, Tensor weights, Tensor ends) -> Tensor")
def GROUPED_MM(x: torch.Tensor, weights: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    y = x.new_zeros(x.shape[0], weights.shape[2])
    for at, rows in _groups(ends, x.shape[0]):
        y[rows] = _mm(x[rows], weights[at])
    return y


@library.define("grouped_outer(Tensor x, Tensor y, Tensor ends) -> Tensor")
def GROUPED_OUTER(x: torch.Tensor, y: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    sums = x.new_zeros(ends.shape[0], x.shape[1], y.shape[1])
    for at, rows in _groups(ends, x.shape[0]):
        sums[at] = _mm(x[rows].T, y[rows])
    return sums


def _by_group(x: torch.Tensor, weights: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    def backward(saved: Sequence[torch.Tensor], given: Sequence[torch.Tensor]) -> _Gradients:
        rows, matrices, bounds = saved[:3]
        return _by_group(given[0], matrices.mT, bounds), _outer(rows, given[0], bounds), None

    y: torch.Tensor = GROUPED_MM(staging.detach(x), staging.detach(weights), ends)
    return with_gradient([y], [x, weights, ends], backward)[0] if y.dtype.is_floating_point else y


def _outer(x: torch.Tensor, y: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    def backward(saved: Sequence[torch.Tensor], given: Sequence[torch.Tensor]) -> _Gradients:
        left, right, bounds = saved[:3]
        return _by_group(right, given[0].mT, bounds), _by_group(left, given[0], bounds), None

    sums = GROUPED_OUTER(staging.detach(x), staging.detach(y), ends)
    return with_gradient([sums], [x, y, ends], backward)[0]


def ends_of(
    operator: str, groups: Tensor | Sequence[int], are_counts: bool, like: torch.Tensor
) -> torch.Tensor:
    given = checks.indices(operator, to_payload(groups)).to(like.device)
    checks.rank(operator, given, 1)
    return given.cumsum(0) if are_counts else given


def grouped_outer(operator: str, x: Tensor, y: Tensor, groups: Groups, are_counts: bool) -> Tensor:
    """`x[rows].T @ y[rows]` for each group of rows."""
    left, right = unwrap(operator, x, "x"), unwrap(operator, y, "weight")
    if groups is None or left.ndim != 2 or right.ndim != 2 or left.shape[0] != right.shape[0]:
        raise ValueError(
            f"For '{operator}', expected 'group_list' and two matrices with as many rows, "
            f"but got {tuple(left.shape)} and {tuple(right.shape)}."
        )
    checks.same_dtype(operator, left, right)
    return wrap(_outer(left, right, ends_of(operator, groups, are_counts, left)))


class Layer(NamedTuple):
    """A matrix with what goes with it. In a grouped product each has a leading axis of the groups."""

    weight: torch.Tensor
    bias: torch.Tensor | None = None
    #: Of the sums, if the rows are int8 as well.
    scale: torch.Tensor | None = None
    antiquant_scale: torch.Tensor | None = None
    antiquant_offset: torch.Tensor | None = None
    token_scale: torch.Tensor | None = None

    def apply(self, operator: str, x: torch.Tensor, ends: torch.Tensor | None) -> torch.Tensor:
        """In float32 if there is a `scale`. Rows after the last group give zeros."""
        weight, bias, scale = self.weight, self.bias, self.scale
        checks.rank(operator, weight, 2 if ends is None else 3)
        if x.shape[-1] != weight.shape[-2] or (ends is not None and ends.shape[0] != weight.shape[0]):
            groups = "" if ends is None else f" in {len(ends)} groups"
            raise checks.OperandError(
                f"For '{operator}', rows {tuple(x.shape)}{groups} do not suit weights {tuple(weight.shape)}."
            )
        if x.dtype is torch.int8:
            x, weight = x.int(), quantised.as_int32(operator, weight)
        elif scale is not None or self.token_scale is not None:
            raise TypeError(f"For '{operator}', the scales of the sums need an int8 input.")
        if self.antiquant_scale is not None:
            weight = quantised.restored(operator, weight, self.antiquant_scale, self.antiquant_offset)
            weight = weight.to(checks.floating(operator, x).dtype)
        checks.same_dtype(operator, x, weight)
        if ends is None:
            y = _mm(x, weight)
        else:
            checks.rank(operator, x, 2)
            y = _by_group(x, weight, ends)
            bias = None if bias is None else for_each_row(operator, bias, ends, y)
            scale = None if scale is None else for_each_row(operator, quantised.factor(scale), ends, y)
        if scale is not None:
            return quantised.rescaled(operator, y, bias, scale, self.token_scale)
        return y if bias is None else checks.run(operator, torch.add, y, bias).to(y.dtype)


def for_each_row(operator: str, given: torch.Tensor, ends: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Each group's entry of `given`, for each of that group's rows of `y`."""
    table = checks.run(operator, torch.reshape, given, (ends.shape[0], -1))
    owners = (torch.arange(y.shape[0], device=y.device)[:, None] >= ends).sum(1)
    return lookups.rows(operator, torch.cat([table, torch.zeros_like(table[:1])]), owners)


def _given(tensors: Tensors) -> Tensors:
    """Programs pass a list of one empty Tensor for None."""
    is_placeholder = tensors is not None and len(tensors) == 1 and not unwrap(_NAME, tensors[0]).numel()
    return None if is_placeholder else tensors


def grouped_matmul_v4(
    x: Sequence[Tensor],
    weight: Sequence[Tensor],
    bias: Tensors = None,
    scale: Tensors = None,
    offset: Tensors = None,
    antiquant_scale: Tensors = None,
    antiquant_offset: Tensors = None,
    pre_token_scale: Tensors = None,
    group_list: Groups = None,
    activation_input: Tensors = None,
    activation_quant_scale: Tensors = None,
    activation_quant_offset: Tensors = None,
    split_item: int = 0,
    group_type: int = -1,
    group_list_type: int = 0,
    act_type: int = 0,
    output_dtype: dtypes.Type | None = None,
) -> tuple[Tensor, ...]:
    """`x[i] @ weight[i] + bias[i]` for each i; or, with `split_item` 3, for each group of `x[0]`'s rows.

    `group_list` holds the groups' ends, or their sizes if `group_list_type` is 1.
    """
    if act_type or any(
        map(_given, (offset, activation_input, activation_quant_scale, activation_quant_offset))
    ):
        raise NotImplementedError(f"For '{_NAME}', 'offset' and the activation's arguments are reserved.")
    checks.one_of(_NAME, "(split_item, group_type)", (split_item, group_type), [(0, -1), (3, 0)])
    are_counts = checks.one_of(_NAME, "group_list_type", group_list_type, (0, 1)) == 1
    if (group_list is None) != (split_item == 0):
        raise TypeError(f"For '{_NAME}', 'group_list' and 'split_item' 3 go together.")
    lists: Sequence[Tensors] = x, weight, bias, scale, antiquant_scale, antiquant_offset, pre_token_scale
    if not all(isinstance(given, list | tuple | None) for given in lists):
        raise TypeError(f"For '{_NAME}', the factors, biases and scales must be lists of Tensors.")
    lists = x, weight, *map(_given, lists[2:])
    count = 1 if split_item else len(x)
    if len(x) != count or len(weight) != count or any(given and len(given) != count for given in lists):
        raise ValueError(f"For '{_NAME}', each list must hold {count} Tensors.")
    results = []
    for at in range(count):
        rows = products.matrices(_NAME, x[at], "x")
        extras = [unwrap(_NAME, given[at], "the biases and scales") if given else None for given in lists[2:]]
        layer = Layer(unwrap(_NAME, weight[at], "weight"), *extras)
        ends = None if group_list is None else ends_of(_NAME, group_list, are_counts, rows)
        y = layer.apply(_NAME, rows, ends)
        if layer.scale is not None:
            y = y.to(dtypes.torch_dtype(output_dtype, quantised.dtype_after(layer.scale)))
        results.append(wrap(y))
    return tuple(results)


def grouped_matmul_v2(
    x: Sequence[Tensor],
    weight: Sequence[Tensor],
    bias: Tensors = None,
    scale: Tensors = None,
    offset: Tensors = None,
    antiquant_scale: Tensors = None,
    antiquant_offset: Tensors = None,
    group_list: Groups = None,
    split_item: int = 0,
    group_type: int = -1,
) -> tuple[Tensor, ...]:
    """`grouped_matmul_v4` with the groups' ends."""
    return grouped_matmul_v4(
        x, weight, bias, scale, offset, antiquant_scale, antiquant_offset,
        group_list=group_list, split_item=split_item, group_type=group_type,
    )  # fmt: skip
