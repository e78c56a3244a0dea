"""Subscripts: what `owner[index]` does in a trace."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from zoospore._core.holder import Holder
from zoospore._eager.tensor.mutable import is_mutable
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend import choices, flow, numbers, policy, protocols, slices
from zoospore._jit.frontend.builtins import as_index
from zoospore._jit.frontend.forms import RuntimeChoice
from zoospore._jit.frontend.locations import VIEWS, Global
from zoospore._jit.frontend.natives import Function
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.tracing.guessing import operating

if TYPE_CHECKING:
    from zoospore._jit.frontend.runtime import Runtime


def _position(index: Any, count: int) -> Any:
    numbers.require(numbers.payload_of((index >= -count) & (index < count), bool), "an index is out of range")
    return index % max(count, 1)


class Items:
    """`indexed`: the item is only looked up in, so that a dict needs no guard as a whole."""

    def __init__(self, runtime: Runtime, owner: Any, indexed: bool = False) -> None:
        self._runtime, self._owner, self._indexed = runtime, owner, indexed
        self._watcher = runtime.session.watcher

    def _call(self, name: str, native: Function, owner: object, index: object, *value: object) -> Any:
        runtime = self._runtime
        if method := runtime.access.method(owner, name):
            return method(index, *value)
        runtime.protocols.operands([name], *([] if type(owner) is dict else [owner]))
        if not isinstance(owner, dict):
            parts = (index.start, index.stop, index.step) if isinstance(index, slice) else (index,)
            runtime.protocols.operands(protocols.INDEX, *parts, depth=1)
        if value and isinstance(owner, list) and isinstance(index, slice):
            value = (runtime.iterable(*value),)
        if isinstance(owner, Holder):
            native = partial(operating, runtime.session.recorder, native)
        with self._watcher.changing([] if native is operator.getitem else [owner]):
            return native(owner, index, *value)

    def _missing(self, key: object) -> object:
        """The entry that a dict makes up."""
        owner = self._owner
        if method := self._runtime.access.method(owner, "__missing__"):
            return method(key)
        made = self._runtime.callee(self._runtime.get_attribute(owner, "default_factory"))()
        self[key] = made
        return made

    def _makes_up(self, key: object) -> bool:
        owner = self._owner
        if not isinstance(owner, dict) or type(owner).__getitem__ is not dict.__getitem__:
            return False
        is_plain = type(owner) is defaultdict and owner.default_factory is None
        return hasattr(type(owner), "__missing__") and not is_plain and not dict.__contains__(owner, key)

    def _with_options(self, method: Function, *args: object) -> object:
        """A container takes a choice as it is, but not as an index."""
        runtime, owner, indexed = self._runtime, self._owner, self._indexed
        stored = () if isinstance(owner, Holder | RuntimeChoice) else args[1:]

        def on(option: object) -> object:
            access = partial(method, Items(runtime, option, indexed))
            given = args[: len(args) - len(stored)]
            return choices.call_nested(runtime.session, lambda *parts: access(*parts, *stored), *given)

        return choices.call(runtime.session, on, owner)

    def __getitem__(self, index: object) -> object:
        return self._with_options(Items._get, index)

    def __setitem__(self, index: object, value: object) -> None:
        self._with_options(Items._set, index, value)

    def _get(self, index: object) -> object:
        runtime, owner = self._runtime, self._owner
        if isinstance(owner, VIEWS) and not isinstance(owner, Mapping):
            # MindSpore's graphs make tuples of a dict's keys, values and items.
            return Items(runtime, tuple(runtime.iterable(owner)), self._indexed)._get(index)
        self._watcher.read_item(owner, index)
        if self._makes_up(index):
            return runtime.use(self._missing(index))
        if isinstance(owner, list | tuple) and isinstance(index, Holder):
            index = as_index(index)
            if isinstance(index, RuntimeNumber):
                return self._chosen_by(index)
        source, subscript = slices.in_two_steps(runtime.session, owner, index)
        item = self._call("__getitem__", operator.getitem, source, subscript)
        parts = index if isinstance(index, tuple) else (index,)
        if source is not owner or (
            isinstance(owner, Holder) and any(isinstance(p, RuntimeNumber) for p in parts)
        ):
            # With a real int, eager mode gives a view; the graph gives a copy.
            lift = runtime.session.recorder.lift
            lift(item._data).memory.may_view(lift(owner._data).memory)
        if isinstance(index, slice) and isinstance(owner, list):
            return runtime.made(item)
        if type(owner) is dict and type(index) is str:
            item = runtime.session.numbers.seen_at(Global(owner, index), item)
        return runtime.use(item, self._indexed)

    def _chosen_by(self, index: RuntimeNumber) -> object:
        sequence = self._owner
        chosen, position = sequence[0], _position(index, len(sequence))
        for at in range(1, len(sequence)):
            chosen = flow.pick(self._runtime.session, position == at, sequence[at], chosen)
        return chosen

    def _set(self, index: object, value: object) -> None:
        owner = self._owner
        if (
            type(owner) is list
            and isinstance(index, Holder)
            and isinstance(index := as_index(index), RuntimeNumber)
        ):
            position, session = _position(index, len(owner)), self._runtime.session
            self[:] = [flow.pick(session, position == at, value, old) for at, old in enumerate(owner)]
        else:
            target, subscript = slices.in_two_steps(self._runtime.session, owner, index)
            self._call("__setitem__", operator.setitem, target, subscript, value)

    def __delitem__(self, index: object) -> None:
        self._call("__delitem__", operator.delitem, self._owner, index)


class Callables(Items):
    """A subscript whose item is called at once. If a tensor chooses it, each is called under a condition."""

    def __getitem__(self, index: object) -> object:
        runtime, owner = self._runtime, self._owner
        is_plain = type(owner) in (list, tuple) or (
            isinstance(owner, Sequence) and policy.is_ours(type(owner))
        )
        # A loop whose counter chooses its layer is better unrolled.
        if not (is_plain and isinstance(index, Holder) and (isinstance(index, Tensor) or is_mutable(index))):
            return super().__getitem__(index)
        if not isinstance(number := as_index(index), RuntimeNumber):
            return super().__getitem__(number)
        functions = [runtime.use(function) for function in runtime.iterable(owner)]
        position = _position(number, len(functions))

        def call(*args: object, **kwargs: object) -> object:
            def among(start: int, stop: int) -> object:
                if (middle := (start + stop) // 2) == start:
                    return runtime.returned(runtime.callee(functions[start])(*args, **kwargs))
                return runtime.choose(
                    position < middle, partial(among, start, middle), partial(among, middle, stop)
                )

            return among(0, len(functions))

        return call
