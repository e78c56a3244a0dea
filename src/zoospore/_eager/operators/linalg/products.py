"""Matrix products."""

from __future__ import annotations

import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import autocast, checks, devices, promotion, staging
from zoospore._core.holder import Holder, unwrap, unwrap_optional, wrap
from zoospore._core.torch_private import cpu_multiplies_in
from zoospore._eager.operators.linalg import halves
from zoospore._eager.operators.math.elementwise import Operand

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_Kernel = Callable[..., torch.Tensor]
#: A kernel's form in `halves`. It may give None for factors that it does not take.
_InBlocks = Callable[..., torch.Tensor | None]
_NATIVE = {torch.float32, torch.float64, torch.complex64, torch.complex128}


def _halves_on_cpu(
    operator: str, kernel: _Kernel, factors: Sequence[torch.Tensor], in_blocks: _InBlocks | None
) -> torch.Tensor | None:
    first = factors[0]
    if not first.is_cpu:
        return None
    if in_blocks is not None and first.dtype in promotion.HALVES:
        if cpu_multiplies_in(first.dtype):
            return None
        if (result := checks.run(operator, in_blocks, *factors)) is not None:
            return result
    return checks.run(operator, kernel, *map(promotion.widened, factors)).to(first.dtype)


@staging.with_eager_form(_halves_on_cpu)
def _of_narrow_floats(
    operator: str, kernel: _Kernel, factors: Sequence[torch.Tensor], in_blocks: _InBlocks | None
) -> torch.Tensor:
    return checks.run(operator, kernel, *factors)


def product(
    operator: str, kernel: _Kernel, *factors: torch.Tensor, in_blocks: _InBlocks | None = None
) -> torch.Tensor:
    """Runs a sum of products on factors of one dtype, whether or not the device can multiply in it."""
    checks.same_dtype(operator, *factors)
    first = factors[0]
    dtype = first.dtype
    if dtype in _NATIVE:
        return checks.run(operator, kernel, *factors)
    if dtype.is_floating_point:
        return _of_narrow_floats(operator, kernel, factors, in_blocks)
    # CUDA has no integer products, and floats would not be exact.
    exact = dtype if dtype.is_signed else torch.int64
    result = checks.run(operator, kernel, *[factor.to("cpu", exact) for factor in factors])
    return result.to(first.device, dtype)


def _matmul(operator: str, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    x, y = autocast.lowered((x, y))
    try:
        if x.dtype is y.dtype and x.dtype in _NATIVE:
            return torch.matmul(x, y)
        return product(operator, torch.matmul, x, y, in_blocks=halves.matmul)
    except RuntimeError:
        _check_sizes(operator, x, y)
        raise


def _check_sizes(operator: str, x: torch.Tensor, y: torch.Tensor) -> None:
    if not x.ndim or not y.ndim or x.shape[-1] != y.shape[-min(y.ndim, 2)]:
        raise checks.OperandError(
            f"For '{operator}', the inner sizes of {tuple(x.shape)} and {tuple(y.shape)} differ."
        ) from None
    checks.broadcast(operator, x.shape[:-2], y.shape[:-2])


def of_rank(operator: str, value: Tensor, argument: str, rank: int) -> torch.Tensor:
    """The payload of an argument that has to have `rank` dimensions."""
    payload = unwrap(operator, value, argument)
    checks.rank(operator, payload, rank)
    return payload


def matrices(operator: str, value: Tensor, argument: str = "input") -> torch.Tensor:
    """The payload of an argument that has to be a matrix or a batch of them."""
    payload = unwrap(operator, value, argument)
    if payload.ndim < 2:
        raise checks.OperandError(
            f"For '{operator}', '{argument}' must have at least 2 dimensions, "
            f"but got shape {tuple(payload.shape)}."
        )
    return payload


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product `input @ other`.

    Axes before the last two are batches, which broadcast. A vector counts as a row on the left and as a
    column on the right, and that added axis is dropped from the result.

    Args:
        input: a Tensor of shape `(..., n, k)` or `(k,)`.
        other: a Tensor of shape `(..., k, m)` or `(k,)`. It must have the dtype of `input`.

    Returns:
        A Tensor of shape `(..., n, m)` in that dtype.

    Examples:
        >>> print(ops.matmul(Tensor([[1.0, 2.0], [3.0, 4.0]]), Tensor([10.0, 1.0])))
        [12. 34.]
        >>> ops.matmul(ops.ones((5, 2, 3)), ops.ones((3, 4))).shape
        (5, 2, 4)
    """
    return wrap(_matmul("matmul", unwrap("matmul", input), unwrap("matmul", other, "other")))


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    return transposed_mm("mm", input, mat2)


def _of_bytes(operator: str, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Ascend alone gives int32 for int8 factors, and a program that was written for it counts on that."""
    if y.dtype is torch.int8 and devices.asked_target() == "Ascend":
        x, y = x.int(), y.int()
    return _matmul(operator, x, y)


def transposed_mm(operator: str, a: Tensor, b: Tensor, flip_a: bool = False, flip_b: bool = False) -> Tensor:
    """The product of two matrices, either of which may be transposed first."""
    x, y = of_rank(operator, a, "input", 2), of_rank(operator, b, "mat2", 2)
    multiply = _of_bytes if x.dtype is torch.int8 else _matmul
    return wrap(multiply(operator, x.t() if flip_a else x, y.t() if flip_b else y))


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two batches of matrices: `result[i] = input[i] @ mat2[i]`.

    Args:
        input: a Tensor of shape `(..., n, k)`.
        mat2: a Tensor of shape `(..., k, m)`, in the dtype of `input`. The batch axes broadcast.

    Returns:
        A Tensor of shape `(..., n, m)`.

    Examples:
        >>> mint.bmm(mint.ones((5, 2, 3)), mint.ones((5, 3, 4))).shape
        (5, 2, 4)
    """
    return transposed_bmm("bmm", input, mat2)


def transposed_bmm(operator: str, a: Tensor, b: Tensor, flip_a: bool = False, flip_b: bool = False) -> Tensor:
    """The products of two batches of matrices, either of which may be transposed first."""
    x, y = matrices(operator, a), matrices(operator, b, "mat2")
    multiply = _of_bytes if x.dtype is torch.int8 else _matmul
    return wrap(multiply(operator, x.mT if flip_a else x, y.mT if flip_b else y))


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    return wrap(_matmul("mv", of_rank("mv", input, "input", 2), of_rank("mv", vec, "vec", 1)))


def _add_product(
    operator: str,
    addend: torch.Tensor,
    result: torch.Tensor,
    dtype: torch.dtype,
    beta: Operand,
    alpha: Operand,
) -> Tensor:
    """`beta * addend + alpha * result`, where `result` may be the product in a wider dtype than `dtype`."""
    shape = checks.broadcast(operator, addend.shape, result.shape)
    dtype = promotion.common_dtype(operator, addend.dtype, dtype)

    def scaled(term: torch.Tensor, factor: Operand) -> Tensor:
        if type(factor) is int and factor == 1:
            return wrap(term)
        return wrap(torch.mul(*promotion.operands(operator, wrap(term), factor)))

    total = scaled(result.expand(shape), alpha)._data
    # A zero factor drops the addend together with its NaNs.
    if isinstance(beta, Holder) or beta != 0:
        total = torch.add(*promotion.operands(operator, wrap(total), scaled(_summable(addend), beta)))
    return wrap((total.to(dtype) if dtype.is_floating_point else total).contiguous())


def _summable(payload: torch.Tensor) -> torch.Tensor:
    return promotion.widened(payload) if payload.dtype.is_floating_point else payload


def _wide_matmul(operator: str, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    checks.same_dtype(operator, x, y)
    _check_sizes(operator, x, y)
    return product(operator, torch.matmul, _summable(x), _summable(y))


def _add_matmul(
    operator: str, fused: _Kernel, terms: Sequence[torch.Tensor], beta: Any, alpha: Any
) -> Tensor:
    addend, x, y = terms
    _check_sizes(operator, x, y)
    are_numbers = beta.__class__ in (int, float) and alpha.__class__ in (int, float)
    if are_numbers and addend.dtype is x.dtype and x.dtype.is_floating_point:
        kernel, in_blocks = (partial(form, beta=beta, alpha=alpha) for form in (fused, halves.addmm))
        return wrap(product(operator, kernel, *terms, in_blocks=in_blocks))
    return _add_product(operator, addend, _wide_matmul(operator, x, y), x.dtype, beta, alpha)


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
    """`beta * input + alpha * mat1 @ mat2`."""
    x, y = of_rank("addmm", mat1, "mat1", 2), of_rank("addmm", mat2, "mat2", 2)
    return _add_matmul("addmm", torch.addmm, autocast.lowered((unwrap("addmm", input), x, y)), beta, alpha)


def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
    """`beta * input + alpha * mat @ vec`."""
    x, y = of_rank("addmv", mat, "mat", 2), of_rank("addmv", vec, "vec", 1)
    return _add_matmul("addmv", torch.addmv, autocast.lowered((unwrap("addmv", input), x, y)), beta, alpha)


def addr(x: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
    """`beta * x + alpha * outer(vec1, vec2)`."""
    column, row = of_rank("addr", vec1, "vec1", 1)[:, None], of_rank("addr", vec2, "vec2", 1)[None]
    return _add_matmul("addr", torch.addmm, autocast.widest((unwrap("addr", x), column, row)), beta, alpha)


def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Operand = 1, alpha: Operand = 1
) -> Tensor:
    """`beta * input + alpha * batch1 @ batch2`, for two batches of matrices."""
    x, y = matrices("baddbmm", batch1, "batch1"), matrices("baddbmm", batch2, "batch2")
    addend, x, y = autocast.lowered((unwrap("baddbmm", input), x, y))
    if x.ndim == y.ndim == 3 >= addend.ndim and x.shape[0] == y.shape[0]:
        return _add_matmul("baddbmm", torch.baddbmm, (addend, x, y), beta, alpha)
    return _add_product("baddbmm", addend, _wide_matmul("baddbmm", x, y), x.dtype, beta, alpha)


def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
    """`beta * input + alpha * sum(batch1 @ batch2)`, where the sum is over the first axis."""
    x, y = matrices("addbmm", batch1, "batch1"), matrices("addbmm", batch2, "batch2")
    addend, x, y = autocast.lowered((unwrap("addbmm", input), x, y))
    products = _wide_matmul("addbmm", x, y)
    return _add_product("addbmm", addend, products.sum(0, dtype=products.dtype), x.dtype, beta, alpha)


def dense(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    x, w = unwrap("dense", input), unwrap("dense", weight, "weight")
    if not x.ndim or w.ndim not in (1, 2) or x.size(-1) != w.size(-1):
        raise ValueError(
            f"For 'dense', input shape {tuple(x.shape)} does not suit weight shape {tuple(w.shape)}."
        )
    if bias is None:
        return wrap(product("dense", functional.linear, *autocast.lowered((x, w)), in_blocks=halves.linear))
    x, w, b = autocast.lowered((x, w, unwrap("dense", bias, "bias")))
    if b.ndim == 1 and w.ndim == 2:
        return wrap(product("dense", functional.linear, x, w, b, in_blocks=halves.linear))
    return wrap(product("dense", lambda x, w, b: functional.linear(x, w) + b, x, w, b))


def bidense(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output channel `k`."""
    x, y = unwrap("bidense", input1, "input1"), unwrap("bidense", input2, "input2")
    w, b = of_rank("bidense", weight, "weight", 3), unwrap_optional("bidense", bias, "bias")
    if x.shape[:-1] != y.shape[:-1] or (*x.shape[-1:], *y.shape[-1:]) != w.shape[1:]:
        raise ValueError(
            f"For 'bidense', input shapes {tuple(x.shape)} and {tuple(y.shape)} do not suit "
            f"weight shape {tuple(w.shape)}."
        )

    def bilinear(x: torch.Tensor, y: torch.Tensor, w: torch.Tensor, *b: torch.Tensor) -> torch.Tensor:
        return sum(b, torch.einsum("...i,kij,...j->...k", x, w, y))

    return wrap(product("bidense", bilinear, *autocast.lowered((x, y, w) if b is None else (x, y, w, b))))


def einsum(equation: str | Tensor, *operands: Any) -> Tensor:
    """Sums of products in Einstein's notation.

    Each operand has a letter for each axis. Axes with the same letter are paired, and letters that the result
    lacks are summed over. `...` stands for further axes, which broadcast. Without `->`, the result has the
    letters that occur once, in alphabetical order.

    The letters may also be lists of ints, as in `einsum(x, [0, 1], y, [1, 2], [0, 2])`.

    Args:
        equation: the letters of the operands and of the result, such as `"ij,jk->ik"`.
        *operands: Tensors of one dtype, or one list of them.

    Returns:
        A Tensor with an axis for each letter of the result.

    Examples:
        >>> x = Tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> print(mint.einsum("ij,j->i", x, Tensor([10.0, 1.0])), mint.einsum("ii", x))
        [12. 34.] 5.0
    """
    if isinstance(equation, Holder):
        equation, operands = _spelled(equation, *operands)
    if not isinstance(equation, str):
        raise TypeError(f"For 'einsum', 'equation' must be a string, but got {type(equation).__name__}.")
    if len(operands) == 1 and isinstance(operands[0], tuple | list):
        operands = tuple(operands[0])
    if not operands:
        raise ValueError("For 'einsum', at least one operand is needed.")
    payloads = autocast.lowered([unwrap("einsum", operand, "operands") for operand in operands])
    in_blocks = partial(halves.einsum, equation) if len(payloads) == 2 else None
    return wrap(product("einsum", partial(torch.einsum, equation), *payloads, in_blocks=in_blocks))


def _spelled(*arguments: Any) -> tuple[str, tuple[Any, ...]]:
    """The equation and the operands that a call with lists of labels stands for."""
    letters: dict[Any, str] = dict(enumerate(string.ascii_uppercase + string.ascii_lowercase))
    letters[...] = "..."

    def term(labels: Any) -> str:
        if not isinstance(labels, tuple | list) or any(label not in letters for label in labels):
            raise ValueError(
                f"For 'einsum', labels must be a list of ... and ints in [0, 52), not {labels!r}."
            )
        return "".join(letters[label] for label in labels)

    result = "->" + term(arguments[-1]) if len(arguments) % 2 else ""
    return ",".join(map(term, arguments[1::2])) + result, arguments[:-1:2]
