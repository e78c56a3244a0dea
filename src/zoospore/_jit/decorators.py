"""Decorators with which MindSpore's compiler has to be told about Python. Ours needs few of them."""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import TypeVar, overload

from zoospore._core import checks, nested, staging
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.declarations import PLACEHOLDERS
from zoospore._jit.frontend import constants
from zoospore._jit.frontend.session import Session
from zoospore._jit.jit import CompiledFunction

_T = TypeVar("_T")


def jit_class(cls: type[_T]) -> type[_T]:
    """Marks a class for use in compiled code. Here any class can be used there, so it changes nothing.

    Args:
        cls: the class, which is returned.

    Examples:
        >>> @ms.jit_class
        ... class Settings:
        ...     scale = 2.0
        >>> Settings().scale
        2.0
    """
    if not isinstance(cls, type):
        raise TypeError(f"'jit_class' decorates a class, but got {type(cls).__name__}.")
    return cls


class _ConstantExpression:
    """Like MindSpore's, it is no function, and so takes no `self` as an attribute of a class."""

    def __init__(self, function: Callable[..., object], reuse_result: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self.fn, self._reuse_result = function, reuse_result

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])

    @staging.opaque
    def __call__(self, *args: object, **kwargs: object) -> object:
        if isinstance(session := staging.state.tracer, Session):
            return constants.evaluate(session, self.fn, args, kwargs, self._reuse_result)
        return self.fn(*args, **kwargs)


def constexpr(
    fn: Callable[..., object] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Callable[..., object]:
    """Makes a graph call the function while it is traced, and keep the result as a constant.

    What the function reads is not guarded, and what it does is not repeated. Outside a graph it is an
    ordinary call. Write `@constexpr`, or `@constexpr(...)` with options.

    Args:
        fn: the function.
        get_instance: if False, the result has to be called once first, like the class that MindSpore gives.
        name: accepted, and not used.
        reuse_result: whether a trace calls the function only once for the same arguments.
        check: accepted, and not used.

    Returns:
        A callable that takes the arguments of `fn`; or, without `fn`, a decorator.

    Examples:
        >>> @ops.constexpr
        ... def positions(length):
        ...     return Tensor(np.arange(length), ms.float32)
        >>> @ms.jit
        ... def shifted(x):
        ...     return x + positions(x.shape[0])
        >>> print(shifted(ops.ones(3)))
        [1. 2. 3.]
    """

    def decorate(function: Callable[..., object]) -> Callable[..., object]:
        expression = _ConstantExpression(function, reuse_result)
        return expression if get_instance else lambda: expression

    return decorate if fn is None else decorate(fn)


def enable_dynamic(**kwargs: Tensor | Sequence[Tensor]) -> Callable[[_T], _T]:
    """Declares which sizes of the named arguments vary. Without it, they do from the second shape on."""
    if not kwargs:
        raise ValueError("For 'enable_dynamic', name at least one argument.")
    for name, declared in kwargs.items():
        if not all(isinstance(leaf, Tensor) for leaf in nested.flatten(declared)[0]):
            raise TypeError(f"For 'enable_dynamic', {name!r} must be a Tensor or a sequence of them.")

    def decorate(function: _T) -> _T:
        plain = function.function if isinstance(function, CompiledFunction) else function
        if not isinstance(plain, FunctionType | MethodType):
            raise ValueError(f"'enable_dynamic' decorates a function, but got {type(plain).__name__}.")
        for name in kwargs:
            checks.one_of("enable_dynamic", "a keyword", name, list(inspect.signature(plain).parameters))
        vars(plain)[PLACEHOLDERS] = kwargs
        return function

    return decorate


@overload
def lazy_inline(fn: None = None, attrs: object = None, policy: object = None) -> Callable[[_T], _T]: ...
@overload
def lazy_inline(fn: _T, attrs: object = None, policy: object = None) -> _T: ...
def lazy_inline(fn: object = None, attrs: object = None, policy: object = None) -> object:
    """Saves MindSpore's compiler time and changes no result. Ours needs no such hint."""
    return (lambda function: function) if fn is None else fn


@overload
def no_inline(fn: None = None) -> Callable[[_T], _T]: ...
@overload
def no_inline(fn: _T) -> _T: ...
def no_inline(fn: object = None) -> object:
    """Like `lazy_inline`, for a plain function."""
    return lazy_inline(fn)


@overload
def add_flags(fn: None = None, **flags: bool) -> Callable[[_T], _T]: ...
@overload
def add_flags(fn: _T, **flags: bool) -> _T: ...
def add_flags(fn: object = None, **flags: bool) -> object:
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
        **kwargs: object,
    ) -> None:
        settings = [
            ("jit_level", jit_level, ("", "O0", "O1", "O2")),
            ("exc_mode", exc_mode, ("auto", "sink", "no_sink")),
            ("jit_syntax_level", jit_syntax_level, ("", "STRICT", "COMPATIBLE", "LAX")),
            ("debug_level", debug_level, ("RELEASE", "DEBUG")),
            ("infer_boost", infer_boost, ("on", "off")),
        ]
        self.jit_config_dict = kwargs | {row[0]: checks.one_of("JitConfig", *row) for row in settings}
