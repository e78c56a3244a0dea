"""`MsDispatchMode`: a program's own code in the place of each kernel that eager mode runs."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ContextDecorator, ExitStack
from typing import Self

import torch

from zoospore._core import nested, staging
from zoospore._core.holder import Holder, wrap
from zoospore._core.torch_private import DispatchMode, OpOverload

#: MindSpore's names, where they are not ATen's in camel case.
_NAMES = {
    "_to_copy": "Cast",
    "bmm": "BatchMatMul",
    "cat": "Concat",
    "mm": "MatMul",
    "permute": "Transpose",
    "eq": "Equal",
    "ge": "GreaterEqual",
    "gt": "Greater",
    "le": "LessEqual",
    "lt": "Less",
    "ne": "NotEqual",
    "gelu": "GeLU",
    "relu": "ReLU",
    "silu": "SiLU",
    "where": "Select",
}


class _State(threading.local):
    def __init__(self) -> None:
        #: The open modes, the innermost last. None hides them from a handler's own operators.
        self.modes: list[MsDispatchMode | None] = []
        self.exits: list[ExitStack] = []


_state = _State()


def _tensors(value: object) -> object:
    return nested.map_leaves(lambda leaf: wrap(leaf) if isinstance(leaf, torch.Tensor) else leaf, value)


def _payloads(value: object) -> object:
    return nested.map_leaves(lambda leaf: leaf._data if isinstance(leaf, Holder) else leaf, value)


class OpFunc:
    """One call of a kernel. It keeps the keywords of that call, so the positional arguments are enough."""

    def __init__(self, kernel: OpOverload, keywords: Mapping[str, object]) -> None:
        self._kernel: Callable[..., object] = kernel
        self._keywords, stem = keywords, kernel.__name__.partition(".")[0]
        plain = stem.removesuffix("_")
        self.name = "Inplace" * (stem != plain) + _NAMES.get(plain, plain.title().replace("_", ""))

    def __call__(self, *args: object, **kwargs: object) -> object:
        keywords = {name: _payloads(value) for name, value in {**self._keywords, **kwargs}.items()}
        return _tensors(self._kernel(*map(_payloads, args), **keywords))


class _Interceptor(DispatchMode):
    def __torch_dispatch__(
        self,
        func: OpOverload,
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        kwargs, mode = kwargs or {}, _state.modes[-1] if _state.modes else None
        is_bookkeeping = func.__name__.startswith(("detach.", "lift_fresh."))
        if mode is None or is_bookkeeping or staging.state.tracer is not None:
            return func(*args, **kwargs)
        _state.modes.append(None)
        try:
            keywords = {name: _tensors(value) for name, value in kwargs.items()}
            return _payloads(mode.__ms_dispatch__(OpFunc(func, kwargs), tuple(map(_tensors, args)), keywords))
        finally:
            _state.modes.pop()


class MsDispatchMode(ContextDecorator):
    """A context or decorator in which `__ms_dispatch__` gets each kernel's call. The innermost counts."""

    def __enter__(self) -> Self:
        staging.eager_only("operators are intercepted")
        _state.exits.append(ExitStack())
        _state.exits[-1].enter_context(_Interceptor())
        _state.modes.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _state.modes.pop()
        _state.exits.pop().close()

    def __ms_dispatch__(
        self, func: OpFunc, args: Sequence[object], kwargs: Mapping[str, object] | None = None
    ) -> object:
        """The operator's result. `func.name` names the operator, and `func(*args)` runs it."""
        return func(*args)
