"""The two ways to make a Tensor method from operators: the same parameters, or a choice of forms."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from zoospore._core import checks

_F = TypeVar("_F", bound=Callable[..., Any])


def method(operator: _F) -> _F:
    """The same code, so a call costs nothing more; `help` and editors show its first parameter as `self`."""
    twin = FunctionType(operator.__code__, operator.__globals__, None, operator.__defaults__)
    twin.__kwdefaults__, signature = operator.__kwdefaults__, inspect.signature(operator)
    first, *rest = signature.parameters.values()
    vars(twin)["__signature__"] = signature.replace(parameters=[first.replace(name="self"), *rest])
    return cast(_F, twin)


def resolve(
    method: str, arguments: tuple[Any, ...], keywords: dict[str, Any], *forms: Callable[..., Any]
) -> Any:
    """Calls the first form that accepts the arguments."""
    for form in forms:
        try:
            return form(*arguments, **keywords)
        except TypeError as error:
            # A traceback of one frame means that the call itself was refused.
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
    raise TypeError(
        f"For 'Tensor.{method}', no form takes {len(arguments)} positional arguments "
        f"and the keywords {list(keywords)}."
    )


def given(positional: tuple[Any, ...], keyword: Any) -> Any:
    """Sizes or axes that came one by one, as one sequence, or by keyword."""
    return checks.varargs(positional) if keyword is None else keyword
