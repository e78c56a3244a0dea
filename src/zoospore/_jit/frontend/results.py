"""How the Python values that a call returns or stores are made from the outputs of its graph."""

from __future__ import annotations

import copy
import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import torch

from zoospore._core import nested
from zoospore._core.holder import Holder, wrap
from zoospore._core.staging import GraphBreak
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir.graph import TensorType, Value
from zoospore._graph.sizes.assumptions import Values
from zoospore._graph.sizes.evaluation import evaluator
from zoospore._graph.sizes.expressions import of_atom
from zoospore._graph.sizes.unknowns import unknowns_in
from zoospore._jit.frontend import objects, policy
from zoospore._jit.frontend.forms import Conflict, MaybeUnbound, RuntimeChoice
from zoospore._jit.frontend.guards import Guard
from zoospore._jit.frontend.host_values import HostValue, kept_by_graph, made_from_viewed, viewed_by
from zoospore._jit.frontend.locations import CONTAINERS
from zoospore._jit.frontend.numbers import RuntimeNumber, payload_of
from zoospore._jit.frontend.policy import IMMUTABLE
from zoospore._jit.frontend.session import Session
from zoospore._jit.frontend.text import RuntimeText
from zoospore._jit.frontend.watcher import IDENTITY
from zoospore._jit.rewrite import is_rewritten
from zoospore._jit.tracing.symbols import is_traced_number, number_of, shown
from zoospore._jit.tracing.traced import Memory


class Call(NamedTuple):
    """One run of a graph."""

    #: The leaves and the objects of its arguments.
    leaves: Sequence[object]
    objects: Sequence[object]
    holders: Sequence[Holder]
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    values: Values


Maker = Callable[[Call], Any]


class _Walk(objects.Walk):
    """Takes apart what the trace has made, which each call has to make again."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._watcher = session, session.watcher

    def parts(self, thing: object) -> objects.Parts | None:
        watcher = self._watcher
        if objects.is_value(thing) and not (isinstance(thing, MethodType) and watcher.is_outside(thing)):
            return objects.parts_of(thing)
        if id(thing) in watcher.uses or watcher.is_outside(thing) or not objects.can_copy(type(thing)):
            return None
        is_made = watcher.is_fresh(thing) or isinstance(thing, CONTAINERS) or dataclasses.is_dataclass(thing)
        if not is_made or isinstance(thing, RuntimeChoice | Conflict | MaybeUnbound | FunctionType):
            return None
        for key in nested.flatten(objects.keys_in(thing))[0]:
            watcher.note_use(key, IDENTITY)
            if is_traced_number(key):
                raise GraphBreak("a size is a key of a result")
            if watcher.is_fresh(key) or (isinstance(key, Holder) and not self._session.is_outside(key)):
                raise GraphBreak(f"a {type(key).__name__} that is another on each call is a key of a result")
        return objects.parts_of(thing)


class Results:
    """Collects the graph's outputs while it plans the values."""

    def __init__(
        self,
        session: Session,
        guard: Guard,
        leaves: Sequence[object],
        copies: Sequence[object],
        keeps_views: bool,
    ) -> None:
        self._session, self._guard, self._keeps_views = session, guard, keeps_views
        self._arguments = {id(leaf): at for at, leaf in enumerate(leaves) if isinstance(leaf, Holder)}
        self._copies = {id(thing): at for at, thing in enumerate(copies)}
        #: The ids of what the trace has left in the arguments or in an object with state, such as a cache.
        self._stored = {id(item) for thing in copies for item in objects.parts_of(thing)[1]}
        self._bases: dict[Memory, int] = {}
        self.outputs: list[Value] = []
        #: The eager layout of each output; None for a number.
        self.layouts: list[TensorType | None] = []

    def plan(self, value: object) -> Maker:
        walk = _Walk(self._session)
        structure, leaves, kinds = walk.structure(value), walk.leaves, list(map(type, walk.objects))
        records = filter(objects.is_record, walk.objects)
        held = [item for record in records for item in objects.attributes_of(record).values()]
        self._stored.update(map(id, held), (id(item) for each in held if type(each) is list for item in each))
        distinct = {id(leaf): leaf for leaf in leaves}
        tensors = [leaf if (viewed := viewed_by(leaf)) is None else viewed for leaf in distinct.values()]
        sharing = [self._session.read(x).memory for x in tensors if self._is_new_tensor(x)]
        shared = {memory for memory, count in Counter(sharing).items() if count > 1}
        makers = [self._leaf(leaf, shared) for leaf in distinct.values()]
        if structure is None:
            return makers[0]
        positions = {key: at for at, key in enumerate(distinct)}
        order = [positions[id(leaf)] for leaf in leaves]
        if len(makers) == len(leaves) and structure == (tuple, None, (None,) * len(leaves)):
            return lambda call: tuple([maker(call) for maker in makers])

        def make(call: Call) -> object:
            made = [maker(call) for maker in makers]
            return objects.build(structure, [made[at] for at in order], list(map(objects.blank, kinds)))

        return make

    def _is_new_tensor(self, leaf: object) -> TypeGuard[Tensor]:
        return (
            isinstance(leaf, Tensor)
            and id(leaf) not in self._arguments
            and not self._session.is_outside(leaf)
        )

    def _output(self, value: Value, layout: TensorType | None) -> int:
        self.outputs.append(value)
        self.layouts.append(layout)
        return len(self.outputs) - 1

    def _whole(self, payload: torch.Tensor, is_number: bool = False) -> int:
        traced = self._session.recorder.lift(payload)
        return self._output(self._session.recorder.values([traced])[0], None if is_number else traced.kind)

    def _sizes(self, thing: object) -> Maker:
        """The unknown sizes in it become outputs."""
        evaluate = evaluator(thing)
        outputs = {
            unknown.args[0]: self._whole(payload_of(shown(of_atom(unknown)), int), is_number=True)
            for unknown in unknowns_in(thing)
        }

        def with_unknowns(call: Call) -> object:
            found = {name: call.outputs[at] for name, at in outputs.items()}
            return evaluate(dict[int | str, float]([*enumerate(call.values), *found.items()]))

        return with_unknowns if outputs else lambda call: evaluate(call.values)

    def _tensor(self, tensor: Tensor, shared: set[Memory]) -> Maker:
        """A view of an input, or of another result, is made as a view again."""
        payload = self._session.read(tensor)
        memory, kind = payload.memory, payload.kind
        is_input, same_dtype = memory.is_input, payload.dtype is memory.layout.dtype
        is_view = is_input or (memory in shared and memory.layout.is_dense)
        if not (self._keeps_views and same_dtype and is_view):
            at = self._whole(payload)
            if id(tensor) in self._stored:
                # It comes back as an argument, and one graph should suit it whichever graph made it.
                self.layouts[at] = kind.contiguous()
            return lambda call: wrap(call.outputs[at])
        if not is_input and memory not in self._bases:
            self._bases[memory] = self._output(memory.value, memory.layout)
        at = self._session.input_position(memory) if is_input else self._bases[memory]
        stopped, geometry = payload.stops_gradient, self._sizes((kind.shape, kind.strides, payload.offset))

        def make_view(call: Call) -> Tensor:
            base = (call.inputs if is_input else call.outputs)[at]
            shape, strides, offset = geometry(call)
            return wrap(
                (base.detach() if stopped else base).as_strided(
                    shape, strides, base.storage_offset() + offset
                )
            )

        return make_view

    def _host_value(self, value: HostValue, shared: set[Memory]) -> Maker:
        if (viewed := viewed_by(value)) is None:
            take = kept_by_graph(value)
            return lambda _: take()
        make_tensor, make = self._tensor(wrap(self._session.read(viewed)), shared), made_from_viewed(value)
        return lambda call: make(make_tensor(call))

    def _leaf(self, leaf: object, shared: set[Memory]) -> Maker:
        if (at := self._arguments.get(id(leaf))) is not None:
            return lambda call: call.leaves[at]
        if (nth := self._copies.get(id(leaf))) is not None:
            return lambda call: call.objects[nth]
        if is_traced_number(leaf):
            return self._sizes(number_of(leaf))
        if isinstance(leaf, slice):
            bounds = [self._leaf(bound, shared) for bound in (leaf.start, leaf.stop, leaf.step)]
            return lambda call: slice(*(make(call) for make in bounds))
        if isinstance(leaf, RuntimeNumber):
            output = self._whole(leaf._data, is_number=True)
            return lambda call: call.outputs[output]
        if isinstance(leaf, RuntimeChoice):
            options = [(self._leaf(o.is_bound, shared), self._leaf(o.value, shared)) for o in leaf.options]
            return lambda call: next(make(call) for holds, make in options if holds(call))
        if isinstance(leaf, RuntimeText):
            render, outputs = leaf.render, [self._whole(payload) for payload in leaf.payloads]
            return lambda call: render(*(call.outputs[output] for output in outputs))
        if isinstance(leaf, HostValue):
            return self._host_value(leaf, shared)
        if self._is_new_tensor(leaf):
            return self._tensor(leaf, shared)
        if isinstance(leaf, Holder):
            index = self._guard.index(leaf)
            return lambda call: call.holders[index]
        if isinstance(leaf, Conflict | MaybeUnbound):
            raise GraphBreak(getattr(leaf, "reason", "a variable is set on some paths only"))
        lasting = isinstance(leaf, FunctionType) and not (is_rewritten(leaf.__code__) or leaf.__closure__)
        if (
            self._session.watcher.is_outside(leaf)
            or isinstance(leaf, (*IMMUTABLE, type, ModuleType))
            or policy.is_constant(leaf)
            or lasting
        ):
            return lambda _: leaf
        if isinstance(leaf, np.ndarray) or (
            isinstance(leaf, frozenset) and all(isinstance(v, IMMUTABLE) for v in leaf)
        ):
            return lambda _: copy.copy(leaf)
        raise GraphBreak(f"a {type(leaf).__name__} that was made in the compiled function leaves it")
