"""The checks of arguments and inputs that such layers share."""

import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from typing import ParamSpec, TypeVar

from zoospore._compat.checkparam import check_type_name

_P = ParamSpec("_P")
_T = TypeVar("_T")
Check = Callable[[object, str], object]

# fmt: off
__all__ = [
    "_LayerInputCheck", "_args_type_validator_check", "_check_input_dtype", "_check_past_none_input_none",
    "_valid_type_checks", "_valid_value_checks",
]
# fmt: on


def _args_type_validator_check(**checks: Check) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """A decorator that calls `check(value, name)` on each named argument that is given, unless None."""

    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def checked(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            for name, value in signature.bind(*args, **kwargs).arguments.items():
                if name in checks and value is not None:
                    checks[name](value, name)
            return function(*args, **kwargs)

        return checked

    return decorate


def _valid_type_checks(types: Collection[type], class_name: str) -> Check:
    return lambda value, name: check_type_name(name, type(value), types, class_name)


def _valid_value_checks(types: Collection[object], class_name: str) -> Check:
    return lambda value, name: check_type_name(name, value, types, class_name)


def _check_input_dtype(
    input_dtype: object, param_name: str, allow_dtypes: Collection[object], cls_name: str
) -> None:
    check_type_name(param_name, input_dtype, allow_dtypes, cls_name)


def _check_past_none_input_none(
    use_past: bool, param_name: str, func_name: str, default_value: object, is_tensor: bool, is_default: bool
) -> bool:
    """An argument that steers the cache is a Tensor if there is a cache, and otherwise left alone."""
    if not (is_tensor if use_past else is_default):
        wanted = "a Tensor" if use_past else default_value
        raise TypeError(f"For '{func_name}', '{param_name}' must be {wanted} with use_past={use_past}.")
    return True


class _LayerInputCheck:
    @staticmethod
    def check_shape_equal(
        input_shape: Sequence[int],
        param_name: str,
        func_name: str,
        target_shape: list[int] | list[list[int]],
    ) -> bool:
        """`target_shape` is one shape, or several that are allowed."""
        allowed = target_shape if isinstance(target_shape[0], list) else [target_shape]
        if list(input_shape) not in allowed:
            raise ValueError(
                f"For '{func_name}', the shape of '{param_name}' must be in {allowed}, but is {input_shape}."
            )
        return True
