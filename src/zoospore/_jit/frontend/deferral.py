"""The calls that a trace puts off until its graph runs: reads of values, NumPy on those, and output."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, cast

import numpy as np

from zoospore._core import nested
from zoospore._core.staging import GraphBreak
from zoospore._distributed import groups
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend import host_values, policy, text
from zoospore._jit.frontend.forms import parts_beside_choices
from zoospore._jit.frontend.host_values import HostValue
from zoospore._jit.frontend.locations import Location
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.frontend.output import Output
from zoospore._jit.frontend.terms import Break, Terms
from zoospore._jit.rewrite import is_rewritten

if TYPE_CHECKING:
    from zoospore._jit.frontend.runtime import Runtime

Function = Callable[..., object]
_BUILT_IN = {
    id(function): function
    for function in (
        abs,
        all,
        any,
        bool,
        divmod,
        float,
        int,
        len,
        list,
        max,
        min,
        pow,
        round,
        sorted,
        sum,
        tuple,
    )
}
#: Besides those that write to an array, which a sample shows.
_NUMPY_WITH_EFFECTS = ("printoptions", "errstate", "setbufsize", "seterrcall", "info", "show_")
_SCALARS = (int, float, complex, str, np.generic)


class _Permission(Location):
    """What decides whether the read on one line may stay in a graph."""

    def __init__(self, terms: Terms, line: tuple[str, int]) -> None:
        super().__init__(terms, f"{line[0]}:{line[1]}")
        self._line = line

    def get(self) -> object:
        return self.owner.rule, self._line in self.owner.irregular


def _is_computation(function: Function) -> bool:
    """Whether it is Python's or NumPy's, and has no effects."""
    if id(function) in _BUILT_IN or isinstance(function, np.ufunc):
        return True
    owner = getattr(function, "__self__", None) if not isinstance(function, type) else None
    if isinstance(function, BuiltinFunctionType) and owner is math:
        return True
    is_numpy = str(getattr(function, "__module__", "")).partition(".")[0] == "numpy"
    if not is_numpy or not isinstance(owner, ModuleType | None) or policy.is_impure(function):
        return False
    return not getattr(function, "__name__", "").startswith(_NUMPY_WITH_EFFECTS)


def _is_operator(function: Function, run: Function) -> bool:
    """Whether it is code of ours that would not know a host value from any other object."""
    plain = run.__func__ if isinstance(run, MethodType) else run
    module = str(getattr(function, "__module__", ""))
    is_ours = module.startswith("zoospore.") and not module.startswith("zoospore._jit.")
    return is_ours and not (isinstance(plain, FunctionType) and is_rewritten(plain.__code__))


class Deferral:
    """`callee` is what decides on every other call."""

    def __init__(self, runtime: Runtime, terms: Terms, callee: Callable[[Function], Function]) -> None:
        self._session, self._terms, self._callee = runtime.session, terms, callee
        self._output, self._survey, self._has_values = Output(runtime), runtime.survey, False

    def callee(self, function: Function) -> Function:
        if type(function) is MethodType and function.__func__ in (Tensor.asnumpy, Tensor.tolist):
            return partial(self._read, function, self._callee(function))
        if isinstance(function, HostValue):
            host_values.refuse(function)
        # To ask such an object for an attribute could run the program's code.
        if policy.is_users(type(function)):
            return self._callee(function)
        if other := self._output.deferred(function) or (self._survey and self._survey.harmless(function)):
            return other
        run = self._callee(function)
        if function is Tensor or function is Tensor.from_numpy:
            return partial(self._tensor, function, run)
        if _is_operator(function, run):
            return partial(self._operator, run)
        return partial(self._compute, function, run) if _is_computation(function) else run

    def _found(self, error: GraphBreak) -> Break:
        session, terms = self._session, self._terms
        # The message of an exception needs no values: eager mode will make it.
        if session.raising:
            raise error
        session.watcher.watch(_Permission(terms, error.location))
        # A call that fails after an exchange with other ranks cannot be made again.
        may_stay = error.location not in terms.irregular and groups.place().size == 1
        found = Break(
            error.reason, error.location, len(session.root.builder.nodes), terms if may_stay else None
        )
        session.findings.breaks.append(found)
        self._has_values = True
        return found

    def _read(self, method: MethodType, run: Function, /, *args: object, **kwargs: object) -> object:
        try:
            return run(*args, **kwargs)
        except GraphBreak as error:
            tensor = cast(Tensor, method.__self__)
            return host_values.read(tensor, method.__func__ is Tensor.tolist, self._found(error))

    def _compute(self, function: Function, run: Function, /, *args: object, **kwargs: object) -> object:
        causes = []
        if not (self._has_values and host_values.is_among(args, kwargs)):
            try:
                return run(*args, **kwargs)
            except GraphBreak as error:
                if function in (np.asarray, np.array) and args and isinstance(tensor := args[0], Tensor):
                    array = host_values.read(tensor, False, self._found(error))
                    return host_values.computed(function, array, *args[1:], **kwargs)
                if not any(isinstance(leaf, RuntimeNumber) for leaf in nested.flatten((args, kwargs))[0]):
                    raise
                causes.append(self._found(error))
        elif function in (len, list, tuple) and not isinstance(args[0], HostValue):
            return run(*args, **kwargs)
        return host_values.computed_for(causes, function, args, kwargs)

    def _tensor(self, make: Function, run: Function, /, *args: object, **kwargs: object) -> object:
        if not (self._has_values and host_values.is_among(args, kwargs)):
            return run(*args, **kwargs)
        if make is Tensor:
            return host_values.as_tensor(make, args, kwargs)
        if not isinstance(args[0] if args else None, HostValue) or host_values.viewed_by(args[0]) is not None:
            host_values.refuse(args, kwargs)
        tensor = host_values.as_tensor(make, args, kwargs)
        self._session.forbid_writes(tensor._data, "a tensor that shares memory with NumPy is written to")
        return tensor

    def _operator(self, run: Function, /, *args: object, **kwargs: object) -> object:
        if not (self._has_values and host_values.is_among(args, kwargs)):
            return run(*args, **kwargs)
        given, named = nested.map_leaves(
            lambda leaf: host_values.as_number(leaf) if isinstance(leaf, HostValue) else leaf, (args, kwargs)
        )
        return run(*given, **named)

    def operate(self, name: str, operands: Sequence[object]) -> object:
        """An operator of Python's; NotImplemented unless it has to be put off."""
        first, function = operands[0], getattr(operator, f"__{name}__")
        if name == "mod" and isinstance(first, str | text.RuntimeText):
            is_traced = any(map(text.is_traced, nested.flatten(operands, parts_beside_choices)[0]))
            return text.deferred(function, *operands) if is_traced else NotImplemented
        if not any(isinstance(operand, HostValue) for operand in operands):
            return NotImplemented
        if any(isinstance(operand, Tensor) for operand in operands):
            return function(
                *(host_values.as_number(x, True) if isinstance(x, HostValue) else x for x in operands)
            )
        is_in_place = name.startswith("i") and name != "invert"
        if is_in_place and not isinstance(host_values.sample_of(first), (*_SCALARS, RuntimeNumber)):
            host_values.refuse(*operands)
        return host_values.computed(function, *operands)
