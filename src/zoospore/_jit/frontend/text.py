"""Strings that show traced values, and printing them when the graph runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn, TextIO, TypeGuard, TypeVar

import torch

from zoospore._core import nested
from zoospore._core.holder import Holder, WeakScalar, wrap
from zoospore._core.staging import GraphBreak
from zoospore._eager.tensor.parameter import Parameter
from zoospore._graph.ir import operators as ops
from zoospore._jit.frontend.forms import RuntimeChoice, parts_beside_choices
from zoospore._jit.frontend.host_values import HostValue, shown
from zoospore._jit.frontend.numbers import payload_of
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import is_traced_number

_T = TypeVar("_T")


class RuntimeText:
    """`render` makes the string from the values of `payloads`."""

    def __init__(self, render: Callable[..., str], payloads: Sequence[torch.Tensor]) -> None:
        self.render, self.payloads = render, payloads

    def __add__(self, other: str | RuntimeText) -> str | RuntimeText:
        return deferred(lambda *parts: "".join(parts), self, other)

    def __radd__(self, other: str | RuntimeText) -> str | RuntimeText:
        return deferred(lambda *parts: "".join(parts), other, self)

    def _needed(self, *_: object) -> NoReturn:
        raise GraphBreak("Python needs a string that shows the value of a tensor")

    __eq__ = __hash__ = __bool__ = __len__ = __str__ = __repr__ = __format__ = __getattr__ = _needed


def is_traced(leaf: object) -> TypeGuard[Holder]:
    kinds = (Holder, RuntimeText, RuntimeChoice, HostValue)
    # A Parameter's text is its name and shape.
    return is_traced_number(leaf) or (isinstance(leaf, kinds) and not isinstance(leaf, Parameter))


def _part(leaf: object) -> tuple[Callable[..., object], Sequence[torch.Tensor]]:
    if isinstance(leaf, RuntimeText):
        return leaf.render, leaf.payloads
    if isinstance(leaf, HostValue):
        return shown(leaf)
    if isinstance(leaf, RuntimeChoice):
        makers, payloads = zip(*(_part(option.value) for option in leaf.options), strict=True)
        flags = [option.is_bound._data for option in leaf.options]

        def make(*values: torch.Tensor) -> object:
            at = next(at for at, holds in enumerate(values) if holds)
            # None has no payload, and comes last.
            return makers[at](*values[len(flags) + at :][:1])

        return make, [*flags, *(payload for each in payloads for payload in each)]
    if is_traced_number(leaf):
        return torch.Tensor.item, [payload_of(leaf, int if isinstance(leaf, int) else float)]
    if not is_traced(leaf):
        return lambda: leaf, ()
    # The copy keeps today's values if the tensor is written to before the text is printed.
    return torch.Tensor.item if isinstance(leaf, WeakScalar) else wrap, [leaf._data.detach().clone()]


def _program(
    function: Callable[..., _T], args: Sequence[object]
) -> tuple[Callable[..., _T], list[torch.Tensor]]:
    """`function(*args)` as a function of the values of some payloads, and those."""
    leaves, structure = nested.flatten(args, parts_beside_choices)
    parts = [_part(leaf) for leaf in leaves]
    counts = [(make, len(payloads)) for make, payloads in parts]

    def render(*values: torch.Tensor) -> _T:
        remaining = iter(values)
        made = [make(*(next(remaining) for _ in range(count))) for make, count in counts]
        return function(*nested.unflatten(structure, made))

    return render, [payload for _, payloads in parts for payload in payloads]


def deferred(function: Callable[..., str], *args: object) -> str | RuntimeText:
    """`function(*args)`: now if no traced value is among the arguments, else when the graph runs."""
    if not any(map(is_traced, nested.flatten(args, parts_beside_choices)[0])):
        return function(*args)
    return RuntimeText(*_program(function, args))


def put_off(prepare: Callable[..., Callable[[], object]], *args: object) -> None:
    """The graph calls `prepare(*args)` on its way, and what that gives once it has succeeded."""
    render, payloads = _program(prepare, args)
    recorder.current().emit(ops.PRINT, *payloads, render=render)


def staged_print(
    *args: object,
    sep: str | None = " ",
    end: str | None = "\n",
    file: TextIO | None = None,
    flush: bool = False,
) -> None:
    texts = [deferred(str, argument) for argument in args]
    line = deferred(lambda *parts: (" " if sep is None else sep).join(parts), *texts)
    put_off(lambda line: partial(print, line, end=end, file=file, flush=flush), line)
