"""Traces one call of a Python function."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

from zoospore import _progress
from zoospore._core import devices
from zoospore._core.holder import Holder, wrap
from zoospore._core.notices import is_user_frame, user_location
from zoospore._core.staging import GraphBreak
from zoospore._graph.ir.graph import Graph, TensorType, number_type
from zoospore._graph.passes.resolution import resolve_sizes
from zoospore._graph.sizes.assumptions import resolved
from zoospore._jit import faults
from zoospore._jit.frontend.arguments import Arguments, is_input
from zoospore._jit.frontend.copies import Copies
from zoospore._jit.frontend.generality import Opener, Source, Symbols
from zoospore._jit.frontend.guards import Guard
from zoospore._jit.frontend.locations import Contents, Location, same, without_tensors
from zoospore._jit.frontend.numbers import RuntimeNumber, kind_of
from zoospore._jit.frontend.resizing import Resizable
from zoospore._jit.frontend.results import Call, Maker, Results
from zoospore._jit.frontend.runtime import Runtime
from zoospore._jit.frontend.session import Session, is_limitation
from zoospore._jit.frontend.watcher import Changes
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import shown

_T = TypeVar("_T")


@dataclass
class Failure:
    """Why a call runs eagerly. `raised`: the trace ended in an exception, which may be the program's own."""

    reason: str
    location: tuple[str, int]
    raised: bool = False
    #: Whether the whole call has to: a graph could not finish it, or the compiler has failed.
    aborted: bool = False
    #: Whether some sizes were symbols. With fixed ones the trace might succeed.
    had_symbols: bool = False
    #: Whether what was raised is a fault of the compiler's, unless eager mode raises too.
    is_ours: bool = False


@dataclass
class Trace:
    """The graph takes the input arguments and then the captured tensors. It has no writes: after the
    outputs that `layouts` describes, it gives the new values of the inputs in `written`."""

    graph: Graph
    #: For each input argument, its position among the leaves and, if it is a number, its type.
    arguments: list[tuple[int, type | None]]
    #: For each captured input, the positions among the guard's holders of all that hold it.
    captures: list[list[int]]
    layouts: list[TensorType | None]
    written: list[int]
    #: Makes the call's result, and replays its writes to Python's state.
    finish: Maker
    #: The first value of each location that it read.
    reads: Changes
    symbols: Symbols
    #: What the function makes of the locations that it read. The next call then needs a new graph.
    unsettled: Changes = field(default_factory=dict)
    #: Whether the graph is one rank's part, which cannot be differentiated any more.
    distributed: bool = False
    #: Makes the lines that describe that part.
    plan: Callable[[], list[str]] = list
    #: Whether it takes a gradient by weights.
    trains: bool = False
    #: Whether the function fills an empty cache, and so will see sequences of many lengths.
    starts_a_cache: bool = False


@dataclass
class _Given:
    """The arguments as the traced function gets them."""

    #: The shapes to trace with, for the leaves that are slices.
    whole_shapes: Mapping[int, tuple[int, ...]]
    leaves: list[object] = field(default_factory=list)
    inputs: list[tuple[int, type | None]] = field(default_factory=list)
    copies: Copies = field(default_factory=Copies)


def _call(session: Session, function: Callable[..., object], arguments: Arguments, given: _Given) -> object:
    made, outside = dict[int, Holder](), list[object]([function])
    for at, leaf in enumerate(arguments.leaves):
        if type(leaf) in (int, float):
            leaf = shown(session.symbols.number(Source(at), cast(float, leaf)))
        elif not is_input(leaf):
            outside.append(leaf)
        elif (kind := kind_of(leaf)) is not None:
            given.inputs.append((at, kind))
            leaf = RuntimeNumber(
                session.input(TensorType((), number_type(kind).dtype, (), str(devices.current())))
            )
            leaf.is_mutable = True
        else:
            if id(leaf) not in made:
                given.inputs.append((at, None))
                own, whole = (
                    TensorType.of(session.real_payload(cast(Holder, leaf))),
                    given.whole_shapes.get(at),
                )
                made[id(leaf)] = wrap(
                    session.input(own.contiguous(whole) if whole else session.symbols.tensor(Source(at), own))
                )
                session.arguments.append(made[id(leaf)])
            leaf = made[id(leaf)]
        given.leaves.append(leaf)
    args, kwargs, copies = arguments.with_leaves(given.leaves)
    given.copies.hand_over(copies, session.watcher)
    for thing in outside:
        session.watcher.reach(thing)
    return session.callee(function)(*args, **kwargs)


def _set_location(apply: Callable[[_T], None], call: Call, new: _T) -> None:
    apply(new)


def _set_payload(at: int, call: Call, new: Holder) -> None:
    call.holders[at]._data = new._data


def _finisher(
    session: Session, results: Results, guard: Guard, result: object, changes: Changes, given: _Given
) -> Maker:
    """Plans the result together with every write, so that they can share tensors."""
    setters, values = list[Callable[[Call, object], None]](), list[object]()
    for place, new in changes.items():
        apply, value = (
            place.edit(session.watcher.guards[place], new)
            if isinstance(place, Contents)
            else (place.set, new)
        )
        setters.append(partial(_set_location, apply))
        values.append(value)
    for setter, value in given.copies.writes():
        setters.append(setter)
        values.append(value)
    for holder, first in session.captures:
        if not session.peek(holder).same_view(first):
            setters.append(partial(_set_payload, guard.index(holder)))
            values.append(wrap(session.peek(holder)))
    if not setters:
        return results.plan(result)
    make = results.plan((result, *values))

    def finish(call: Call) -> object:
        made, *news = make(call)
        for setter, new in zip(setters, news, strict=True):
            setter(call, new)
        return made

    return finish


def _unsettled(session: Session, changes: Changes, varying: Collection[Location]) -> Changes:
    guards = session.watcher.guards
    return {
        place: without_tensors(new)
        for place, new in changes.items()
        if place in guards
        and place not in varying
        and not same(without_tensors(guards[place]), without_tensors(new))
    }


def _conclude(session: Session, guard: Guard, result: object, changes: Changes, given: _Given) -> Trace:
    varying = session.numbers.settle()
    results = Results(session, guard, given.leaves, given.copies.objects, keeps_views=not given.whole_shapes)
    finish = _finisher(session, results, guard, result, changes, given)
    written = [at for at, tensor in enumerate(session.inputs) if tensor.memory.version]
    graph = session.root.close([*results.outputs, *(session.inputs[at].memory.value for at in written)])
    captures: list[list[int]] = [[] for _ in session.inputs]
    for holder, first in session.captures:
        captures[session.input_position(first.memory)].append(guard.index(holder))
    if session.symbols.origins:
        with session.recorder.building():
            graph = resolve_sizes(graph)
    return Trace(
        graph,
        given.inputs,
        captures[len(given.inputs) :],
        resolved(results.layouts),
        written,
        finish,
        session.numbers.guarded_by_value(),
        session.symbols,
        _unsettled(session, changes, varying),
        trains=session.trains,
        starts_a_cache=given.copies.starts_a_cache(session.watcher, result),
    )


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except (GraphBreak, Exception):
        return "a message that shows the values of a tensor"


def _failure(error: BaseException) -> Failure:
    error = error.__cause__ if isinstance(error.__cause__, GraphBreak) else error
    if isinstance(error, GraphBreak):
        return Failure(error.reason, error.location)
    frames = [
        (f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__) if is_user_frame(f)
    ]
    location = frames[-1] if frames else user_location()
    if isinstance(error, Exception) and faults.is_fault(error):
        return Failure(faults.reason_for(error), location, aborted=True)
    is_ours = faults.comes_from_compiler(error) and not is_limitation(error)
    return Failure(
        f"tracing it raised {type(error).__name__}: {_message(error)}", location, True, is_ours=is_ours
    )


def trace_call(
    function: Callable[..., object],
    arguments: Arguments,
    whole_shapes: Mapping[int, tuple[int, ...]] | None = None,
    opener: Opener | None = None,
    resizable: frozenset[str] = frozenset(),
) -> tuple[Callable[[], Any], Trace | Failure]:
    """The guard, and the graph or why there is none. Python's state is as it was before.

    Afterwards `arguments` may have other leaves, and another structure and key. For `resizable`, see
    `resizing`.
    """
    outcome: Trace | Failure
    arguments.leave_out_what_varies()
    symbols = Symbols(arguments, opener)
    given = _Given(whole_shapes or {})
    with _progress.compiling("tracing"), recorder.recording() as active:
        session = Session(active, symbols, Resizable(resizable))
        Runtime(session)
        with session.active():
            guard = Guard({})
            try:
                try:
                    result = _call(session, function, arguments, given)
                finally:
                    changes = session.watcher.undo()
                    guard = Guard(session.numbers.guarded_by_value())
                outcome = _conclude(session, guard, result, changes, given)
            except (GraphBreak, Exception) as error:
                outcome = _failure(error)
                outcome.had_symbols = bool(session.symbols.origins)
    wanted = session.resizable.wanted_for(outcome.reason) if isinstance(outcome, Failure) else frozenset()
    if arguments.were_misjudged(given.copies.objects, session.watcher) or wanted:
        return trace_call(function, arguments, whole_shapes, opener, resizable | wanted)
    try:
        return guard.compile(), outcome
    except Exception as error:
        return list, Failure(faults.reason_for(error), user_location(), aborted=True)
