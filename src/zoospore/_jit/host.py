"""Python that runs on real values: at once in eager mode, and at each call of a graph."""

from collections.abc import Callable, Sequence
from functools import partial

import torch

from zoospore._core import operator_log, staging
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._jit.tracing import recorder

Function = Callable[..., Sequence[torch.Tensor]]


def call(
    function: Function, payloads: Sequence[torch.Tensor], types: Sequence[TensorType]
) -> Sequence[torch.Tensor]:
    """`function(*payloads)`, which gives fresh tensors of these types and keeps none of its operands."""
    operands = [payload.detach() for payload in payloads]
    if staging.state.tracer is None:
        return operator_log.one_step(lambda given: function(*given), operands, again=None)
    results: list[torch.Tensor] = recorder.current().emit(ops.HOST, *operands, function=function, types=types)
    return results


def observe(
    look: Callable[[torch.Tensor], None], payload: torch.Tensor, wanted: Callable[[], bool] = lambda: True
) -> None:
    """Gives `look` a copy of the values if they are `wanted`. A graph does so once its call has succeeded."""

    def prepare(values: torch.Tensor) -> Callable[[], None]:
        return partial(look, values.to("cpu", copy=True)) if wanted() else lambda: None

    if staging.state.tracer is None:
        prepare(payload.detach())()
    else:
        recorder.current().emit(ops.PRINT, payload.detach(), render=prepare)


def holds(condition: torch.Tensor, reason: str) -> bool:
    """Whether a 0-d condition holds. A graph takes it that it does, and hands over to eager mode if not."""
    if staging.state.tracer is None:
        return bool(condition)
    recorder.current().emit(ops.CHECK, condition, reason=reason)
    return True
