"""A composite has three forms: a node, the library's fused kernel, and a reference made of plain operators.

The reference serves second derivatives, `vmap`, sharding, export, and any back end without a kernel.
"""

from collections.abc import Callable, Sequence
from typing import Generic, ParamSpec, Protocol, TypeVar, cast

import torch

from zoospore._core import library, staging, tape
from zoospore._core.torch_private import OpOverload, materialised, run_backward

_P = ParamSpec("_P")
_R = TypeVar("_R")
Results = torch.Tensor | Sequence[torch.Tensor]
Gradients = Sequence[torch.Tensor | None]

#: The reference of each composite's operator.
REFERENCES: dict[OpOverload, Callable[..., Results]] = {}


class Call(Protocol):
    """What the tape remembers of a call. The operands are tensors or None; the settings are keywords."""

    saved_tensors: tuple[torch.Tensor | None, ...]
    needs_input_grad: tuple[bool, ...]
    settings: dict[str, object]

    def save_for_backward(self, *tensors: torch.Tensor | None) -> None: ...


#: From the call and the results' cotangents to the operands' gradients.
Gradient = Callable[[Call, Sequence[torch.Tensor]], Gradients]


def _listed(results: Results) -> Sequence[torch.Tensor]:
    return [results] if isinstance(results, torch.Tensor) else results


def pull_back(
    function: Callable[..., Results],
    operands: Sequence[torch.Tensor | None],
    wanted: Sequence[bool],
    cotangents: Sequence[torch.Tensor],
) -> Gradients:
    """The gradients of the wanted operands, from a new run of the function."""
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        # A point of its own for each, since one tensor may be several operands, or another's source.
        points = {
            at: x.view_as(x) if x.requires_grad else x.detach().requires_grad_()
            for at, x in enumerate(operands)
            if x is not None and wanted[at]
        }
        results = _listed(function(*(points.get(at, x) for at, x in enumerate(operands))))
    live = [(y, materialised(g)) for y, g in zip(results, cotangents, strict=False) if y.requires_grad]
    if not live:
        return [None] * len(operands)
    ends, seeds = zip(*live, strict=True)
    found = run_backward(
        ends, seeds, [*points.values()], keep_graph=differentiable, differentiable=differentiable
    )
    by_position = dict(zip(points, found, strict=True))
    return [by_position.get(at) for at in range(len(operands))]


def by_reference(
    reference: Callable[..., Results], call: Call, cotangents: Sequence[torch.Tensor]
) -> Gradients:
    operands = call.saved_tensors[: len(call.needs_input_grad)]
    return pull_back(lambda *xs: reference(*xs, **call.settings), operands, call.needs_input_grad, cotangents)


class Composite(Generic[_P, _R]):
    """`fused` has to be differentiable once. A back end with nothing better runs `kernel`, or that.

    `gradient` finds the results after the operands among the saved tensors.
    """

    def __init__(
        self,
        schema: str,
        reference: Callable[_P, _R],
        fused: Callable[_P, _R] | None = None,
        gradient: Gradient | None = None,
        kernel: Callable[_P, _R] | None = None,
    ) -> None:
        self.reference, self.fused = reference, fused or reference
        self.operator = library.define(schema)(kernel or self.fused)
        REFERENCES[self.operator] = plain = cast(Callable[..., Results], reference)

        def remember(
            ctx: Call,
            inputs: Sequence[torch.Tensor | None],
            output: Results,
            keyword_only_inputs: object = None,
        ) -> None:
            ctx.settings = cast(dict[str, object], keyword_only_inputs or {})
            ctx.save_for_backward(*inputs, *(_listed(output) if gradient else ()))

        def backward(call: Call, *cotangents: torch.Tensor) -> Gradients:
            return tuple(gradient(call, cotangents) if gradient else by_reference(plain, call, cotangents))

        torch.library.register_autograd(self.operator, backward, setup_context=remember)

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        if staging.state.tracer is not None:
            result: _R = self.operator(*args, **kwargs)
            return result
        return (self.fused if tape.state.tape.depth < 2 else self.reference)(*args, **kwargs)
