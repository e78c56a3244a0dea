"""The gradient of a weight whose rows are found by key, and so lie in no one tensor."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import NoReturn, cast

import torch

from zoospore._core import dtypes
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.holder import wrap
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.sparse import Sparse
from zoospore._eager.tensor.tensor import Tensor


class MapGradient(Sparse):
    """A row for each key that was looked up. Those of a repeated key add up."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        self._indices, self._values, self._shape = keys, values, values.shape[1:]

    def _coordinates(self) -> NoReturn:
        raise TypeError("The gradient of a MapParameter has no dense form. Use its get_data().")

    def get_keys(self) -> Tensor:
        """The keys, in the order of the lookups."""
        return self._indices

    def get_values(self) -> Tensor:
        """A row for each key."""
        return self._values

    def get_data(self) -> tuple[Tensor, Tensor]:
        """The keys and the rows."""
        return self._indices, self._values


class KeyedParameter(Parameter):
    """Its payload has the shape of one row, and stands for all of them on the tape."""

    key_dtype: dtypes.Type
    #: By the thread that did the lookups: their keys and cotangents, while a backward pass is collected.
    _arrivals: dict[int, list[tuple[torch.Tensor, torch.Tensor]]]

    def _tracked(self, keys: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """The rows of a vector of keys, on the tape."""
        thread, arrivals = threading.get_ident(), self._arrivals

        def backward(saved: Sequence[torch.Tensor], given: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            arrivals.get(thread, []).append((keys, given[0]))
            return [torch.zeros_like(saved[0])]

        return with_gradient([rows], [self._data], backward, alone=False)[0]

    def _collected(self) -> MapGradient:
        like = self._data
        nothing = like.new_zeros(0, dtype=self.key_dtype._torch), like.new_zeros((0, *like.shape))
        keys, rows = zip(*reversed(self._arrivals.pop(threading.get_ident()) or [nothing]), strict=True)
        return MapGradient(wrap(torch.cat(keys)), wrap(torch.cat(rows).to(like.dtype)))


class Collector:
    """Is made before a backward pass, to catch what reaches the keyed ones among the weights."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._weights = weights
        self._keyed = {id(weight): weight for weight in weights if isinstance(weight, KeyedParameter)}
        for weight in self._keyed.values():
            weight._arrivals[threading.get_ident()] = []

    def filled(self, gradients: list[Tensor]) -> list[Tensor]:
        """The gradients of the weights, with a MapGradient for each keyed one."""
        if not self._keyed:
            return gradients
        found = {key: cast(Tensor, weight._collected()) for key, weight in self._keyed.items()}
        return [found.get(id(weight), dense) for weight, dense in zip(self._weights, gradients, strict=True)]
