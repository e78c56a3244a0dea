"""An optimizer's rule, on the rows of a map tensor that a gradient holds."""

from collections.abc import Sequence

import torch

from zoospore._core.holder import wrap
from zoospore._eager.autodiff.keyed import MapGradient
from zoospore._eager.operators.optim.updates import descent, steps
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions.maps import access
from zoospore._extensions.maps.parameter import MapParameter
from zoospore._extensions.maps.table import Table


def _table_of(operator: str, weight: object) -> Table:
    if not isinstance(weight, MapParameter):
        raise TypeError(
            f"For '{operator}', a map gradient needs a MapParameter, not a {type(weight).__name__}."
        )
    return weight._table


def _groups(keys: torch.Tensor) -> torch.Tensor:
    """A position that the repeats of each key share. Unlike the distinct keys, it has a fixed shape."""
    return torch.searchsorted(keys.sort().values, keys)


def _summed(values: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(values).index_add(0, groups, values).index_select(0, groups)


def with_decay(operator: str, gradient: MapGradient, weight: Tensor, decay: Tensor | float) -> MapGradient:
    """Each key decays once, however often it was looked up."""
    keys = gradient.indices._data.long()
    rows = access.read(_table_of(operator, weight), keys)[0]
    share = rows / _summed(torch.ones_like(rows), _groups(keys))
    return gradient._with_values(descent.with_decay(operator, gradient.values, wrap(share), decay))


def apply(
    operator: str, rule: steps.Rule, state: Sequence[Tensor | None], gradient: MapGradient, *settings: object
) -> None:
    """Keys that the weight does not store, because a filter holds them back or they were erased, stay out."""
    keys = gradient.indices._data.long()
    tables = [None if part is None else _table_of(operator, part) for part in state]
    found = [None if table is None else access.read(table, keys) for table in tables]
    rows = [None if each is None else wrap(each[0]) for each in found]
    steps.apply(operator, rule, rows, wrap(_summed(gradient.values._data, _groups(keys))), *settings)
    is_stored = next(each[1] for each in found if each is not None)
    for table, updated in zip(tables, rows, strict=True):
        if table is not None and updated is not None:
            access.write(table, Table.put, keys, updated._data, is_stored)
