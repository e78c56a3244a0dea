"""The private primitives behind `mint.optim`, with which libraries write optimizers of their own."""

from collections.abc import Callable

from zoospore._eager.operators.optim.updates import moments
from zoospore._eager.operators.optim.updates.steps import apply
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._optimizers import base
from zoospore.ops import Primitive


def opt_init_args_register(fn: Callable[..., None]) -> Callable[..., None]:
    """As in MindSpore, it hides the signature of `fn`. Factories that inspect it count on that."""
    keeping_arguments = base.opt_init_args_register(fn)
    del vars(keeping_arguments)["__wrapped__"]
    return keeping_arguments


class AdamW(Primitive):
    """One update in place. `step` counts the updates before this one."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        max_v: Tensor,
        gradient: Tensor,
        step: Tensor,
        lr: float,
        beta1: float,
        beta2: float,
        decay: float,
        eps: float,
        amsgrad: bool = False,
        maximize: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:
        state, settings = [var, m, v, max_v if amsgrad else None], (lr, beta1, beta2, eps, decay, step + 1)
        apply("AdamW", moments.adam_w, state, -gradient if maximize else gradient, *settings)
        return var, m, v
