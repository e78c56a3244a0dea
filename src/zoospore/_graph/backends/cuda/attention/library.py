"""cuDNN's and flash attention's operators, with the log-sum-exp that spares the gradient a forward pass.

Operands are (batch, head, position, feature), with no mask but a causal one. Heads may be grouped.
"""

from collections.abc import Callable, Sequence
from typing import TypedDict, Unpack

import torch

from zoospore._core.composites.attention import ATTENTION, ATTENTION_BACKWARD, UNLIMITED, Keywords, Settings
from zoospore._core.notices import warn_once
from zoospore._core.torch_private import chosen_attention
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.operators.attention import heads_like
from zoospore._graph.rules.shapes import row_major

aten = ops.aten
CUDNN, FLASH = "CUDNN_ATTENTION", "FLASH_ATTENTION"
_ALIGNMENT = 16
Tensors = Sequence[torch.Tensor]


class Options(TypedDict):
    scale: float
    is_causal: bool
    #: Whether the sizes are the same in every call. cuDNN makes a plan for each set, which takes long.
    is_fixed: bool


def kernel_for(tensors: Tensors, options: Options) -> str | None:
    """The first three are the queries, the keys and the values."""
    q, k, v, *_ = tensors
    if not q.is_cuda or any(x.data_ptr() % _ALIGNMENT for x in tensors):
        return None
    if (chosen := chosen_attention(q, k, v, options["is_causal"])) == CUDNN and not options["is_fixed"]:
        return FLASH if torch.backends.cuda.is_flash_attention_available() else None
    return chosen


def _tried(kernels: dict[str, Callable[[], Tensors]], chosen: str | None) -> Tensors | None:
    try:
        return kernels[chosen]() if chosen in kernels else None
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        warn_once(f"The library's attention refused its operands, so a slower way is taken: {error}")
        return None


def _keywords(options: Options) -> Keywords:
    return Settings(options["scale"], after=0 if options["is_causal"] else UNLIMITED).keywords()


def _forward(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, **options: Unpack[Options]) -> Tensors:
    settings = {"is_causal": options["is_causal"], "scale": options["scale"]}
    kernels: dict[str, Callable[[], Tensors]] = {
        CUDNN: lambda: aten._scaled_dot_product_cudnn_attention.default(q, k, v, None, True, **settings),
        FLASH: lambda: aten._scaled_dot_product_flash_attention.default(q, k, v, **settings),
    }
    if found := _tried(kernels, kernel_for([q, k, v], options)):
        return [found[0], found[1].reshape(q.shape[:3])]
    out, statistics = ATTENTION.operator(q, k, v, None, None, None, **_keywords(options))
    return [out, statistics[..., 0] - statistics[..., 1].log()]


def _backward(
    cotangent: torch.Tensor,
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    out: torch.Tensor,
    log_sums: torch.Tensor,
    **options: Unpack[Options],
) -> Tensors:
    operands, scale = (cotangent, q, k, v, out), options["scale"]
    # No packed sequences, and no dropout, whose seed and offset are then never read.
    settings = None, None, q.shape[2], k.shape[2], 0.0, options["is_causal"]

    def by_cudnn() -> Tensors:
        seed = q.new_empty((), dtype=torch.int64)
        backward: Callable[..., Tensors] = aten._scaled_dot_product_cudnn_attention_backward.default
        return backward(*operands, log_sums.unsqueeze(3), seed, seed, None, *settings, scale=scale)

    def by_flash() -> Tensors:
        seed, offset = (q.new_empty(shape, dtype=torch.uint64) for shape in ([2], []))
        backward: Callable[..., Tensors] = aten._scaled_dot_product_flash_attention_backward.default
        return backward(*operands, log_sums, *settings, seed, offset, scale=scale)

    # The library has stricter rules for operands that need gradients.
    with torch.enable_grad():
        chosen = kernel_for([*(x.detach().requires_grad_() for x in (q, k, v)), cotangent, out], options)
    return _tried({CUDNN: by_cudnn, FLASH: by_flash}, chosen) or ATTENTION_BACKWARD.operator(
        cotangent, out, log_sums, q, k, v, None, None, None, **_keywords(options)
    )


def _forward_types(q: TensorType, *_: TensorType, **__: object) -> list[TensorType]:
    return [heads_like(q, q.shape, q.dtype), row_major(q, q.shape[:3], torch.float32)]


def _backward_types(*operands: TensorType, **_: object) -> list[TensorType]:
    return [heads_like(kind, kind.shape, kind.dtype) for kind in operands[1:4]]


#: `(q, k, v)` gives the result, and the logarithm of each query's softmax's denominator.
FORWARD = ops.Generated("library_attention", _forward, types=_forward_types)
#: `(cotangent, q, k, v, out, log_sums)`. The cotangent must lie as `out` does, and that as `FORWARD` gives
#: it: torch finds cuDNN's plan by the strides of the other operands alone.
BACKWARD = ops.Generated("library_attention_backward", _backward, types=_backward_types)
