"""Python implementations of the user's own Primitives."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from zoospore._cell.calls import call_with_rule
from zoospore._core import staging
from zoospore._core.holder import wrap
from zoospore._extensions import calling, registration

_F = TypeVar("_F", bound=Callable[..., Any])


def _name_of(prim: Any) -> str:
    return prim if isinstance(prim, str) else str(prim.name)


class Registry(dict[str, Callable[..., Any]]):
    """By a Primitive's name, a function that takes the Primitive and gives its function of Tensors."""

    def register(self, prim: Any) -> Callable[[_F], _F]:
        """A decorator that enters a function for a Primitive class or name."""

        def enter(function: _F) -> _F:
            self[_name_of(prim)] = function
            return function

        return enter


vm_impl_registry = Registry()


def get_vm_impl_fn(prim: Any) -> Callable[..., Any] | None:
    """The function of Tensors that `vm_impl_registry` makes for a Primitive or a name, if it has one."""
    make = vm_impl_registry.get(_name_of(prim))
    return None if make is None else make(prim)


def is_registered(name: str) -> bool:
    return name in vm_impl_registry


def call_registered(primitive: Any, args: Sequence[Any]) -> Any:
    """With `infer_shape` and `infer_dtype` the implementation may read values even in a graph.

    The gradient is what the Primitive's `get_bprop` gives, if it has one.
    """
    name = primitive.name
    function = vm_impl_registry[name](primitive)
    bprop = primitive.get_bprop() if hasattr(primitive, "get_bprop") else None
    if hasattr(primitive, "infer_shape") and hasattr(primitive, "infer_dtype"):
        results = calling.infer(name, primitive.infer_shape, primitive.infer_dtype, args)
        body = calling.python_body(name, function, lambda payload: wrap(payload.clone()))
        return calling.call(name, body, results, args, bprop, registration.BY_NAME.get(name, ()))
    if bprop is None:
        return staging.callee(function)(*args)
    return call_with_rule(name, function, bprop, tuple(args), {})
