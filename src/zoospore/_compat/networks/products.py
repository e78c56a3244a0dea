"""Private Primitives and functions for quantised and grouped products."""

from collections.abc import Sequence

from zoospore import mint
from zoospore._compat.ascend import FFNExt
from zoospore._compat.internal.forms import primitive
from zoospore._core import checks, dtypes
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg import grouped, quantised
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "FFN", "AntiQuant", "Dequant", "Gmm", "GmmBackward", "GmmBackwardFusion", "GmmV2", "GmmV2Backward",
    "GmmV2BackwardFusion", "InplaceGroupedMatmulAdd", "Quant", "TransposeBatchMatmulTranspose", "gmm",
    "gmm_backward", "gmm_backward_fusion", "grouped_matmul_add_", "matmul_add_", "quant_matmul",
]
# fmt: on

_ROUNDINGS = {"Round": mint.round, "Floor": mint.floor, "Ceil": mint.ceil, "Trunc": mint.trunc}
_Groups = Tensor | Sequence[int] | None
_Gradients = tuple[tuple[Tensor, ...], tuple[Tensor, ...], tuple[Tensor, ...]]


class Quant(Primitive):
    """`x * scale + offset` as int8. With `sqrt_mode`, here and below, the scale applies twice."""

    def __init__(
        self, scale: float, offset: float, sqrt_mode: bool = False, round_mode: str = "Round"
    ) -> None:
        super().__init__()
        self.scale, self.offset, self.sqrt_mode = scale, offset, sqrt_mode
        self.round_mode = checks.one_of(self.name, "round_mode", round_mode, _ROUNDINGS)

    def __call__(self, x: Tensor) -> Tensor:
        checks.floating(self.name, unwrap(self.name, x, "x"))
        levels = _ROUNDINGS[self.round_mode](x.float() * self.scale ** (1 + self.sqrt_mode) + self.offset)
        return mint.clamp(levels, -128, 127).astype(dtypes.int8)


class AntiQuant(Primitive):
    """`(x + offset) * scale` of int8."""

    def __init__(self, sqrt_mode: bool = False, dtype: dtypes.Type = dtypes.float16) -> None:
        super().__init__()
        self.sqrt_mode, self.dtype = sqrt_mode, dtype

    def __call__(self, x: Tensor, scale: Tensor, offset: Tensor | None = None) -> Tensor:
        y = wrap(quantised.as_int32(self.name, unwrap(self.name, x, "x"))).float()
        y = y if offset is None else y + offset
        return (y * scale.float() ** (1 + self.sqrt_mode)).astype(self.dtype)


class Dequant(Primitive):
    """`x * deq_scale` of int32 sums."""

    def __init__(
        self, sqrt_mode: bool = False, relu_flag: bool = False, dtype: dtypes.Type = dtypes.float16
    ) -> None:
        super().__init__()
        self.sqrt_mode, self.relu_flag, self.dtype = sqrt_mode, relu_flag, dtype

    def __call__(self, x: Tensor, deq_scale: Tensor) -> Tensor:
        checks.indices(self.name, unwrap(self.name, x, "x"))
        scale = wrap(quantised.factor(unwrap(self.name, deq_scale, "deq_scale")))
        y = x.float() * scale ** (1 + self.sqrt_mode)
        return (mint.nn.functional.relu(y) if self.relu_flag else y).astype(self.dtype)


class FFN(FFNExt):
    pass


class TransposeBatchMatmulTranspose(Primitive):
    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        perm_in: Sequence[int],
        perm_out: Sequence[int],
        transpose_a: bool = False,
        transpose_b: bool = False,
    ) -> Tensor:
        x = mint.permute(input, perm_in)
        return mint.permute(
            mint.matmul(x.mT if transpose_a else x, weight.mT if transpose_b else weight), perm_out
        )


def quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: dtypes.Type | None = None,
) -> Tensor:
    """`x1 @ x2 * scale * pertoken_scale + offset + bias` of narrow floats, which are summed in float32."""
    name = "quant_matmul"
    factors = [wrap(checks.floating(name, unwrap(name, x, "x1 and x2"))).float() for x in (x1, x2)]
    y = mint.matmul(*factors) * scale
    y = y if pertoken_scale is None else y * pertoken_scale[..., None]
    for term in (offset, bias):
        y = y if term is None else y + term
    return y.astype(output_dtype or dtypes.float32)


def gmm(
    x: Sequence[Tensor],
    weight: Sequence[Tensor],
    bias: Sequence[Tensor] | None = None,
    group_list: _Groups = None,
    group_type: int = 0,
    group_list_type: int = 0,
) -> tuple[Tensor, ...]:
    """A product for each group of the rows of `x[0]` or, with `group_type` 2, of its columns."""
    if checks.one_of("gmm", "group_type", group_type, (0, 2)) == 0:
        return grouped.grouped_matmul_v4(
            x,
            weight,
            bias,
            group_list=group_list,
            split_item=3,
            group_type=0,
            group_list_type=group_list_type,
        )
    if bias:
        raise ValueError("For 'gmm', groups of columns take no 'bias'.")
    [left], [right] = x, weight
    return (grouped.grouped_outer("gmm", left.mT, right, group_list, group_list_type == 1),)


def gmm_backward_fusion(
    grad: Sequence[Tensor], weight: Sequence[Tensor], group_list: _Groups = None, group_list_type: int = 0
) -> _Gradients:
    """The gradients of `gmm` for `x` alone."""
    return gmm(grad, [each.mT for each in weight], None, group_list, 0, group_list_type), (), ()


def gmm_backward(
    grad: Sequence[Tensor],
    x: Sequence[Tensor],
    weight: Sequence[Tensor],
    group_list: _Groups = None,
    group_list_type: int = 0,
) -> _Gradients:
    """The gradients of `gmm` for `x` and `weight`."""
    of_weight = gmm([each.mT for each in x], grad, None, group_list, 2, group_list_type)
    return gmm_backward_fusion(grad, weight, group_list, group_list_type)[0], of_weight, ()


def matmul_add_(x: Tensor, weight: Tensor, C: Tensor) -> Tensor:
    """Adds `x.mT @ weight`, summed in the dtype of `C`, to `C`."""
    return writes.copy_(C, C + mint.matmul(x.mT.astype(C.dtype), weight.astype(C.dtype)))


def grouped_matmul_add_(x: Tensor, weight: Tensor, group_list: Tensor, out: Tensor) -> Tensor:
    """Adds `x[rows].T @ weight[rows]` of each group of rows to its part of `out`."""
    sums = grouped.grouped_outer(
        "grouped_matmul_add_", x.astype(out.dtype), weight.astype(out.dtype), group_list, False
    )
    return writes.copy_(out, out + sums.reshape(out.shape))


# The second versions take `group_list` as a Tensor, as the first do here too.
Gmm, GmmV2 = primitive(gmm, "Gmm"), primitive(gmm, "GmmV2")
GmmBackward, GmmV2Backward = primitive(gmm_backward, "GmmBackward"), primitive(gmm_backward, "GmmV2Backward")
GmmBackwardFusion = primitive(gmm_backward_fusion, "GmmBackwardFusion")
GmmV2BackwardFusion = primitive(gmm_backward_fusion, "GmmV2BackwardFusion")
InplaceGroupedMatmulAdd = primitive(grouped_matmul_add_, "InplaceGroupedMatmulAdd")
