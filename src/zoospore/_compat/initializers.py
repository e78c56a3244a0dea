"""What libraries use of `common.initializer` to define initialisers of their own."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import numpy.typing as npt

from zoospore._eager.tensor.initializers import BY_NAME, Initializer, Normal, Uniform

_I = TypeVar("_I", bound=type[Initializer])


def register(*aliases: str) -> Callable[[_I], _I]:
    """A decorator after which `initializer` knows a class by name. A name that is taken stays as it is."""

    def add(kind: _I) -> _I:
        for name in (kind.__name__.lower(), *aliases):
            BY_NAME.setdefault(name, kind)
        return kind

    return add


def random_uniform(a: float, b: float, shape: Sequence[int]) -> npt.NDArray[np.float32]:
    Uniform((b - a) / 2)(values := np.empty(shape, np.float32))
    values += (a + b) / 2
    return values


def random_normal(mean: float, sigma: float, shape: Sequence[int]) -> npt.NDArray[np.float32]:
    Normal(sigma, mean)(values := np.empty(shape, np.float32))
    return values
