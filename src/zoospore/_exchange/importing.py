"""Turns the calls of a MindIR file into steps that a `GraphCell` runs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from zoospore._core import nested
from zoospore._eager.tensor.tensor import Tensor
from zoospore._exchange import primitives
from zoospore._formats.mindir import MOST_NODES, Call, Opaque, Program
from zoospore._formats.records import Damaged
from zoospore.nn._graph_cell import FuncGraph, Step

#: These give their first operand. The rest orders side effects, of which no covered primitive has any.
_ORDERING = ("Load", "Depend", "UpdateState")


def _without_ordering(program: Program) -> tuple[list[Call], list[str]]:
    """The calls that compute something, and the outputs. Every name is checked to be set once, before use."""
    given = [*program.inputs, *program.parameters, *program.constants]
    meaning = {name: name for name in given}
    if len(meaning) < len(given):
        raise Damaged("two values have one name")
    monads = {
        name for name, value in program.constants.items() if isinstance(value, Opaque) and value.is_monad
    }
    calls = []
    try:
        for call in program.calls:
            if call.result in meaning:
                raise Damaged(f"two values are named {call.result!r}")
            operands = [meaning[name] for name in call.operands]
            if call.operator in _ORDERING and operands:
                meaning[call.result] = operands[0]
            else:
                meaning[call.result] = call.result
                calls.append(call._replace(operands=tuple(name for name in operands if name not in monads)))
        return calls, [meaning[name] for name in program.outputs]
    except KeyError as error:
        raise Damaged(f"the value {error} is used before it is set") from None


def _check_nesting(calls: list[Call]) -> None:
    """A few tuples of tuples could stand for more items than any walk over them would finish."""
    extents: dict[str, tuple[int, int]] = {}
    for call in calls:
        inner = [extents[name] for name in call.operands if name in extents]
        if primitives.FUNCTIONS.get(call.operator) is primitives.make_tuple:
            depth = 1 + max((depth for depth, _ in inner), default=0)
            extents[call.result] = depth, len(call.operands) + sum(items for _, items in inner)
            if depth > nested.MAX_DEPTH or extents[call.result][1] > MOST_NODES:
                raise Damaged("its tuples are nested too deeply")


def _bound(call: Call, constants: dict[str, Any]) -> tuple[Callable[..., Any], tuple[str, ...]]:
    """The function of a call, and the operands that it takes when it runs."""
    if call.operator in primitives.FUNCTIONS:
        return primitives.FUNCTIONS[call.operator], call.operands
    count = primitives.operand_count(call.operator)
    if any(name not in constants for name in call.operands[count:]):
        raise NotImplementedError(f"{call.operator} with settings that are computed")
    settings = [constants[name] for name in call.operands[count:]]
    try:
        return primitives.instantiate(call.operator, call.attributes or {}, settings), call.operands[:count]
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise Damaged(f"the settings of {call.operator} are not valid ({error})") from None


def _data(value: Any) -> Any:
    if isinstance(value, Opaque):
        raise NotImplementedError("a constant that is a class, a function or a dict")
    return Tensor(value) if isinstance(value, np.ndarray) else value


def runnable(program: Program) -> FuncGraph:
    """`NotImplementedError` names what is not covered."""
    calls, outputs = _without_ordering(program)
    if missing := {call.operator for call in calls} - primitives.CLASSES - primitives.FUNCTIONS.keys():
        raise NotImplementedError(", ".join(sorted(map(str, missing))))
    if len(outputs) > 1:
        calls.append(Call("\0outputs", "MakeTuple", tuple(outputs), None))
        outputs = [calls[-1].result]
    _check_nesting(calls)
    steps, needed = [], set(outputs)
    for call in reversed(calls):
        if call.result in needed:
            function, operands = _bound(call, program.constants)
            steps.append(Step(call.result, function, operands, tuple(set(operands) - needed)))
            needed.update(operands)
    constants = {
        name: nested.map_leaves(_data, value) for name, value in program.constants.items() if name in needed
    }
    return FuncGraph(program.inputs, program.parameters, constants, steps[::-1], outputs[0])
