"""Lets eager optimizers reach a back end's kernels, which lie in a layer that they cannot import."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

#: The rate, the two betas, epsilon and the decay. Each is a number or a 0-d tensor.
AdamSettings = tuple[float | Tensor, float | Tensor, float | Tensor, float | Tensor, float | Tensor]


@dataclass
class _Kernels:
    #: `(w, g, m, v, settings)`: Adam with decoupled decay and no bias correction. False if it did nothing.
    adam: Callable[[Tensor, Tensor, Tensor, Tensor, AdamSettings], bool] = lambda *_: False


kernels = _Kernels()
