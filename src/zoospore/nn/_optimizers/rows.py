"""A gradient is a Tensor, or a RowTensor that holds some rows of one. These functions take both."""

from collections.abc import Sequence
from typing import Any

from zoospore._eager.operators.optim.updates import descent, steps
from zoospore._eager.tensor.sparse import RowTensor
from zoospore._eager.tensor.tensor import Tensor


def unscaled(gradient: Any, reciprocal_scale: Any) -> Any:
    if isinstance(gradient, RowTensor):
        return gradient * reciprocal_scale
    return descent.unscaled(gradient, reciprocal_scale)


def with_decay(operator: str, gradient: Any, weight: Tensor, decay: Any) -> Any:
    """Of a RowTensor, only the rows that it holds decay."""
    if isinstance(gradient, RowTensor):
        values = descent.with_decay(operator, gradient.values, weight[gradient.indices], decay)
        return RowTensor(gradient.indices, values, gradient.shape)
    return descent.with_decay(operator, gradient, weight, decay)


def centralized(gradient: Any) -> Any:
    if isinstance(gradient, RowTensor):
        return RowTensor(gradient.indices, descent.centralized(gradient.values), gradient.shape)
    return descent.centralized(gradient)


def apply(
    operator: str, rule: steps.Rule, state: Sequence[Any], gradient: Any, *settings: Any, lazily: bool = True
) -> None:
    """Runs a rule. The rows that a RowTensor lacks stay as they are if `lazily`; else their gradient is 0."""
    if not isinstance(gradient, RowTensor):
        steps.apply(operator, rule, state, gradient, *settings)
    elif lazily:
        steps.apply_to_rows(operator, rule, state, gradient.values, gradient.indices, *settings)
    else:
        steps.apply(operator, rule, state, gradient.to_dense(), *settings)
