"""A gradient is a Tensor, a RowTensor with some rows of one, or a map's. These functions take all three."""

from collections.abc import Sequence
from typing import Any

from zoospore._eager.autodiff.keyed import MapGradient
from zoospore._eager.operators.optim.updates import descent, steps
from zoospore._eager.tensor.sparse import RowTensor
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions.maps import updates as maps


def unscaled(gradient: Any, reciprocal_scale: Any) -> Any:
    if isinstance(gradient, RowTensor | MapGradient):
        return gradient * reciprocal_scale
    return descent.unscaled(gradient, reciprocal_scale)


def with_decay(operator: str, gradient: Any, weight: Tensor, decay: Any) -> Any:
    """Of a RowTensor, only the rows that it holds decay."""
    if isinstance(gradient, RowTensor):
        values = descent.with_decay(operator, gradient.values, weight[gradient.indices], decay)
        return RowTensor(gradient.indices, values, gradient.shape)
    if isinstance(gradient, MapGradient):
        return maps.with_decay(operator, gradient, weight, decay)
    return descent.with_decay(operator, gradient, weight, decay)


def centralized(gradient: Any) -> Any:
    if isinstance(gradient, RowTensor | MapGradient):
        return gradient._with_values(descent.centralized(gradient.values))
    return descent.centralized(gradient)


def apply(
    operator: str, rule: steps.Rule, state: Sequence[Any], gradient: Any, *settings: Any, lazily: bool = True
) -> None:
    """Runs a rule. The rows that a RowTensor lacks stay as they are if `lazily`; else their gradient is 0."""
    if isinstance(gradient, MapGradient):
        if not lazily:
            raise TypeError(f"For '{operator}', a MapParameter is updated only with use_lazy=True.")
        maps.apply(operator, rule, state, gradient, *settings)
    elif not isinstance(gradient, RowTensor):
        steps.apply(operator, rule, state, gradient, *settings)
    elif lazily:
        steps.apply_to_rows(operator, rule, state, gradient.values, gradient.indices, *settings)
    else:
        steps.apply(operator, rule, state, gradient.to_dense(), *settings)
