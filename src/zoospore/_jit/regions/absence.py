"""Cotangents that exist on some paths only.

In eager mode a value that the path taken does not use gets no cotangent, and nothing before it is
differentiated. A graph has zeros there, and zero times an infinite derivative is NaN. Such a cotangent has a
*flag*, which says at run time whether it is present. Each step of the tape whose cotangents all have flags
gives zeros unless one of them holds, and hands the flag on.

A flag is 0-d. Under `vmap` it has an axis for the samples, which only `only_if` knows how to apply.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Protocol

import torch

from zoospore._core.torch_private import materialised
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Value
from zoospore._graph.passes.boundary import base_of
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import shown

Cotangents = Sequence[torch.Tensor | None]
#: None for a cotangent that is always present.
Flag = torch.Tensor | None
Shape = tuple[int, ...]
_WATCHED = "passes_flags_on"


class Step(Protocol):
    """A step of the tape. The `ctx` of a `torch.autograd.Function` is one."""

    metadata: dict[str, object]
    next_functions: Sequence[tuple["Step | None", int]]

    def register_hook(self, hook: Callable[[Cotangents, Cotangents], Cotangents | None]) -> object: ...


class Context(Step, Protocol):
    """What every `ctx` has."""

    needs_input_grad: tuple[bool, ...]
    saved_tensors: tuple[torch.Tensor, ...]

    def set_materialize_grads(self, value: bool) -> None: ...
    def mark_non_differentiable(self, *outputs: torch.Tensor) -> None: ...
    def save_for_backward(self, *tensors: torch.Tensor) -> None: ...


class _FlagContext(Context, Protocol):
    flag: torch.Tensor


def _with_rank(flag: torch.Tensor, rank: int) -> torch.Tensor:
    if flag.ndim > rank:
        return flag.any(tuple(range(rank, flag.ndim)))
    return flag.reshape(*flag.shape, *[1] * (rank - flag.ndim)) if 0 < flag.ndim < rank else flag


def _any_of(flags: Sequence[Flag]) -> Flag:
    given = list({id(flag): flag for flag in flags if flag is not None}.values())
    if not flags or any(flag is None for flag in flags):
        return None
    rank = max(flag.ndim for flag in given)
    either: torch.Tensor = reduce(operator.or_, (_with_rank(flag, rank) for flag in given))
    return either


def flag_of(cotangent: torch.Tensor | None) -> Flag:
    active, found = recorder.current(), list[Flag]()
    terms: list[object] = (
        [*active.values([cotangent])] if cotangent is not None and active.scope.flags else []
    )
    while terms:
        term = terms.pop()
        if not isinstance(term, Value):
            return None
        if term in active.scope.flags:
            found.append(active.scope.flags[term])
        elif term.node is not None and term.node.op is ops.aten.add.Tensor:
            # The tape has summed the cotangents from several uses.
            terms += term.node.args
        else:
            return None
    return _any_of(found)


def widest(*shapes: Shape) -> Shape:
    """The shape that flags of all these shapes can take."""
    return max(shapes, key=len, default=())


def broadcast(flag: torch.Tensor, shape: Shape) -> torch.Tensor:
    shape = shown(shape)
    return flag if flag.shape == shape else _with_rank(flag, len(shape)).expand(shape)


def keeps_flags_itself(step: Step) -> None:
    """Exempts a step of the tape whose `backward` calls `hand_on`."""
    step.metadata[_WATCHED] = True


def hand_on(steps: Iterable[Step | None], cotangents: Cotangents, flags: Sequence[Flag]) -> None:
    """Gives flags to cotangents, which are zero if absent. `steps` are those of the tape that get them."""
    active = recorder.current()
    for step, cotangent, flag in zip(steps, cotangents, flags, strict=True):
        if cotangent is not None and flag is not None:
            active.scope.flags[active.values([cotangent])[0]] = flag
            if step is not None and _WATCHED not in step.metadata:
                keeps_flags_itself(step)
                # A hook that held its own step would keep the tape alive.
                step.register_hook(partial(_after_step, earlier_steps(step)))


def earlier_steps(step: Step) -> list[Step | None]:
    return [earlier for earlier, _ in step.next_functions]


def _zero_unless(flag: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return only_if(flag, torch.where(_with_rank(flag, x.ndim), materialised(x), 0))


def _after_step(
    earlier: Sequence[Step | None], results: Cotangents, cotangents: Cotangents
) -> Cotangents | None:
    given = [cotangent for cotangent in cotangents if cotangent is not None]
    if (flag := _any_of([*map(flag_of, given)])) is None:
        return None
    active, present = recorder.current(), _with_rank(flag, 0)
    zero_already = set(map(base_of, active.values(given)))

    def cleared(result: torch.Tensor | None) -> torch.Tensor | None:
        if result is None or base_of(active.values([result])[0]) in zero_already:
            return result
        return _zero_unless(present, result)

    results = tuple(map(cleared, results))
    hand_on(earlier, results, [flag] * len(results))
    return results


class _OnlyIf(torch.autograd.Function):
    @staticmethod
    def forward(ctx: _FlagContext, x: torch.Tensor, flag: torch.Tensor) -> object:
        keeps_flags_itself(ctx)
        ctx.set_materialize_grads(False)
        ctx.flag = flag
        return recorder.current().emit(ops.ONLY_IF, x, flag)

    @staticmethod
    def backward(ctx: _FlagContext, *cotangents: torch.Tensor) -> Cotangents:
        if cotangents[0] is None:
            return None, None
        flag, before = ctx.flag, flag_of(cotangents[0])
        flag = flag if before is None else flag & _with_rank(before, flag.ndim)
        result = _zero_unless(flag, cotangents[0])
        hand_on(earlier_steps(ctx)[:1], [result], [flag])
        return result, None


def only_if(flag: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """`x`, which gets no cotangent unless `flag` holds. The axes of `flag` are the first ones of `x`."""
    if not (x.dtype.is_floating_point or x.dtype.is_complex):
        return x
    marked: torch.Tensor = _OnlyIf.apply(x, flag)
    return marked


def either(test: torch.Tensor, chosen: torch.Tensor, otherwise: torch.Tensor) -> torch.Tensor:
    """`chosen if test else otherwise`. The other one gets no cotangent."""
    return torch.where(test, only_if(test, chosen), only_if(~test, otherwise))
