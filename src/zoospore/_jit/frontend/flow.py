"""Branches and loops whose test depends on a tensor, recorded as regions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

import torch

from zoospore._core import nested, tape
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import Holder, wrap
from zoospore._core.staging import ANYTHING, GraphBreak
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, TensorType
from zoospore._jit.frontend import forms, numbers
from zoospore._jit.frontend.forms import Conflict, Form, Optional, RuntimeChoice, Same, Slot
from zoospore._jit.frontend.locations import UNBOUND, Contents, Location, Variable, variables_of
from zoospore._jit.frontend.numbers import RuntimeNumber, payload_of, require
from zoospore._jit.frontend.resizing import OpenAxes
from zoospore._jit.frontend.session import Path, Session
from zoospore._jit.regions import absence, control
from zoospore._jit.regions.integers import loses_gradient
from zoospore._jit.rewrite import RETURNED
from zoospore._jit.tracing.scope import Scope, operands_of
from zoospore._jit.tracing.traced import Memory, Traced

_MOST_ATTEMPTS = 8
_RAISES = "an exception is raised under a tensor condition"


def joiner(
    session: Session, paths: Sequence[Path] = (), mixes_tensors: bool = False, axes: OpenAxes | None = None
) -> Callable[[str, Form, object], Form]:
    """`Joiner.join`, which first takes the name of the variable."""

    def is_inner(holder: Holder) -> bool:
        scope: Scope | None = session.recorder.scope
        while scope is not None and scope is not session.peek(holder).memory.scope:
            scope = scope.parent
        return scope is None

    changed = {id(place.owner) for path in paths for place in path.changes if isinstance(place, Contents)}
    made = partial(forms.Joiner, session.peek, is_inner, changed, mixes_tensors, axes)
    return lambda name, form, value: made(name).join(form, value)


def _resized(carried: Iterable[Form], payloads: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    """The tensors of these forms, and any after them, with the sizes that they have on every path.

    All go through one node, since in a loop a size gets its next value there.
    """
    slots = [slot for form in carried for slot in forms.slots_of(form)]
    shapes = [TensorType.of(payload).shape for payload in payloads]
    wanted = [*(slot.kind.shape for slot in slots), *shapes[len(slots) :]]
    return control.resized(payloads, wanted) if any(slot.open_axes for slot in slots) else payloads


def _put_together(session: Session, form: Form, supply: Callable[[TensorType], torch.Tensor]) -> object:
    def made(thing: object) -> None:
        session.has_choices |= isinstance(thing, RuntimeChoice)
        session.watcher.mark_fresh(thing)

    return forms.put_together(form, supply, made)


def _checked(session: Session, place: Location, form: Form) -> Form:
    """Only a local variable can hold a placeholder."""
    name = "the result" if place.name.startswith("_zs_") else str(place)
    if isinstance(form, Conflict) and " depends on a tensor condition: " not in form.reason:
        form = Conflict(f"{name} depends on a tensor condition: {form.reason}")
    if isinstance(form, Conflict | Optional) and (
        not isinstance(place, Variable) or place in session.watcher.guards
    ):
        raise GraphBreak(form.reason if isinstance(form, Conflict) else f"{name} is set on some paths only")
    return form


def _check_operands(graphs: Sequence[Graph], operands: Sequence[torch.Tensor], carries: int = 0) -> None:
    if any(loses_gradient(graph, operands, carries) for graph in graphs):
        raise GraphBreak("the gradient of an integer tensor passes through a tensor condition or loop")


def write_back(targets: Sequence[Traced], values: Sequence[torch.Tensor]) -> None:
    for target, value in zip(targets, values, strict=True):
        holder = wrap(target)
        holder._is_state = target.memory.is_state
        tape.write(holder, lambda payload, value=value: payload.copy_(value))  # type: ignore[misc]


def _entangle(
    scope: Scope, inner: Sequence[Traced], results: Sequence[Any], starts: Sequence[tuple[Any, Any]] = ()
) -> None:
    """A result may be the very tensor that went in, or the same as another result."""
    outer: dict[Memory, Memory] = {i.memory: o.memory for o, i, _ in scope.lifted.values()}
    outer |= {placeholder.memory: start.memory for placeholder, start in starts}
    for tensor, result in zip(inner, results, strict=False):
        for memory in tensor.memory.maybe_same:
            outer.setdefault(memory, result.memory).entangle(result.memory)


def _value_on(path: Path, place: Location, dead: Collection[str]) -> Any:
    if dead and isinstance(place, Variable) and place.name in dead:
        flags = (value for other, value in path.changes.items() if other.name == RETURNED)
        if next(flags, False) is True:
            return ANYTHING
    return path.changes[place] if place in path.changes else place.get()


def branch(
    session: Session,
    test: RuntimeNumber,
    arms: Sequence[Callable[[], Any]],
    variables: Sequence[Variable] = (),
    dead: Collection[str] = (),
    between_options: bool = False,
) -> Any:
    """Records both arms, and joins what they return and change. `dead` variables do not outlive a return.

    `between_options`: the arms are one operation, on two options of a choice.
    """
    active, holds, paths = session.recorder, test._data, list[Path]()
    axes = OpenAxes(active.guesses, session.resizable)
    for arm, other in (arms, arms[::-1]):
        path = session.explore(arm, Scope(active.scope), variables)
        if path.raised:
            require(holds if paths else ~holds, _RAISES)
            return other()
        paths.append(path)
    places = list(dict.fromkeys(place for path in paths for place in path.changes))
    values = [[path.value, *(_value_on(path, place, dead) for place in places)] for path in paths]
    join, names = joiner(session, paths, between_options, axes), ["", *(place.name for place in places)]
    result_form, *joined = map(join, names, map(Same, values[0]), values[1])
    joined = [
        result_form,
        *(_checked(session, place, form) for place, form in zip(places, joined, strict=True)),
    ]
    written = list({id(outer): outer for path in paths for outer in path.scope.written()}.values())
    ends = []
    for path, each in zip(paths, values, strict=True):
        with active.inside(path.scope):
            payloads = [
                p for form, value in zip(joined, each, strict=True) for p in forms.take_apart(form, value)
            ]
            ends.append(
                ([*map(active.lift, payloads)], active.values([*_resized(joined, payloads), *written]))
            )
        path.scope.written()
    operands = operands_of(*(path.scope for path in paths))
    graphs = [path.scope.close(outputs, operands) for path, (_, outputs) in zip(paths, ends, strict=True)]
    _check_operands(graphs, operands)
    is_flat = between_options and all(map(control.is_element_wise, graphs))
    results = (control.select if is_flat else control.cond)(holds, graphs, operands)
    write_back(written, results[len(results) - len(written) :])
    for path, (inner, _) in zip(paths, ends, strict=True):
        _entangle(path.scope, inner, results)
    supply = forms.supplier(iter(results))
    value, *changed = (_put_together(session, form, supply) for form in joined)
    for place, new in zip(places, changed, strict=True):
        session.apply(place, new)
    return value


def pick(session: Session, test: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if test else otherwise`, for values that are already computed."""
    if not isinstance(test, RuntimeNumber):
        return chosen if test else otherwise
    form = joiner(session)("", Same(chosen), otherwise)
    if isinstance(form, Conflict):
        raise GraphBreak(f"a value is chosen by a tensor: {form.reason}")
    results = []
    for pair in zip(forms.take_apart(form, chosen), forms.take_apart(form, otherwise), strict=True):
        results.append(session.recorder.lift(absence.either(test._data, *pair)))
        for payload in pair:
            results[-1].memory.entangle(session.recorder.lift(payload).memory)
    return _put_together(session, form, forms.supplier(iter(results)))


class _Loop:
    """Traces the body repeatedly, until what an iteration changes is carried and its forms are stable."""

    def __init__(
        self, session: Session, one_iteration: Callable[..., object], variables: Sequence[Variable]
    ) -> None:
        self.session, self.one_iteration, self.variables = session, one_iteration, variables
        self.forms: dict[Location, Form] = {}
        self.written: list[Traced] = []
        self.placeholders: list[Traced] = []
        self.axes = OpenAxes(session.recorder.guesses, session.resizable)

    def _attempt(self, leading: Sequence[TensorType], sliced: Sequence[TensorType]) -> Path:
        session = self.session
        scope = Scope(session.recorder.scope, {id(outer) for outer in self.written})

        def supply(kind: TensorType) -> Traced:
            self.placeholders.append(scope.input(kind))
            return self.placeholders[-1]

        def run() -> Any:
            for kind in leading:
                scope.input(kind)
            self.placeholders = []
            for place, form in self.forms.items():
                session.apply(place, _put_together(session, form, supply))
            return self.one_iteration(*map(scope.input, sliced))

        return session.explore(run, scope, self.variables)

    def settle(self, leading: Sequence[TensorType], sliced: Sequence[TensorType] = ()) -> Path:
        for _ in range(_MOST_ATTEMPTS):
            path = self._attempt(leading, sliced)
            if path.raised:
                return path
            join, stable = joiner(self.session, [path], axes=self.axes), True
            self.axes.begin()
            for place in {**self.forms, **path.changes}:
                old = self.forms.get(place) or Same(place.get())
                new = join(place.name, old, _value_on(path, place, ()))
                new = self.forms[place] = _checked(self.session, place, new)
                stable &= new is old
            known = {id(outer) for outer in self.written}
            more = [outer for outer in path.scope.written() if id(outer) not in known]
            self.written += more
            if stable and not more:
                return path
        raise GraphBreak("the variables of a loop on a tensor do not settle on one type")

    def require_carried(self, path: Path, needed: Sequence[Variable]) -> None:
        """For a loop that could be unrolled instead."""
        reasons = [form.reason for form in map(self.forms.get, needed) if isinstance(form, Conflict)]
        if path.raised or reasons:
            raise GraphBreak(next(iter(reasons), "every iteration of a loop raises an exception"))

    def _carried(self, value_of: Callable[[Location], Any]) -> list[Traced]:
        payloads = [p for place, form in self.forms.items() for p in forms.take_apart(form, value_of(place))]
        return [self.session.recorder.lift(payload) for payload in payloads]

    def emit(
        self,
        path: Path,
        go: Sequence[torch.Tensor],
        stacks: Sequence[torch.Tensor],
        outputs: Callable[[], Any],
    ) -> Sequence[torch.Tensor]:
        """`outputs` gives the next `go`, if there is one, and the payloads to stack. Returns the stacks."""
        session, scope = self.session, path.scope
        with session.recorder.inside(scope):
            ends, given = self._carried(lambda place: _value_on(path, place, ())), outputs()
            if self.axes.is_inner([TensorType.of(entry) for entry in given[len(go) :]]):
                raise GraphBreak(
                    "the iterations of a loop give tensors to stack whose sizes depend on values"
                )
            last = [*_resized(self.forms.values(), [*ends, *self.written, *given])]
            last[:0] = [last.pop(len(ends) + len(self.written)) for _ in go]
            values = session.recorder.values(last)
        scope.written()
        starts, carried = self._carried(lambda place: place.get()), {id(outer) for outer in self.written}
        rest = [outer for outer in operands_of(scope) if id(outer) not in carried]
        self._forbid_aliases(starts, rest)
        body, own = scope.close(values, [*self.written, *rest]), len(go) + len(starts)
        count = own + len(self.written)
        # The slices were made before the written tensors were lifted, but every carry has to come first.
        body.inputs[own : count + len(stacks)] = [
            *body.inputs[own + len(stacks) : count + len(stacks)],
            *body.inputs[own : own + len(stacks)],
        ]
        settings: dict[str, object] = {"carries": count}
        settings |= {"stacks": len(stacks), "reverse": False} if stacks else {}
        if any(slot.open_axes for form in self.forms.values() for slot in forms.slots_of(form)):
            settings["untraceable"] = "a gradient passes through a loop whose variables change their sizes"
        operands = [*go, *_resized(self.forms.values(), starts), *self.written, *stacks, *rest]
        _check_operands([body], operands, count)
        results: Any = control.loop(ops.SCAN if stacks else ops.WHILE, body, operands, settings)
        write_back(self.written, results[own:count])
        _entangle(scope, ends, results[len(go) :], list(zip(self.placeholders, starts, strict=True)))
        for start, result in zip(starts, results[len(go) :], strict=False):
            start.memory.entangle(result.memory)
        supply = forms.supplier(iter(results[len(go) :]))
        for place, form in self.forms.items():
            session.apply(place, _put_together(session, form, supply))
        stacked: Sequence[torch.Tensor] = results[count:]
        return stacked

    def _forbid_aliases(self, starts: Sequence[Traced], rest: Sequence[Traced]) -> None:
        """In the first iteration, a write to a carried variable is one to the tensor that it started as."""
        reason = "a loop on a tensor writes in place to a variable that it also reassigns"
        for placeholder, start in zip(self.placeholders, starts, strict=True):
            if placeholder.memory.version:
                uses = sum(other.memory is start.memory for other in (*starts, *rest, *self.written))
                if uses > 1 or any(memory.is_input for memory in start.memory.maybe_same):
                    raise GraphBreak(reason)
                for memory in start.memory.maybe_same:
                    memory.unreadable = reason


Review = Callable[[_Loop, Path], None]


def carrying(needed: Sequence[Variable]) -> Review:
    """Passes a loop that can carry these variables."""
    return lambda loop, path: loop.require_carried(path, needed)


def filling(variables: Sequence[Variable], position: int) -> Review:
    """Passes one that writes to tensors without gradients, and carries no number but its `position`."""
    others = [v for v in variables if not (type(v.get()) is int and v.get() == position)]

    def review(loop: _Loop, path: Path) -> None:
        loop.require_carried(path, variables)
        rest = [f for place, f in loop.forms.items() if place in others or not isinstance(place, Variable)]
        dtypes = [form.kind.dtype for form in rest if isinstance(form, Slot) and not form.is_number]
        has_no_floats = all(map(is_integral, [*dtypes, *(tensor.dtype for tensor in loop.written)]))
        if not (loop.written and has_no_floats and len(dtypes) == len(rest)):
            raise GraphBreak("a loop does more than fill in bools or ints")

    return review


def while_loop(
    session: Session,
    go: object,
    one_iteration: Callable[[], object],
    variables: Sequence[Variable],
    review: Review | None = None,
) -> None:
    """Repeats `one_iteration`, which returns whether to go on, from a first test `go`.

    A caller that could unroll the loop instead gives a `review`, which breaks before anything is changed.
    """
    loop, first = _Loop(session, one_iteration, variables), payload_of(go, bool)
    path = loop.settle([TensorType.of(first)])
    if review is not None:
        review(loop, path)
    if path.raised:
        require(~first, _RAISES)
    else:
        loop.emit(path, [first], [], lambda: [payload_of(path.value, bool)])


def for_rows(
    session: Session, stack: Holder, body: Callable[[object], None], variables: Sequence[Variable]
) -> None:
    """`for row in stack`, as one region. If it cannot be one, it breaks with nothing changed."""
    whole = session.recorder.lift(stack._data)

    def one_iteration(row: Traced) -> None:
        row.memory.may_view(whole.memory)
        body(wrap(row))

    needed = [variable for variable in variables if variable.get() is not UNBOUND]
    loop = _Loop(session, one_iteration, variables)
    path = loop.settle([], [whole.kind.contiguous(whole.kind.shape[1:])])
    loop.require_carried(path, needed)
    if any(outer.memory is whole.memory for outer in loop.written):
        raise GraphBreak("a loop writes to the tensor that it goes through")
    loop.emit(path, [], [whole], list)


def scan(session: Session, step: Callable[[Any, Any], Any], carry: Any, stacked: Any) -> tuple[Any, Any]:
    """See `staging.Tracer.scan`."""
    tensors, structure = nested.flatten(stacked)
    stacks = [tensor._data for tensor in tensors]

    def one_iteration(*entries: torch.Tensor) -> tuple[list[object], nested.Structure]:
        nonlocal carry
        carry, y = session.callee(step)(carry, nested.unflatten(structure, map(wrap, entries)))
        return nested.flatten(y, forms.parts_beside_choices)

    loop = _Loop(session, one_iteration, variables_of(lambda: carry))
    path = loop.settle([], [TensorType.of(stack).contiguous(stack.shape[1:]) for stack in stacks])
    if path.raised:
        raise RuntimeError("the body of a scan raises an exception")
    ys, shape = path.value
    if any(y is not None and (numbers.kind_of(y) or not isinstance(y, Holder)) for y in ys):
        raise GraphBreak(
            "the body of a scan that is not unrolled gives something other than Tensors to stack"
        )
    results = iter(loop.emit(path, [], stacks, lambda: [to_payload(y) for y in ys if y is not None]))
    if isinstance(carry, Conflict):
        raise GraphBreak(carry.reason)
    return carry, nested.unflatten(shape, [None if y is None else wrap(next(results)) for y in ys])
