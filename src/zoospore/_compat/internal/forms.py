"""A Primitive from a function, for the many that have no attributes."""

from collections.abc import Callable

from zoospore.ops import Primitive


def primitive(function: Callable[..., object], name: str | None = None) -> type[Primitive]:
    """The class whose instances call `function`, by default of its name. `Primitive(name)` finds it too."""

    def __call__(self: Primitive, *args: object, **kwargs: object) -> object:
        return function(*args, **kwargs)

    members = {"__call__": __call__, "__module__": function.__module__, "__doc__": function.__doc__}
    return type(name or function.__name__, (Primitive,), members)
