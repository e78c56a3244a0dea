"""Gradients with respect to integer tensors, which MindSpore gives and torch's tape cannot.

Each such tensor has a float64 shadow on the tape. Integer arithmetic is repeated on the shadows, and a
cast to float continues from the shadow. The function's own results stay exact.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from zoospore._core import nested
from zoospore._core.dtypes import is_integral

Shadows = dict[int, tuple[torch.Tensor, torch.Tensor]]

_DIFFERENTIABLE = frozenset(
    [
        "__getitem__",
        "abs",
        "add",
        "amax",
        "amin",
        "cat",
        "clone",
        "contiguous",
        "div",
        "expand",
        "flatten",
        "matmul",
        "maximum",
        "minimum",
        "mul",
        "neg",
        "permute",
        "pow",
        "relu",
        "reshape",
        "rsub",
        "squeeze",
        "stack",
        "sub",
        "sum",
        "to",
        "transpose",
        "unsqueeze",
        "where",
    ]
)


class IntegerGradients(TorchFunctionMode):
    def __init__(self, shadows: Shadows) -> None:
        super().__init__()
        self._shadows = shadows

    def __exit__(self, *error: Any) -> None:
        self._shadows.clear()
        TorchFunctionMode.__exit__(self, *error)

    def _stand_in(self, value: Any, dtype: torch.dtype) -> Any:
        if isinstance(value, torch.dtype):
            return torch.float64
        if id(value) in self._shadows:
            return self._shadows[id(value)][1]
        return value.double() if isinstance(value, torch.Tensor) and value.dtype is dtype else value

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if func.__name__ not in _DIFFERENTIABLE or kwargs.get("rounding_mode") or id(result) in self._shadows:
            return result
        shadowed = [leaf for leaf in nested.flatten(tuple(args))[0] if id(leaf) in self._shadows]
        if not shadowed or result.dtype is torch.bool:
            return result
        stand_ins = nested.map_leaves(lambda leaf: self._stand_in(leaf, shadowed[0].dtype), tuple(args))
        shadow: torch.Tensor = func(
            *stand_ins, **(kwargs | {"dtype": torch.float64} if "dtype" in kwargs else kwargs)
        )
        if not is_integral(result.dtype):
            return shadow.to(result.dtype)
        self._shadows[id(result)] = result, shadow
        return result
