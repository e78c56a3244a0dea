"""Says why a function is traced again."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zoospore._core.holder import Holder
from zoospore._core.notices import ZoosporeWarning, user_location
from zoospore._eager.tensor.strings import StringMethods
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.sizes.evaluation import first_failure
from zoospore._jit.frontend.arguments import Arguments, key_of
from zoospore._jit.frontend.generality import Source, Symbols
from zoospore._jit.frontend.guards import Check, Guard
from zoospore._jit.frontend.tracer import Trace

#: A function that has been traced this often says so.
MANY_TRACES = 16
_LONGEST_TEXT = 60


class RecompileWarning(ZoosporeWarning):
    """A function is compiled again and again, which takes longer than running it.

    It comes with the function's 16th graph, and says what changed. `ZOOSPORE_LOG_RECOMPILES=1` prints the
    reason for each.

    Examples:
        >>> import warnings
        >>> tagged = ms.jit(lambda x, tag: (x, tag))
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     results = [tagged(Tensor(1.0), f"step {step}") for step in range(16)]
        >>> print(caught[0].message)
        '<lambda>' has been compiled 16 times, this time because argument 1 is 'step 15', not 'step 14'...
    """


class Conditions(NamedTuple):
    """What a graph was made for."""

    structure: object
    keys: Sequence[object]
    descriptions: Sequence[str]
    check: Check
    trace: Trace

    @classmethod
    def of(cls, arguments: Arguments, check: Check, trace: Trace) -> "Conditions":
        leaves = arguments.leaves
        return cls(arguments.structure, [*map(key_of, leaves)], [*map(_described, leaves)], check, trace)


def _described(value: object) -> str:
    if isinstance(value, Holder) and not isinstance(value, StringMethods):
        kind = TensorType.of(value._data)
        return f"a {kind} tensor" + ("" if value._data.is_contiguous() else f" with strides {kind.strides}")
    if not isinstance(value, bool | int | float | str | None):
        return f"a {type(value).__name__}"
    return text if len(text := repr(value)) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def _symbol_names(symbols: Symbols, text: str) -> Iterator[str]:
    for position, (source, at) in enumerate(symbols.origins):
        if f"s{position}" in "".join(c if c.isalnum() else " " for c in text).split():
            owner = f"argument {source.position}" if source.place is None else "a tensor that it reads"
            owner = str(symbols.locations[source.position]) if source.is_number else owner
            rank = len(symbols.tensors[source].shape) if source in symbols.tensors else 0
            part = "" if not rank else f"size {at} of " if at < rank else f"stride {at - rank} of "
            yield f"s{position} is {part}{owner}"


def _changed_argument(old: Conditions, arguments: Arguments, open_ones: bool) -> str | None:
    symbols = old.trace.symbols
    for at, (key, before, leaf) in enumerate(zip(old.keys, old.descriptions, arguments.leaves, strict=True)):
        is_open = Source(at) in symbols.tensors or Source(at) in symbols.numbers
        if is_open == open_ones and key_of(leaf) != key:
            now = _described(leaf)
            return f"argument {at} is {f'{now}, not {before}' if now != before else f'another {now[2:]}'}"
    return None


def _failed_size_guard(old: Conditions, arguments: Arguments, holders: Sequence[Holder]) -> str | None:
    symbols, payloads = old.trace.symbols, [holders[group[0]]._data for group in old.trace.captures]
    try:
        values = symbols.measure(guarded=False)(arguments.leaves, payloads) if symbols.origins else None
    except AttributeError:
        return None
    if values is None or (guard := first_failure(symbols.assumptions.guards)(values)) is None:
        return None
    names, (file, line) = ", ".join(_symbol_names(symbols, str(guard))), guard.location
    return f"the guard {guard} from {file}:{line} fails, where {names}"


def reason(old: Conditions, arguments: Arguments) -> str:
    """Why that graph does not suit this call. Arguments count from zero, through their containers."""
    if arguments.structure != old.structure or len(arguments.leaves) != len(old.keys):
        return "its arguments have other parts, such as a list of another length"
    if found := _changed_argument(old, arguments, open_ones=False):
        return found
    if (holders := old.check()) is None:
        changed = (
            place for place, value in old.trace.reads.items() if Guard({place: value}).compile()() is None
        )
        place = next(changed, None)
        return f"{place} is now {_described(place.get())}" if place else "something that it reads has changed"
    return (
        _failed_size_guard(old, arguments, holders)
        or _changed_argument(old, arguments, open_ones=True)
        or "a tensor that it reads has another shape or dtype, or arguments that were distinct are the same"
    )


def is_logged() -> bool:
    return os.environ.get("ZOOSPORE_LOG_RECOMPILES", "0") not in ("", "0")


def report(name: str, count: int, why: str) -> None:
    """This is the function's trace number `count`."""
    if is_logged():
        print(f"zoospore: '{name}' is compiled again (trace {count}): {why}.", file=sys.stderr)
    if count == MANY_TRACES:
        message = (
            f"'{name}' has been compiled {count} times, this time because {why}. "
            "ZOOSPORE_LOG_RECOMPILES=1 gives the reason for each."
        )
        warnings.warn_explicit(message, RecompileWarning, *user_location())
