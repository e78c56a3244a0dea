"""The level "auto": each kernel that a function calls gets its operands in the precision that suits it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from zoospore._cell.precision import precision_is_set
from zoospore._core import checks, nested, staging
from zoospore._core.dtypes import Type

#: By the names of torch's kernels.
_PRODUCTS = """
    addbmm addmm addmv baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d
    convolution einsum linear matmul __matmul__ mm mv prelu
"""
_DELICATE = """
    acos asin batch_norm binary_cross_entropy_with_logits cdist cosh cross_entropy cumprod cumsum erfinv exp
    expm1 group_norm kl_div l1_loss layer_norm linalg_vector_norm log log10 log1p log2 log_softmax mse_loss
    multi_margin_loss multilabel_margin_loss nll_loss norm pdist pow __pow__ prod reciprocal renorm rsqrt
    sinh smooth_l1_loss soft_margin_loss softmax softplus sum tan triplet_margin_loss
"""
_LOW, _FULL = frozenset(_PRODUCTS.split()), frozenset(_DELICATE.split())
_WIDEST = frozenset(["addcdiv", "addcmul", "cross", "dot", "grid_sample", "linalg_cross"])
_CASTABLE = (torch.float16, torch.bfloat16, torch.float32)


def _is_castable(leaf: Any) -> bool:
    return isinstance(leaf, torch.Tensor) and leaf.dtype in _CASTABLE


class _Casting(TorchFunctionMode):
    def __init__(self, low: torch.dtype) -> None:
        super().__init__()
        self._low = low

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if (name in _LOW or name in _FULL or name in _WIDEST) and not precision_is_set():
            leaves, structure = nested.flatten((args, kwargs))
            if name not in _WIDEST or len({leaf.dtype for leaf in leaves if _is_castable(leaf)}) > 1:
                dtype = self._low if name in _LOW else torch.float32
                args, kwargs = nested.unflatten(
                    structure, (x.to(dtype) if _is_castable(x) else x for x in leaves)
                )
        return func(*args, **kwargs)


@contextmanager
def _uncompiled() -> Iterator[None]:
    """A graph that was made elsewhere has no casts, and one that is made here must not be used elsewhere."""
    state = staging.state
    before = state.falling_back
    if state.tracer is None:
        state.falling_back = "eager"
    try:
        yield
    finally:
        state.falling_back = before


class Autocast:
    """Calls `function` with products in `dtype`, and sums, powers, logarithms and losses in float32."""

    def __init__(self, function: Callable[..., Any], dtype: Type) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._dtype = function, dtype

    @staging.opaque
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with _uncompiled(), checks.mixing_floats(), _Casting(self._dtype._torch):
            return staging.callee(self._function)(*args, **kwargs)
