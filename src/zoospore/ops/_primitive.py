"""The base classes of operators in class form."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, Self

from zoospore._core import checks, staging
from zoospore._eager.operators.comm.sharding import Strategy
from zoospore._extensions.implementations import call_registered, is_registered

_BUILT_IN: dict[str, type["Primitive"]] = {}


class Primitive:
    """`__init__` keeps an operator's attributes, and `__call__` takes its inputs.

    One that defines no `__call__` runs what `vm_impl_registry` has for its name, or else the built-in
    operator of that name.
    """

    name = "Primitive"

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__
        if cls.__module__.startswith("zoospore."):
            _BUILT_IN[cls.name] = cls

    def __init__(self, name: str | None = None) -> None:
        self.name = name or type(self).__name__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_registered(self.name):
            return call_registered(self, args)
        return _built_in(self.name, self.attrs)(*args, **kwargs)

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes, by name."""
        return {key: value for key, value in vars(self).items() if key != "name" and key[0] != "_"}

    def __repr__(self) -> str:
        attributes = ", ".join(f"{key}={value}" for key, value in self.attrs.items())
        return f"Prim[{self.name}]" + (f"<{attributes}>" if attributes else "")

    def add_prim_attr(self, name: str, value: Any) -> Self:
        """Sets an attribute."""
        setattr(self, name, value)
        return self

    def del_prim_attr(self, name: str) -> Self:
        """Removes an attribute, if it is there."""
        vars(self).pop(name, None)
        return self

    def init_prim_io_names(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """Sets `input_names` and `output_names`."""
        self.input_names, self.output_names = inputs, outputs

    def set_prim_instance_name(self, instance_name: str) -> Self:
        """Sets `instance_name`."""
        return self.add_prim_attr("instance_name", instance_name)

    def set_user_data(self, key: str, value: object) -> None:
        """Keeps any object with the operator, apart from its attributes."""
        vars(self).setdefault("_user_data", {})[key] = value

    def get_user_data(self, key: str) -> object:
        """What `set_user_data` was given, or None."""
        return vars(self).get("_user_data", {}).get(key)

    # The rest say where and when MindSpore runs an operator. They are kept, and change no result.

    def set_device(self, device_target: str) -> Self:
        """Sets `primitive_target`. An operator runs where its inputs are."""
        target = checks.one_of("set_device", "device_target", device_target, ("CPU", "GPU", "Ascend"))
        return self.add_prim_attr("primitive_target", target)

    def set_stage(self, stage: int) -> Self:
        """Sets `stage`."""
        return self.add_prim_attr("stage", checks.integer("set_stage", "stage", stage, 0))

    def place(self, role: str, rank_id: int) -> None:
        """Sets `ms_role` and `rank_id`."""
        self.ms_role = checks.one_of("place", "role", role, ("MS_WORKER",))
        self.rank_id = checks.integer("place", "rank_id", rank_id, 0)

    def recompute(self, mode: bool = True) -> Self:
        """Sets `recomputed`. To save memory, use `Cell.recompute`."""
        return self.add_prim_attr("recomputed", mode)

    def shard(self, in_strategy: Any = None, out_strategy: Any = None) -> Self:
        """Says how the inputs and outputs are split among the ranks in the automatic parallel modes."""
        self._strategy = Strategy(in_strategy, out_strategy, self)
        self.in_strategy, self.out_strategy = in_strategy, out_strategy
        return self


@staging.opaque
def built_in_class(name: str) -> type[Primitive]:
    if name not in _BUILT_IN:
        # A private operator is defined when it is first asked for.
        getattr(sys.modules["zoospore.ops.operations"], name, None)
    kind = _BUILT_IN.get(name)
    if kind is None or kind.__call__ is Primitive.__call__:
        raise NotImplementedError(f"There is no built-in operator {name!r}. Define __call__ for it.")
    return kind


@staging.opaque
def _built_in(name: str, attributes: dict[str, Any]) -> Primitive:
    kind = built_in_class(name)
    known = inspect.signature(kind).parameters
    return kind(**{key: value for key, value in attributes.items() if key in known})


class PrimitiveWithCheck(Primitive):
    """A Primitive whose `check_shape` and `check_dtype`, if it defines them, see each call's inputs."""

    def __call__(self, *args: Any) -> Any:
        for check, facet in (("check_shape", "shape"), ("check_dtype", "dtype")):
            if hasattr(self, check):
                getattr(self, check)(*[getattr(argument, facet, argument) for argument in args])
        return super().__call__(*args)


class PrimitiveWithInfer(Primitive):
    """A Primitive whose `infer_value`, if it defines one and that gives something, is its result."""

    def __call__(self, *args: Any) -> Any:
        value = self.infer_value(*args)
        return super().__call__(*args) if value is None else value

    def infer_value(self, *args: Any) -> Any:
        """The result, or None to run the built-in operator."""
        return None


def prim_attr_register(fn: Callable[..., None]) -> Callable[..., None]:
    """Decorates a Primitive's `__init__`, so that each of its arguments becomes an attribute."""
    signature = inspect.signature(fn)

    @functools.wraps(fn)
    def initialise(self: Primitive, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        Primitive.__init__(self)
        vars(self).update(list(bound.arguments.items())[1:])
        fn(self, *args, **kwargs)

    return initialise
