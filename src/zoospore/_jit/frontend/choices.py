"""Operations on a value whose type depends on the path taken, such as the 0 or the tensor of `max(x, 0)`.

An int, a float and a tensor promote differently, so none can stand for another. An operation is recorded for
each option of a `RuntimeChoice`, and the results are joined; most often they are of one type. None may be an
option too, as for a mask that is dropped when it hides nothing.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TypeVar, cast

import torch

from zoospore._core import nested
from zoospore._core.conversion import to_payload
from zoospore._core.holder import wrap
from zoospore._core.staging import GraphBreak
from zoospore._jit.frontend import flow, numbers
from zoospore._jit.frontend.forms import Conflict, MaybeUnbound, RuntimeChoice, parts_beside_choices
from zoospore._jit.frontend.session import Session
from zoospore._jit.regions import absence

Function = Callable[..., object]
_T = TypeVar("_T")


def _leaves(value: object) -> list[object]:
    return nested.flatten(value, parts_beside_choices)[0]


def _replaced(value: object, replace: Callable[[RuntimeChoice], object]) -> object:
    """`value` itself if it holds no choice, else a copy."""
    if isinstance(value, RuntimeChoice):
        return replace(value)
    if not any(isinstance(leaf, RuntimeChoice) for leaf in _leaves(value)):
        return value
    keys, items = nested.parts_of(value) or (None, ())
    return nested.assemble(type(value), keys, [_replaced(item, replace) for item in items])


def _rank(option: MaybeUnbound) -> tuple[int, int]:
    """How likely it is. A number mostly stands where there is nothing yet, as the start of a sum does."""
    if option.value is None:
        return -1, 0
    return (*numbers.KINDS, None).index(numbers.kind_of(option.value)), option.value._data.numel()


def _cases(session: Session, options: Sequence[MaybeUnbound], run: Callable[[object], object]) -> object:
    first, *rest = options
    if not rest:
        return run(first.value)

    def unlikely() -> object:
        try:
            return run(first.value)
        except (GraphBreak, TypeError, AttributeError):
            # A number fails at `total.sum()`, say. Only the calls that get here have to run eagerly.
            raise ValueError("the operation cannot be traced for this option") from None

    arms = unlikely, partial(_cases, session, rest, run)
    result = flow.branch(session, first.is_bound, arms, between_options=True)
    if isinstance(result, Conflict):
        raise GraphBreak(f"the type of a value depends on a tensor condition, and so {result.reason}")
    return result


def call(session: Session, function: Callable[..., _T], /, *args: object, **kwargs: object) -> _T:
    """Calls `function` with each option of the choices among the arguments."""
    choice = next((given for given in (*args, *kwargs.values()) if isinstance(given, RuntimeChoice)), None)
    if choice is None:
        return function(*args, **kwargs)

    def with_option(option: object) -> object:
        named = {name: option if given is choice else given for name, given in kwargs.items()}
        return call(session, function, *(option if given is choice else given for given in args), **named)

    return cast(_T, _cases(session, sorted(choice.options, key=_rank), with_option))


def call_nested(session: Session, function: Function, /, *args: object, **kwargs: object) -> object:
    """The same for the choices in containers too, which `function` gets copies of."""
    leaves = _leaves((args, kwargs)) if session.has_choices else []
    found = {id(leaf): leaf for leaf in leaves if isinstance(leaf, RuntimeChoice)}
    if not found:
        return function(*args, **kwargs)

    def with_options(*options: object) -> object:
        chosen = dict(zip(found, options, strict=True))
        given = [_replaced(value, lambda choice: chosen[id(choice)]) for value in (*args, *kwargs.values())]
        before = _leaves(given)
        result = function(*given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True)))
        if list(map(id, before)) != list(map(id, _leaves(given))):
            raise GraphBreak("a container is changed that holds a value whose type depends on a tensor")
        return result

    return call(session, with_options, *found.values())


def attribute(session: Session, choice: RuntimeChoice, name: str) -> object:
    """Bound methods cannot be joined, so one is looked up when it is called."""
    read = session.callee(getattr)
    if not any(inspect.isroutine(getattr(type(option.value), name, None)) for option in choice.options):
        return read(choice, name)

    def method(owner: object, /, *args: object, **kwargs: object) -> object:
        return session.callee(read(owner, name))(*args, **kwargs)

    return partial(method, choice)


def _likeliest(choice: RuntimeChoice) -> object:
    option = max(choice.options, key=_rank)
    numbers.require(option.is_bound._data, "the type of a result depends on a tensor condition")
    return option.value


def settled(session: Session, value: object) -> object:
    """`value` for code that cannot take a choice. A call in which one has another option runs eagerly."""
    return _replaced(value, _likeliest) if session.has_choices else value


def _as_tensor(choice: RuntimeChoice) -> object:
    if choice.may_be_none:
        raise GraphBreak("a result depends on a tensor condition: it is None on some paths")
    payloads = [to_payload(option.value) for option in choice.options]
    tensors = [option.value._data for option in choice.options if not numbers.kind_of(option.value)]
    if any(payload.numel() != 1 for payload in payloads) or len({tensor.shape for tensor in tensors}) > 1:
        return _likeliest(choice)
    dtype = reduce(torch.promote_types, (payload.dtype for payload in (*tensors, *payloads)))
    kinds = [numbers.kind_of_dtype(each) for each in (dtype, *(tensor.dtype for tensor in tensors))]
    if kinds[0] in kinds[1:]:
        dtype = reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    merged = to_payload(choice.options[0].value, dtype)
    for option in choice.options[1:]:
        merged = absence.either(option.is_bound._data, to_payload(option.value, dtype), merged)
    return wrap(merged)


def as_tensors(value: object) -> object:
    """`value` with a tensor that can hold any option in place of each choice, for a stack or a file."""
    return _replaced(value, _as_tensor)
