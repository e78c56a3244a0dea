"""One trace of a Python function: its recorder, its watcher, and the tensors that it captures."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from zoospore._core import lazy_data, nested, overlay, staging, tape
from zoospore._core.custom_gradient import on_tape
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import PAYLOAD_SLOT, Holder, wrap
from zoospore._core.random import Stream
from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._distributed.layouts import split_of
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.interpreter import constant_of
from zoospore._jit.frontend import terms
from zoospore._jit.frontend.generality import Source, Symbols
from zoospore._jit.frontend.locations import Contents, Location, Variable
from zoospore._jit.frontend.resizing import Resizable
from zoospore._jit.frontend.state_numbers import StateNumbers
from zoospore._jit.frontend.watcher import IDENTITY, Changes, Watcher
from zoospore._jit.regions.recomputation import NodeLog
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.scope import Scope, operands_of
from zoospore._jit.tracing.symbols import is_guessed
from zoospore._jit.tracing.traced import Memory, Traced

#: One thread traces at a time.
_lock = threading.RLock()
#: How errors name them.
_STAND_INS = ["RuntimeNumber", "RuntimeText", "RuntimeRange", "RuntimeChoice", "HostValue"]
_STAND_INS += ["TracedInt", "TracedFloat", "SymInt", "SymFloat", "symbolic"]
_LONGEST_SETTING = 32
_MOST_NESTED_RULES = 3
_MOST_SEARCHED = 64


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class Payload(Location):
    """Which tensor a holder holds, which `set_data` changes."""

    def __init__(self, owner: Holder, session: Session) -> None:
        super().__init__(owner, "data")
        self._session = session
        self._first = wrap(session.peek(owner))

    def get(self) -> Any:
        now, first = self._session.peek(self.owner), self._session.peek(self._first)
        return self._first if now.same_view(first) else wrap(now)

    def set(self, value: Any) -> None:
        self._session.store(self.owner, self._session.peek(value))


class _Values(Location):
    def get(self) -> Any:
        with without_dispatch_modes():
            return str(overlay.visible(self.owner).tolist())


@dataclass
class Path:
    """What some Python did in a region of its own. `raised`: it ended in an exception."""

    scope: Scope
    changes: Changes
    value: Any = None
    raised: bool = False


def is_limitation(error: BaseException) -> bool:
    """Whether an exception comes from a stand-in being where Python wanted the real thing."""
    # NumPy turns whatever a conversion raises into an error of its own.
    if isinstance(error.__cause__, GraphBreak):
        return True
    return isinstance(error, TypeError | AttributeError | RuntimeError | ValueError) and any(
        name in text for name in _STAND_INS for text in error.args[:1] if isinstance(text, str)
    )


def _may_be_setting(payload: torch.Tensor) -> bool:
    """Such as a shape or an axis."""
    return (
        is_integral(payload.dtype) and not is_guessed(count := payload.numel()) and count <= _LONGEST_SETTING
    )


class Session:
    """Implements `staging.Tracer`."""

    # The runtime, which is built on a session, supplies these.
    callee: Callable[[Any], Any]
    settled: Callable[[object], object]
    rolled_range: Callable[[Any, Any], Any]
    scan: Callable[[Any, Any, Any], Any]

    def __init__(self, active: recorder.Recorder, symbols: Symbols, resizable: Resizable) -> None:
        self.symbols, self.resizable = symbols, resizable
        self.terms, self.findings = terms.for_new_trace()
        self.recorder, self.root = active, active.scope
        self.watcher = Watcher(self.findings.reads, self.terms.changing if self.terms else {})
        self.numbers = StateNumbers(symbols, self.watcher)
        self.inputs: list[Traced] = []
        self._positions: dict[Memory, int] = {}
        #: What the function is given in place of the Tensors among its arguments.
        self.arguments: list[Holder] = []
        #: The outside holders whose payloads are inputs of the graph, and the stand-in for each payload.
        self.captures: list[tuple[Holder, Traced]] = []
        self._stand_ins: dict[int, Traced] = {}
        #: Those payloads, whose ids must stay theirs though another thread replaces them.
        self._captured: list[torch.Tensor] = []
        #: What the outside holders hold as far as the trace is concerned; they themselves do not change.
        self._held: dict[int, Traced] = {}
        #: True while the exception of a `raise` statement is being made.
        self.raising = False
        #: Whether a `RuntimeChoice` has been made. Until then nothing needs to be searched for one.
        self.has_choices = False
        self._rules_open = 0
        #: Whether a gradient by weights has been taken.
        self.trains = False

    @contextmanager
    def active(self) -> Iterator[None]:
        with _lock, overlay.intercepted(), self.symbols.assumptions.active():
            outer, staging.state.tracer = staging.state.tracer, self
            try:
                yield
            finally:
                staging.state.tracer = outer

    def input(self, kind: TensorType) -> Traced:
        self.inputs.append(self.root.input(kind))
        self._positions[self.inputs[-1].memory] = len(self._positions)
        return self.inputs[-1]

    def input_position(self, memory: Memory) -> int:
        return self._positions[memory]

    def real_payload(self, holder: Holder) -> torch.Tensor:
        lazy_data.realise(holder)
        return overlay.visible(holder)

    def is_outside(self, holder: Holder) -> bool:
        return not isinstance(PAYLOAD_SLOT.__get__(holder), Traced)

    def may_be_same(self, *pair: object) -> bool:
        """Whether one stands for an argument, which on some call may be the other."""
        is_argument = any(given is each for given in self.arguments for each in pair)
        return is_argument and any(type(each) is Tensor and self.is_outside(each) for each in pair)

    def peek(self, holder: Holder) -> Traced:
        """The payload, in whichever scope made it. That of an outside holder becomes an input."""
        if isinstance(holder, Stream) and id(holder) not in self._held and self.is_outside(holder):
            holder.follow_device()
        payload = overlay.visible(holder) if holder._is_state else self.real_payload(holder)
        if isinstance(payload, Traced):
            return payload
        if id(holder) not in self._held:
            if id(payload) not in self._stand_ins:
                # A trace sees the whole of a Parameter of which this rank holds a slice.
                kind, split = TensorType.of(payload), split_of(holder)
                kind = kind.contiguous() if lazy_data.source_of(holder) else kind
                if self.symbols.opener and not holder._is_state:
                    kind = self.symbols.tensor(Source(len(self._captured), self._place_of(holder)), kind)
                self._stand_ins[id(payload)] = self.input(kind.contiguous(split.shape) if split else kind)
                self._captured.append(payload)
            self._held[id(holder)] = self._stand_ins[id(payload)]
            self.captures.append((holder, self._held[id(holder)]))
        return self._held[id(holder)]

    def _place_of(self, holder: Holder) -> Hashable:
        """Where the trace has just found it. Another call may have another Tensor there."""
        for location, value in itertools.islice(reversed(self.watcher.guards.items()), _MOST_SEARCHED):
            for at, leaf in enumerate(nested.flatten(value)[0] if type(value) is tuple else [value]):
                if leaf is holder:
                    return id(location.owner), location.name, at
        return id(holder)

    def read(self, holder: Holder) -> Traced:
        held = self.peek(holder)
        payload = self.recorder.lift(held)
        if reason := held.memory.unreadable or payload.memory.unreadable:
            raise GraphBreak(reason)
        payload.memory.is_state |= holder._is_state
        return payload

    def store(self, holder: Holder, payload: Traced) -> None:
        if id(holder) in self._held:
            self._held[id(holder)] = payload
        else:
            PAYLOAD_SLOT.__set__(holder, payload)

    def rebind(self, holder: Holder, payload: Traced) -> None:
        try:
            old = self.peek(holder)
        except AttributeError:
            PAYLOAD_SLOT.__set__(holder, payload)
            return
        self.recorder.changes += 1
        if old.memory.scope is not self.recorder.scope:
            self.watcher.note(Payload(holder, self))
        # A gradient transform puts back what it took out, which in a region is the stand-in for it.
        self.store(holder, payload.memory.scope.original(payload))

    def explore(self, run: Callable[[], Any], scope: Scope, variables: Sequence[Variable] = ()) -> Path:
        """Records `run` into `scope`, and undoes what it did to Python's state."""
        with self.watcher.region(list(variables)) as changes, self.recorder.inside(scope):
            try:
                return Path(scope, changes, run())
            except GraphBreak:
                # What the message of an exception needs does not matter: eager mode will make it.
                if not self.raising:
                    raise
            except Exception as error:
                if isinstance(error, RecursionError):
                    raise GraphBreak("a recursion depends on the values of a tensor") from None
                if is_limitation(error):
                    raise GraphBreak(f"Python needs a value that depends on a tensor ({error})") from None
            self.raising = False
            return Path(scope, changes, raised=True)

    def apply(self, location: Location, value: Any) -> None:
        """Makes a change that came out of a region."""
        if isinstance(location, Payload):
            self.rebind(location.owner, self.peek(value))
            return
        if isinstance(location, Contents):
            with self.watcher.changing([location.owner]):
                location.set(value)
            return
        if not isinstance(location, Variable) or self.watcher.is_shared(location):
            self.watcher.will_write(location)
        location.set(value)

    def concrete(self, payload: torch.Tensor, use: str) -> torch.Tensor:
        if (known := self._known(payload)) is None:
            raise GraphBreak(use)
        # Reading a GPU's values starts with a copy, which the trace would record.
        with self.recorder.building():
            return known.cpu()

    def foreseen(self, payload: torch.Tensor) -> object:
        if (sizes := self.recorder.read_back(payload)) is not None:
            return sizes
        known = self._known(payload)
        with self.recorder.building():
            return None if known is None else known.tolist()

    def listed(self, payload: torch.Tensor, use: str, least: int | None) -> object:
        if (foreseen := self.foreseen(payload)) is not None:
            return foreseen
        if payload.dtype is torch.bool or not _may_be_setting(payload):
            raise GraphBreak(use)
        return self._measured(payload.to(torch.int64), least is None)

    def _measured(self, payload: torch.Tensor, may_be_negative: bool) -> object:
        if payload.ndim:
            return [self._measured(row, may_be_negative) for row in payload.unbind()]
        return self.recorder.measure(payload, may_be_negative)

    def _known(self, payload: torch.Tensor) -> torch.Tensor | None:
        """Its values, if they are the same in every call that meets the guards."""
        [value] = self.recorder.values([payload])
        with self.recorder.building():
            known = constant_of(value) if self.symbols.origins else value.constant
        if known is not None:
            return known
        # Programs keep shapes and axes in tensors. A small captured one is guarded by its values.
        own = self.recorder.lift(payload)
        held = own.memory.scope.original(own)
        is_setting = _may_be_setting(held)
        holder = next((holder for holder, first in self.captures if first is held), None)
        if holder is None or not is_setting or holder._is_state or own.memory.version or held.memory.version:
            for given in self.arguments if is_setting else ():
                if self.peek(given) is held:
                    self.watcher.note_use(given, IDENTITY)
            return None
        self.watcher.watch(_Values(holder))
        with self.recorder.building():
            return self.real_payload(holder).clone()

    def stop_gradient(self, payload: torch.Tensor) -> torch.Tensor:
        return self.recorder.stop_gradient(payload)

    def straight_through(self, integers: torch.Tensor, floats: torch.Tensor) -> torch.Tensor:
        if tape.state.tape.paused:
            return integers
        marked: torch.Tensor = self.recorder.emit(ops.STRAIGHT_THROUGH, integers, floats)
        return marked

    def sees_every_use(self, payload: torch.Tensor) -> bool:
        [value] = self.recorder.values([payload])
        for node in reversed(self.recorder.scope.builder.nodes):
            if value in node.outputs:
                break
            if value in node.operands:
                raise GraphBreak("a hook is put on a tensor that has been used already")
        return not self.recorder.lift(payload).memory.is_input

    def log(self) -> NodeLog:
        return NodeLog(self.recorder)

    def forbid_writes(self, payload: torch.Tensor, reason: str) -> None:
        self.recorder.lift(payload).memory.unwritable = reason

    @contextmanager
    def inside_cell(self, cell: Any) -> Iterator[None]:
        with self.recorder.origins.inside(f"{cell._name_prefix}{type(cell).__name__}", cell.pipeline_stage):
            yield

    def custom_gradient(
        self,
        outputs: Sequence[torch.Tensor],
        inputs: Sequence[torch.Tensor],
        backward: staging.Backward,
        alone: bool,
    ) -> Sequence[torch.Tensor]:
        """A transform in this trace calls `backward` itself. The region serves those that come later."""
        scope, settings = Scope(self.recorder.scope), {"outputs": len(outputs), "inputs": len(inputs)}

        def run() -> Any:
            given = [scope.input(TensorType.of(t).contiguous()) for t in (*inputs, *outputs, *outputs)]
            found = backward(given[: -len(outputs)], given[-len(outputs) :])
            pairs = zip(given, found, strict=False)
            return self.recorder.values(
                [torch.zeros_like(x) if g is None else g.to(x.dtype) for x, g in pairs]
            )

        # A rule may use the operator that it belongs to, whose rule is then traced in turn.
        self._rules_open += 1
        try:
            path = self.explore(run, scope) if alone and self._rules_open <= _MOST_NESTED_RULES else None
        except GraphBreak:
            path = None
        finally:
            self._rules_open -= 1
        if path is None or path.raised or path.changes or scope.written():
            reason = (
                "a bprop or hook that cannot be traced on its own is inside a region that is differentiated"
            )
            marked = self.recorder.emit_region(
                ops.CUSTOM_GRADIENT, [*outputs, *inputs], settings | {"untraceable": reason}, []
            )
        else:
            captured = operands_of(scope)
            region = scope.close(path.value, captured)
            marked = self.recorder.emit_region(
                ops.CUSTOM_GRADIENT, [*outputs, *inputs, *captured], settings, [region]
            )
        return on_tape(marked, inputs, backward)
