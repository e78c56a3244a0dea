"""The private classes around MindSpore's Tensor, on which libraries build tensors of their own."""

from abc import ABCMeta
from dataclasses import dataclass, field, replace
from typing import Self

from zoospore._eager.tensor.tensor import Tensor

#: The base that is written in C++. Programs that replace Tensor's methods call this one's, and tell its
#: instances from Tensors. So it is a sibling with the same members, of which a Tensor counts as an instance.
TensorPy = ABCMeta("TensorPy", Tensor.__bases__, {**vars(Tensor), "__module__": __name__})
TensorPy.register(Tensor)


class TensorMeta(type):
    """A base for the metaclasses of Tensor's subclasses. Tensor has none, as it would slow `isinstance`."""


class StubTensor:
    """Once a result that was still being computed. Nothing is one now, in MindSpore either."""


@dataclass
class ParamInfo:
    """The name and flags of a weight, for the `param_info` of a Parameter or of any other Tensor."""

    name: str = "Parameter"
    requires_grad: bool = True
    layerwise_parallel: bool = False
    parallel_optimizer: bool = True
    comm_fusion: int = 1
    key: int | None = None
    parameter_shape: list[int] = field(default_factory=list)

    def clone(self) -> Self:
        return replace(self)
