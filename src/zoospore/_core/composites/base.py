"""A composite has three forms: a node, the library's fused kernel, and a reference made of plain operators.

The reference serves second derivatives, `vmap`, sharding, export, and any back end without a kernel.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, ParamSpec, Protocol, TypeVar, cast

import torch

from zoospore._core import library, staging, tape
from zoospore._core.torch_private import materialised, run_backward

_P = ParamSpec("_P")
_R = TypeVar("_R")
Results = torch.Tensor | Sequence[torch.Tensor]
Gradients = Sequence[torch.Tensor | None]

#: By the operator of its node.
COMPOSITES: dict[object, "Composite[..., Results]"] = {}


class Call(Protocol):
    """What the tape remembers of a call. The operands are tensors or None; the settings are keywords."""

    saved_tensors: tuple[torch.Tensor | None, ...]
    needs_input_grad: tuple[bool, ...]
    settings: dict[str, object]

    def save_for_backward(self, *tensors: torch.Tensor | None) -> None: ...
    def set_materialize_grads(self, value: bool) -> None: ...


#: From the call and the first result's cotangent to the operands' gradients. None leaves it to the reference.
Gradient = Callable[[Call, torch.Tensor], Gradients | None]


def listed(results: Results) -> Sequence[torch.Tensor]:
    return [results] if isinstance(results, torch.Tensor) else results


def pull_back(
    function: Callable[..., Results],
    operands: Sequence[torch.Tensor | None],
    wanted: Sequence[bool],
    cotangents: Gradients,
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
        results = listed(function(*(points.get(at, x) for at, x in enumerate(operands))))
    pairs = zip(results, cotangents, strict=False)
    live = [(y, materialised(g)) for y, g in pairs if g is not None and y.requires_grad]
    if not live:
        return [None] * len(operands)
    ends, seeds = zip(*live, strict=True)
    found = run_backward(
        ends, seeds, [*points.values()], keep_graph=differentiable, differentiable=differentiable
    )
    by_position = dict(zip(points, found, strict=True))
    return [by_position.get(at) for at in range(len(operands))]


class Composite(Generic[_P, _R]):
    """The operands are tensors or None, and the settings are keywords.

    `kernel` runs the node where a back end has nothing better; but if `suits_library` denies the node's
    arguments, the back end compiles the reference. Eager mode runs `fused`, which the tape can differentiate
    once, or else the kernel with `gradient`. That finds the operands and then the results among the saved
    tensors, or what `saves` makes of them.
    """

    def __init__(
        self,
        schema: str,
        reference: Callable[_P, _R],
        fused: Callable[_P, _R] | None = None,
        gradient: Gradient | None = None,
        kernel: Callable[_P, _R] | None = None,
        suits_library: Callable[..., bool] = lambda *_, **__: True,
        saves: Callable[..., Gradients] = lambda *tensors: tensors,
    ) -> None:
        self.reference, self.suits_library, self._saves = reference, suits_library, saves
        self.fused, self._kernel = fused, kernel or fused or reference
        self._gradient: Gradient = gradient or (lambda *_: None)
        self._saves_results = gradient is not None
        self.name = schema.partition("(")[0]
        self.operator = library.define(schema)(self._kernel)
        COMPOSITES[self.operator] = cast("Composite[..., Results]", self)
        torch.library.register_autograd(self.operator, self._backward, setup_context=self._remember)

    def _remember(
        self, ctx: Call, inputs: Gradients, output: Results, keyword_only_inputs: object = None
    ) -> None:
        ctx.settings = cast(dict[str, object], keyword_only_inputs or {})
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*self._saves(*inputs, *(listed(output) if self._saves_results else ())))

    def _backward(self, call: Call, *cotangents: torch.Tensor | None) -> Gradients:
        first, *others = cotangents
        is_alone = all(other is None for other in others)
        if first is None and is_alone:
            return (None,) * len(call.needs_input_grad)
        if first is not None and is_alone and (found := self._gradient(call, materialised(first))):
            return tuple(found)
        reference = partial(COMPOSITES[self.operator].reference, **call.settings)
        operands = call.saved_tensors[: len(call.needs_input_grad)]
        return tuple(pull_back(reference, operands, call.needs_input_grad, cotangents))

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        if staging.state.tracer is None:
            if self.fused is not None:
                return (self.fused if is_first_order() else self.reference)(*args, **kwargs)
            if not (torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in args)):
                return self._kernel(*args, **kwargs)
        result: _R = self.operator(*args, **kwargs)
        return result


def is_first_order() -> bool:
    """Whether a kernel will do that can be differentiated only once."""
    return tape.state.tape.depth < 2
