"""Decorators with which MindSpore's compiler has to be told about Python. Ours runs Python as it is."""

from collections.abc import Callable
from typing import Any, TypeVar

from zoospore._core import checks
from zoospore._eager.tensor.tensor import Tensor

_T = TypeVar("_T")


def jit_class(cls: type[_T]) -> type[_T]:
    """Any class can be used in a compiled function, so this returns it unchanged."""
    if not isinstance(cls, type):
        raise TypeError(f"'jit_class' decorates a class, but got {type(cls).__name__}.")
    return cls


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Python on known values always runs while tracing, so the function itself is the constant expression.

    Without `get_instance` the result has to be called once first, like the class that MindSpore gives.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        return function if get_instance else lambda: function

    return decorate if fn is None else decorate(fn)


def enable_dynamic(**kwargs: Any) -> Callable[[_T], _T]:
    """Declares which sizes of the named arguments vary. Any compiled function takes any sizes."""
    for name, declared in kwargs.items():
        if not isinstance(declared, Tensor | tuple | list):
            raise TypeError(f"For 'enable_dynamic', {name!r} must be a Tensor or a sequence of them.")
    return lambda function: function


def lazy_inline(fn: _T | None = None, attrs: Any = None, policy: Any = None) -> Any:
    """Saves MindSpore's compiler time and changes no result. Ours needs no such hint."""
    return (lambda function: function) if fn is None else fn


def no_inline(fn: _T | None = None) -> Any:
    """Like `lazy_inline`, for a plain function."""
    return lazy_inline(fn)


def add_flags(fn: Any = None, **flags: bool) -> Any:
    """Keeps hints for MindSpore's compiler on a function."""

    def decorate(function: _T) -> _T:
        vars(function).setdefault("_func_graph_flags", {}).update(flags)
        return function

    return decorate if fn is None else decorate(fn)


class JitConfig:
    """Settings of MindSpore's compilers. They are checked; only `infer_boost` has an effect here."""

    def __init__(
        self,
        jit_level: str = "",
        exc_mode: str = "auto",
        jit_syntax_level: str = "",
        debug_level: str = "RELEASE",
        infer_boost: str = "off",
        **kwargs: Any,
    ) -> None:
        settings = [
            ("jit_level", jit_level, ("", "O0", "O1", "O2")),
            ("exc_mode", exc_mode, ("auto", "sink", "no_sink")),
            ("jit_syntax_level", jit_syntax_level, ("", "STRICT", "COMPATIBLE", "LAX")),
            ("debug_level", debug_level, ("RELEASE", "DEBUG")),
            ("infer_boost", infer_boost, ("on", "off")),
        ]
        self.jit_config_dict = kwargs | {row[0]: checks.one_of("JitConfig", *row) for row in settings}
