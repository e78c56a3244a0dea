"""The argument checks that programs import from MindSpore's private `_checkparam`. Each returns its value."""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._core.value_types import TensorType

# fmt: off
__all__ = [
    "EQ",
    "GE",
    "GT",
    "IN",
    "INC_BOTH",
    "INC_LEFT",
    "INC_NEITHER",
    "INC_RIGHT",
    "LE",
    "LT",
    "NE",
    "NOT_IN",
    "args_type_check",
    "check",
    "check_bool",
    "check_equal_int",
    "check_float",
    "check_float_range",
    "check_int",
    "check_int_range",
    "check_is_float",
    "check_is_int",
    "check_is_number",
    "check_isinstance",
    "check_negative_int",
    "check_non_negative_float",
    "check_non_negative_int",
    "check_non_positive_int",
    "check_number",
    "check_number_range",
    "check_positive_float",
    "check_positive_int",
    "check_positive_int_sequence",
    "check_scalar_or_tensor_types_same",
    "check_string",
    "check_subclass",
    "check_tensor_dtype_valid",
    "check_tensors_dtypes_same_and_valid",
    "check_type_name",
    "check_types_same_and_valid",
    "check_value_type",
    "is_stub_tensor",
    "triple",
    "twice",
]
# fmt: on

_T = TypeVar("_T")
Name = str | None

EQ, NE, LT, LE, GT, GE, INC_NEITHER, INC_LEFT, INC_RIGHT, INC_BOTH, IN, NOT_IN = range(1, 13)
_RELATIONS: dict[int, tuple[str, Callable[[Any, Any], Any]]] = {
    EQ: ("equal to", operator.eq),
    NE: ("other than", operator.ne),
    LT: ("below", operator.lt),
    LE: ("at most", operator.le),
    GT: ("above", operator.gt),
    GE: ("at least", operator.ge),
    IN: ("one of", lambda value, choices: value in choices),
    NOT_IN: ("none of", lambda value, choices: value not in choices),
}
_ENDS = {INC_NEITHER: (GT, LT), INC_LEFT: (GE, LT), INC_RIGHT: (GT, LE), INC_BOTH: (GE, LE)}
_NUMPY_KINDS = {int: np.integer, float: np.floating}


def _complaint(arg_name: Name, prim_name: Name, wanted: str, value: Any) -> str:
    subject = repr(arg_name) if arg_name else "the value"
    return (f"For '{prim_name}', " if prim_name else "") + f"{subject} must be {wanted}, but got {value!r}."


def check(
    arg_name: Name,
    arg_value: _T,
    value_name: str,
    value: Any,
    rel: int = EQ,
    prim_name: Name = None,
    excp_cls: type[Exception] = ValueError,
) -> _T:
    words, holds = _RELATIONS[rel]
    if not holds(arg_value, value):
        wanted = " ".join(filter(None, [words, value_name, str(value)]))
        raise excp_cls(_complaint(arg_name, prim_name, wanted, arg_value))
    return arg_value


def check_number(arg_name: Name, arg_value: _T, value: Any, rel: int, prim_name: Name) -> _T:
    return check(arg_name, arg_value, "", value, rel, prim_name)


def check_value_type(arg_name: Name, arg_value: _T, valid_types: Any, prim_name: Name = None) -> _T:
    kinds = tuple(valid_types) if isinstance(valid_types, list | tuple) else (valid_types,)
    if not isinstance(arg_value, kinds) or (isinstance(arg_value, bool) and bool not in kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(_complaint(arg_name, prim_name, f"of type {names}", arg_value))
    return arg_value


def check_isinstance(arg_name: Name, arg_value: _T, classes: Any) -> _T:
    if not isinstance(arg_value, classes):
        raise ValueError(_complaint(arg_name, None, f"an instance of {classes}", arg_value))
    return arg_value


def check_is_number(arg_value: Any, arg_type: type, arg_name: Name = None, prim_name: Name = None) -> Any:
    check_value_type(arg_name, arg_value, (arg_type, _NUMPY_KINDS.get(arg_type, arg_type)), prim_name)
    if not math.isfinite(arg_value):
        raise ValueError(_complaint(arg_name, prim_name, "finite", arg_value))
    return arg_value


def check_number_range(
    arg_value: _T,
    lower_limit: Any,
    upper_limit: Any,
    rel: int,
    value_type: type,
    arg_name: Name = None,
    prim_name: Name = None,
) -> _T:
    check_value_type(arg_name, arg_value, (value_type, np.number), prim_name)
    for limit, relation in zip((lower_limit, upper_limit), _ENDS[rel], strict=True):
        check_number(arg_name, arg_value, limit, relation, prim_name)
    return arg_value


def check_positive_int(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_int(arg_value, 0, GT, arg_name, prim_name)


def check_non_negative_int(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_int(arg_value, 0, GE, arg_name, prim_name)


def check_negative_int(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_int(arg_value, 0, LT, arg_name, prim_name)


def check_non_positive_int(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_int(arg_value, 0, LE, arg_name, prim_name)


def check_positive_int_sequence(
    sequence: Sequence[_T], arg_name: Name = None, prim_name: Name = None
) -> Sequence[_T]:
    for item in sequence:
        check_positive_int(item, arg_name, prim_name)
    return sequence


def check_is_int(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    check_is_number(arg_value, int, arg_name, prim_name)
    return arg_value


def check_int(arg_value: _T, value: Any, rel: int, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_number(arg_name, check_is_int(arg_value, arg_name, prim_name), value, rel, prim_name)


def check_int_range(
    arg_value: _T, lower_limit: Any, upper_limit: Any, rel: int, arg_name: Name = None, prim_name: Name = None
) -> _T:
    return check_number_range(arg_value, lower_limit, upper_limit, rel, int, arg_name, prim_name)


def check_positive_float(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_float(arg_value, 0, GT, arg_name, prim_name)


def check_non_negative_float(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_float(arg_value, 0, GE, arg_name, prim_name)


def check_is_float(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    check_is_number(arg_value, float, arg_name, prim_name)
    return arg_value


def check_float(arg_value: _T, value: Any, rel: int, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_number(arg_name, check_is_float(arg_value, arg_name, prim_name), value, rel, prim_name)


def check_float_range(
    arg_value: _T, lower_limit: Any, upper_limit: Any, rel: int, arg_name: Name = None, prim_name: Name = None
) -> _T:
    return check_number_range(arg_value, lower_limit, upper_limit, rel, float, arg_name, prim_name)


def check_equal_int(arg_value: _T, value: int, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_int(arg_value, value, EQ, arg_name, prim_name)


def check_bool(arg_value: _T, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_value_type(arg_name, arg_value, bool, prim_name)


def check_string(arg_value: _T, valid_values: Any, arg_name: Name = None, prim_name: Name = None) -> _T:
    return check_number(arg_name, arg_value, valid_values, IN, prim_name)


def check_type_name(arg_name: Name, arg_type: _T, valid_types: Any, prim_name: Name) -> _T:
    choices = valid_types if isinstance(valid_types, list | tuple) else [valid_types]
    element = getattr(arg_type, "element_type", lambda: arg_type)()
    check(arg_name, element, "", choices, IN, prim_name, TypeError)
    return arg_type


def check_subclass(arg_name: Name, type_: object, template_types: object, prim_name: Name) -> None:
    check_type_name(arg_name, type_, template_types, prim_name)


def check_tensor_dtype_valid(
    arg_name: Name, arg_type: Type, valid_dtypes: Collection[Type], prim_name: Name
) -> None:
    check_type_name(arg_name, arg_type, list(valid_dtypes), prim_name)


def check_types_same_and_valid(
    args: Mapping[str, Type], valid_values: Collection[Type], prim_name: Name, allow_mix: bool = False
) -> None:
    """`args` has each argument's type by its name. With `allow_mix` a number may match a tensor."""
    kinds = {
        name: kind.element_type() if allow_mix and isinstance(kind, TensorType) else kind
        for name, kind in args.items()
    }
    first = next(iter(kinds), "")
    for name, kind in args.items():
        check_tensor_dtype_valid(name, kind, valid_values, prim_name)
        check(name, kinds[name], f"the type of {first!r},", kinds[first], EQ, prim_name, TypeError)


check_scalar_or_tensor_types_same = check_tensors_dtypes_same_and_valid = check_types_same_and_valid


def is_stub_tensor(tensor: object) -> bool:
    """Whether it stands for a result that is still being computed, as no Tensor does here."""
    return False


def twice(m: Any) -> tuple[int, ...]:
    return checks.per_axis("twice", "m", m, 2, 0)


def triple(m: Any) -> tuple[int, ...]:
    return checks.per_axis("triple", "m", m, 3, 0)


def args_type_check(*type_args: Any, **type_kwargs: Any) -> Callable[[Callable[..., _T]], Callable[..., _T]]:
    """A decorator that checks the types of the arguments that are given and are not None."""

    def decorate(function: Callable[..., _T]) -> Callable[..., _T]:
        signature = inspect.signature(function)
        kinds = dict(zip(signature.parameters, type_args, strict=False)) | type_kwargs

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> _T:
            for name, value in (signature.bind(*args, **kwargs).arguments | kwargs).items():
                if value is not None and not isinstance(value, kinds.get(name, object)):
                    raise TypeError(_complaint(name, function.__name__, f"of type {kinds[name]}", value))
            return function(*args, **kwargs)

        return checked

    return decorate
