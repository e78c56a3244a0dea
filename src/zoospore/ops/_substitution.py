"""A program's own rules for the calls of a Primitive in a graph."""

import functools
from collections.abc import Callable
from typing import TypeVar

from zoospore._core import staging
from zoospore._eager.autodiff.pullback import tensors_in
from zoospore.ops._primitive import built_in_class

Function = Callable[..., object]
_F = TypeVar("_F", bound=Function)
_Wrapper = TypeVar("_Wrapper", bound=Callable[..., Function])

_wrappers: dict[str, Callable[..., Function]] = {}
_inferences: dict[tuple[str, str], Function] = {}
#: The Primitives that have had a rule. The others' calls cost nothing more.
_watched: set[str] = set()


def _name(argument: str, value: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"'{argument}' must be a str that is not empty, but got {value!r}.")
    return value


def _watch(name: str) -> None:
    if name in _watched:
        return
    kind = built_in_class(name)
    plain: Function = kind.__call__
    replacing: list[None] = []

    @staging.opaque
    @functools.wraps(plain)
    def call(self: object, *args: object, **kwargs: object) -> object:
        # A replacement may call the Primitive that it replaces.
        if replacing or not staging.in_graph_mode():
            return staging.callee(plain)(self, *args, **kwargs)
        replacing.append(None)
        try:
            wrapper = staging.callee(_wrapper_of)(name)
            function = wrapper(*args, **kwargs) if wrapper else functools.partial(plain, self)
            result = staging.callee(function)(*args, **kwargs)
        finally:
            replacing.pop()
        for attribute, infer in staging.callee(_inferences_of)(name):
            inferred = infer(*args, **kwargs)
            for tensor in tensors_in(result):
                setattr(tensor, attribute, inferred)
        return result

    kind.__call__ = call  # type: ignore[method-assign]
    _watched.add(name)


def _wrapper_of(name: str) -> Callable[..., Function] | None:
    return _wrappers.get(name)


def _inferences_of(name: str) -> list[tuple[str, Function]]:
    return [(attribute, infer) for (owner, attribute), infer in _inferences.items() if owner == name]


def register_op_wrapper(op_name: str) -> Callable[[_Wrapper], _Wrapper]:
    """Decorates a function that gets a Primitive's inputs, and gives what a graph calls instead."""
    _watch(_name("op_name", op_name))

    def register(wrapper: _Wrapper) -> _Wrapper:
        if op_name in _wrappers:
            raise RuntimeError(f"{op_name!r} has a wrapper already. Call clear_op_wrapper() first.")
        _wrappers[op_name] = wrapper
        return wrapper

    return register


def register_op_infer(op_name: str, infer_name: str) -> Callable[[_F], _F]:
    """Decorates a function of a Primitive's inputs. In a trace its result is an attribute of the outputs."""
    key = _name("op_name", op_name), _name("infer_name", infer_name)
    _watch(op_name)

    def register(infer: _F) -> _F:
        if key in _inferences:
            raise RuntimeError(f"{op_name!r} infers {infer_name!r} already. Call clear_op_infer() first.")
        _inferences[key] = infer
        return infer

    return register


def clear_op_wrapper() -> None:
    """Forgets every wrapper."""
    _wrappers.clear()


def clear_op_infer() -> None:
    """Forgets every function of `register_op_infer`."""
    _inferences.clear()
