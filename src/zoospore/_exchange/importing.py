"""Turns the calls of a MindIR file into steps that a `GraphCell` runs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from zoospore._core import nested
from zoospore._eager.tensor.tensor import Tensor
from zoospore._exchange import primitives
from zoospore._exchange.routines import Body, Case, routine
from zoospore._formats.mindir import APPLY, MOST_NODES, Call, Function, Opaque, Program
from zoospore._formats.records import Damaged
from zoospore.nn._graph_cell import FuncGraph, Step

#: These give their first operand. The rest orders side effects, of which `raise` alone is covered.
_ORDERING = ("Load", "Depend", "UpdateState")
_CONTROL = (APPLY, "Partial", "Switch", "SwitchLayer")
#: The names that we add cannot be in a file.
_OURS = "\ud800"


def _is_monad(name: str, program: Program) -> bool:
    value = program.constants.get(name)
    return name in program.monads or (isinstance(value, Opaque) and value.is_monad)


def _without_ordering(function: Function, program: Program) -> tuple[list[Call], str]:
    """The calls that compute something, and the result. Every name is checked to be set once, before use."""
    meaning: dict[str, str] = {}

    def is_shared(name: str) -> bool:
        return name in program.constants or name in program.parameters or name in program.functions

    def define(name: str, meant: str) -> None:
        if name in meaning or is_shared(name):
            raise Damaged(f"two values are named {name!r}")
        meaning[name] = meant

    def read(name: str) -> str:
        if name not in meaning and not is_shared(name):
            raise Damaged(f"the value {name!r} is used before it is set")
        return meaning.get(name, name)

    for name in function.inputs:
        define(name, name)
    calls, outputs = [], function.outputs
    joined = [] if len(outputs) == 1 else [Call(f"{_OURS}outputs", "MakeTuple", tuple(outputs), None)]
    for call in map(primitives.in_present_names, [*function.calls, *joined]):
        operands = [*map(read, call.operands)]
        if call.operator in _ORDERING and operands:
            define(call.result, operands[0])
            continue
        define(call.result, call.result)
        kept = (name for name in operands if call.operator in _CONTROL or not _is_monad(name, program))
        calls.append(call._replace(operands=tuple(kept)))
        if call.operator == "raise":
            # Nothing reads its result, and nothing after it runs.
            return calls, call.result
    return calls, read(joined[0].result if joined else outputs[0])


def _check_nesting(calls: list[Call]) -> None:
    """A few tuples of tuples could stand for more items than any walk over them would finish."""
    extents: dict[str, tuple[int, int]] = {}
    for call in calls:
        inner = [extents[name] for name in call.operands if name in extents]
        if call.operator == "MakeTuple":
            depth = 1 + max((depth for depth, _ in inner), default=0)
            extents[call.result] = depth, len(call.operands) + sum(items for _, items in inner)
            if depth > nested.MAX_DEPTH or extents[call.result][1] > MOST_NODES:
                raise Damaged("its tuples are nested too deeply")


def _bound(call: Call, constants: dict[str, Any]) -> tuple[Callable[..., Any], tuple[str, ...]]:
    """The function of a call, and the operands that it takes when it runs."""
    attributes = call.attributes or {}
    try:
        if call.operator in primitives.FUNCTIONS:
            return primitives.function(call.operator, attributes, len(call.operands)), call.operands
        count = primitives.operand_count(call.operator)
        if any(name not in constants for name in call.operands[count:]):
            raise NotImplementedError(f"{call.operator} with settings that are computed")
        settings = [constants[name] for name in call.operands[count:]]
        return primitives.instantiate(call.operator, attributes, settings), call.operands[:count]
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise Damaged(f"the settings of {call.operator} are not valid ({error})") from None


def _is_layer(position: int, count: int, index: int) -> bool:
    return index % count == position


class _Reader:
    """Reads one function. The functions among its values are known now, and only their tests wait."""

    def __init__(self, name: str, program: Program, bodies: dict[str, Body]) -> None:
        self._name, self._program, self._bodies = name, program, bodies
        self._steps: list[Step] = []
        self._callables: dict[str, list[Case]] = {}
        self._tuples: dict[str, tuple[str, ...]] = {}
        #: The tuple that each of these tensors was made from.
        self._packed: dict[str, str] = {}
        #: What each result of a function came from.
        self._called: dict[str, list[Case]] = {}

    def _cases(self, name: str) -> list[Case]:
        return [Case(None, name, ())] if name in self._program.functions else self._callables.get(name, [])

    def _with_arguments(self, call: Call) -> list[Case]:
        if not call.operands or not (cases := self._cases(call.operands[0])):
            raise NotImplementedError("a call of a function that is itself an argument or a result")
        return [case._replace(arguments=(*case.arguments, *call.operands[1:])) for case in cases]

    def _choice(self, tests: Sequence[str], options: Sequence[str]) -> list[Case]:
        cases = [*map(self._cases, options)]
        if len(cases) != len(tests) + 1 or any(len(each) != 1 for each in cases):
            raise NotImplementedError("a choice among values that are not plain functions")
        return [case._replace(test=test) for (case,), test in zip(cases, [*tests, None], strict=True)]

    def _layers(self, result: str, index: str = "", layers: str = "", *_: str) -> list[Case]:
        options = self._tuples.get(layers, ())
        tests = [f"{result}{_OURS}{at}" for at in range(len(options) - 1)]
        for at, test in enumerate(tests):
            self._steps.append(Step(test, partial(_is_layer, at, len(options)), (index,), ()))
        return self._choice(tests, options)

    def _apply(self, result: str, cases: list[Case]) -> None:
        """The call becomes a routine, which starts by choosing among the cases."""
        for _, callee, arguments in cases:
            if len(arguments) != len(self._program.functions[str(callee)].inputs):
                raise Damaged(f"the graph {callee!r} is called with {len(arguments)} arguments")
        self._called[result], entry = cases, f"{self._name}{_OURS}{result}"
        operands = tuple(dict.fromkeys(_read_by(cases)))
        self._bodies[entry] = Body(operands, [], cases)
        self._steps.append(Step(result, entry, operands, ()))

    def _add(self, call: Call) -> None:
        result, operator, operands, _ = call
        if operator == APPLY:
            self._apply(result, self._with_arguments(call))
        elif operator == "Partial":
            self._callables[result] = self._with_arguments(call)
        elif operator == "SwitchLayer":
            self._callables[result] = self._layers(result, *operands)
        elif operator == "Switch" and any(map(self._cases, operands)):
            self._callables[result] = self._choice(operands[:1], operands[1:])
        else:
            self._tuples |= {result: operands} if operator == "MakeTuple" else {}
            self._packed |= {result: operands[0]} if operator == "TupleToTensor" and operands else {}
            if operator == "PadV3":
                # As numbers the amounts stay symbolic in a graph.
                call = call._replace(operands=tuple(self._packed.get(name, name) for name in operands))
            self._steps.append(Step(result, *_bound(call, self._program.constants), ()))

    def body(self, calls: list[Call], result: str) -> Body:
        for call in calls:
            self._add(call)
        ends = self._called.get(result) or [Case(None, None, (result,))]
        inputs, steps, needed = self._program.functions[self._name].inputs, [], set(_read_by(ends))
        own = {*inputs, *(step.result for step in self._steps)}
        for step in reversed(self._steps):
            if step.result in needed:
                steps.append(step._replace(spent=tuple(own.intersection(step.operands) - needed)))
                needed.update(step.operands)
        if any(map(self._cases, needed)):
            raise NotImplementedError("a function as an argument or a result")
        return Body(tuple(inputs), steps[::-1], ends)


def _read_by(cases: Sequence[Case]) -> list[str]:
    return [name for case in cases for name in (case.test, *case.arguments) if name is not None]


def _data(value: Any) -> Any:
    if isinstance(value, Opaque) and not value.is_monad:
        raise NotImplementedError("a constant that is a class, a function or a dict")
    return Tensor(value) if isinstance(value, np.ndarray) else None if isinstance(value, Opaque) else value


def runnable(program: Program) -> FuncGraph:
    """`NotImplementedError` names what is not covered."""
    plain = {name: _without_ordering(function, program) for name, function in program.functions.items()}
    operators = {call.operator for calls, _ in plain.values() for call in calls}
    if missing := operators - {*primitives.CLASSES, *primitives.FUNCTIONS, *_CONTROL}:
        raise NotImplementedError(", ".join(sorted(map(str, missing))))
    bodies: dict[str, Body] = {}
    for name, (calls, result) in plain.items():
        _check_nesting(calls)
        bodies[name] = _Reader(name, program, bodies).body(calls, result)
    main, steps = next(iter(plain)), [step for body in bodies.values() for step in body.steps]
    routines, blocks = {}, 0
    for entry in [main, *(step.function for step in steps if isinstance(step.function, str))]:
        routines[entry] = routine(entry, bodies)
        if (blocks := blocks + routines[entry].length) > MOST_NODES:
            raise Damaged(f"its calls reach over {MOST_NODES} graphs")
    needed = {name for step in steps for name in step.operands}
    needed.update(*(_read_by(body.ends) for body in bodies.values()))
    constants = {
        name: nested.map_leaves(_data, value) for name, value in program.constants.items() if name in needed
    }
    return FuncGraph(program.types, program.parameters, constants, routines, main)
