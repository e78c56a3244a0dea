"""How the Python values that a call returns or stores are made from the outputs of its graph."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from zoospore._core import nested
from zoospore._core.holder import Holder, wrap
from zoospore._core.staging import GraphBreak
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir.graph import Value
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.arguments import containers_in
from zoospore._jit.frontend.forms import Conflict, MaybeUnbound, RuntimeChoice
from zoospore._jit.frontend.guards import Guard
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.frontend.policy import IMMUTABLE
from zoospore._jit.frontend.session import Session
from zoospore._jit.frontend.text import RuntimeText
from zoospore._jit.rewrite import is_rewritten
from zoospore._jit.tracing.traced import Memory, Traced


class Call(NamedTuple):
    """One run of a graph."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    leaves: Sequence[Any]
    holders: Sequence[Holder]
    inputs: Sequence[Any]
    outputs: Sequence[Any]


Maker = Callable[[Call], Any]
_PLAIN_ALLOCATORS = object.__new__, dict.__new__


class Results:
    """Collects the graph's outputs while it plans the values."""

    def __init__(
        self,
        session: Session,
        guard: Guard,
        leaves: Sequence[Any],
        containers: Sequence[Any],
        keeps_views: bool,
    ) -> None:
        self._session, self._guard, self._keeps_views = session, guard, keeps_views
        self._arguments = {id(leaf): at for at, leaf in enumerate(leaves) if isinstance(leaf, Holder)}
        self._containers = {id(container): at for at, container in enumerate(containers)}
        self._bases: dict[Memory, int] = {}
        self.outputs: list[Value] = []
        #: The eager layout of each output; None for a number.
        self.layouts: list[Any] = []

    def _parts(self, item: Any) -> Any:
        watcher = self._session.watcher
        if isinstance(item, RuntimeChoice):
            return None
        if id(item) in self._containers or (watcher.is_outside(item) and not isinstance(item, tuple)):
            return None
        is_plain = policy.member(type(item), "__new__") in _PLAIN_ALLOCATORS and not isinstance(
            item, defaultdict
        )
        is_record = is_plain and watcher.is_fresh(item) and hasattr(item, "__dict__")
        return nested.parts_of(item, is_record)

    def plan(self, value: Any) -> Maker:
        leaves, structure = nested.flatten(value, self._parts)
        distinct = {id(leaf): leaf for leaf in leaves}
        sharing = [self._session.read(leaf).memory for leaf in distinct.values() if self._is_new_tensor(leaf)]
        shared = {memory for memory, count in Counter(sharing).items() if count > 1}
        makers = [self._leaf(leaf, shared) for leaf in distinct.values()]
        if structure is None:
            return makers[0]
        positions = {key: at for at, key in enumerate(distinct)}
        order = [positions[id(leaf)] for leaf in leaves]
        if len(makers) == len(leaves) and structure == (tuple, None, (None,) * len(leaves)):
            return lambda call: tuple([maker(call) for maker in makers])

        def make(call: Call) -> Any:
            made = [maker(call) for maker in makers]
            return nested.unflatten(structure, [made[at] for at in order])

        return make

    def _is_new_tensor(self, leaf: Any) -> bool:
        return (
            isinstance(leaf, Tensor)
            and id(leaf) not in self._arguments
            and not self._session.is_outside(leaf)
        )

    def _output(self, value: Value, layout: Any) -> int:
        self.outputs.append(value)
        self.layouts.append(layout)
        return len(self.outputs) - 1

    def _whole(self, payload: Any, is_number: bool = False) -> int:
        traced = self._session.recorder.lift(payload)
        return self._output(self._session.recorder.values([traced])[0], None if is_number else traced.kind)

    def _tensor(self, payload: Traced, shared: set[Memory]) -> Maker:
        """A view of an input, or of another result, is made as a view again."""
        memory, geometry, offset = (
            payload.memory,
            (payload.shape, payload.stride()),
            int(payload.storage_offset()),
        )
        is_input, same_dtype = memory.is_input, payload.dtype is memory.layout.dtype
        is_view = is_input or (memory in shared and memory.layout.is_dense)
        if not (self._keeps_views and same_dtype and is_view):
            at = self._whole(payload)
            return lambda call: wrap(call.outputs[at])
        if not is_input and memory not in self._bases:
            self._bases[memory] = self._output(memory.value, memory.layout)
        at = self._session.input_position(memory) if is_input else self._bases[memory]
        stopped = payload.stops_gradient

        def make_view(call: Call) -> Tensor:
            base = (call.inputs if is_input else call.outputs)[at]
            return wrap(
                (base.detach() if stopped else base).as_strided(*geometry, base.storage_offset() + offset)
            )

        return make_view

    def _leaf(self, leaf: Any, shared: set[Memory]) -> Maker:
        if (at := self._arguments.get(id(leaf))) is not None:
            return lambda call: call.leaves[at]
        if (nth := self._containers.get(id(leaf))) is not None:
            return lambda call: containers_in(call.args, call.kwargs)[nth]
        if isinstance(leaf, RuntimeNumber):
            output = self._whole(leaf._data, is_number=True)
            return lambda call: call.outputs[output]
        if isinstance(leaf, RuntimeChoice):
            options = [(self._leaf(o.is_bound, shared), self._leaf(o.value, shared)) for o in leaf.options]
            return lambda call: next(make(call) for holds, make in options if holds(call))
        if isinstance(leaf, RuntimeText):
            render, outputs = leaf.render, [self._whole(payload) for payload in leaf.payloads]
            return lambda call: render(*(call.outputs[output] for output in outputs))
        if self._is_new_tensor(leaf):
            return self._tensor(self._session.read(leaf), shared)
        if isinstance(leaf, Holder):
            index = self._guard.index(leaf)
            return lambda call: call.holders[index]
        if isinstance(leaf, Conflict | MaybeUnbound):
            raise GraphBreak(getattr(leaf, "reason", "a variable is set on some paths only"))
        function = getattr(leaf, "__func__", leaf) if isinstance(leaf, MethodType) else leaf
        lasting = (
            isinstance(function, FunctionType)
            and not is_rewritten(function.__code__)
            and not function.__closure__
        )
        if (
            self._session.watcher.is_outside(leaf)
            or isinstance(leaf, (*IMMUTABLE, type, ModuleType))
            or policy.is_constant(leaf)
            or (lasting and function is leaf)
        ):
            return lambda _: leaf
        if isinstance(leaf, np.ndarray) or (
            isinstance(leaf, set | frozenset) and all(isinstance(v, IMMUTABLE) for v in leaf)
        ):
            return lambda _: copy.copy(leaf)
        raise GraphBreak(f"a {type(leaf).__name__} that was made in the compiled function leaves it")
