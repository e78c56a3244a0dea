"""Cells that run a network on pieces of its batch."""

import operator
from collections.abc import Mapping, Sequence

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._distributed import accumulators
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.distribution import micro_batches


def _piece(name: str, inputs: Sequence[Tensor], count: int, at: int) -> tuple[Tensor, ...]:
    for each in inputs:
        if not each.ndim or each.shape[0] % count:
            raise ValueError(f"For '{name}', an input of shape {each.shape} has no {count} equal pieces.")
    return tuple(each.reshape((count, -1, *each.shape[1:]))[at] for each in inputs)


def micro_batch(name: str, inputs: Sequence[Tensor], count: int, at: int) -> tuple[Tensor, ...]:
    accumulators.note_micro_batch()
    return _piece(name, inputs, count, at)


def _added(total: object, more: object) -> object:
    if isinstance(total, tuple | list) and isinstance(more, tuple | list):
        return tuple([_added(*pair) for pair in zip(total, more, strict=True)])
    return operator.add(total, more)


def _sum(outputs: Sequence[object]) -> object:
    total = outputs[0]
    for more in outputs[1:]:
        total = _added(total, more)
    return total


def _checked(name: str, network: Cell, argument: str, count: int) -> int:
    if not callable(network):
        raise TypeError(f"For '{name}', 'network' must be a Cell, but got {type(network).__name__}.")
    return checks.integer(name, argument, count, 1)


class MicroBatchInterleaved(Cell):
    """The sum of the network's outputs for `interleave_num` equal pieces of the batch."""

    def __init__(self, network: Cell, interleave_num: int = 2) -> None:
        super().__init__(auto_prefix=False)
        self.interleave_num = _checked(self.cls_name, network, "interleave_num", interleave_num)
        self.network = network

    def construct(self, *inputs: Tensor) -> object:
        count = self.interleave_num
        return _sum([self.network(*_piece(self.cls_name, inputs, count, at)) for at in range(count)])


class GradAccumulationCell(Cell):
    """The sum of the network's outputs for `micro_size` equal pieces of the batch.

    In a graph that is split among ranks, each piece's backward pass follows its forward pass.
    """

    def __init__(self, network: Cell, micro_size: int) -> None:
        super().__init__(auto_prefix=False)
        self.micro_size = _checked(self.cls_name, network, "micro_size", micro_size)
        self.network = network

    def construct(self, *inputs: Tensor) -> object:
        count = self.micro_size
        if micro_batches.can_roll(inputs, count):
            return micro_batches.summed(self.network, inputs, count)
        return _sum([self.network(*micro_batch(self.cls_name, inputs, count, at)) for at in range(count)])


class PipelineCell(GradAccumulationCell):
    """The sum of the network's outputs for `micro_size` micro-batches, which go through the stages in turn.

    The two configs set `pipeline_stage` and `pipeline_segment` of the Cells that they name.
    """

    def __init__(
        self,
        network: Cell,
        micro_size: int,
        stage_config: Mapping[str, int] | None = None,
        segment_config: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(network, micro_size)
        cells = dict(network.cells_and_names()) if stage_config or segment_config else {}
        for attribute, config in (("pipeline_stage", stage_config), ("pipeline_segment", segment_config)):
            if unknown := sorted(set(config or ()) - set(cells)):
                raise KeyError(
                    f"For '{self.cls_name}', the network has no {unknown}, but has {[*cells][1:]}."
                )
            for name, number in (config or {}).items():
                setattr(cells[name], attribute, checks.integer(self.cls_name, attribute, number, 0))


class Pipeline(PipelineCell):
    """`PipelineCell`, under the name that `parallel.nn` gives it."""


class PipelineGradReducer(Cell):
    """Divides a pipeline's gradients by `scale_sense`. They are already summed over all that has a share."""

    def __init__(
        self, parameters: Sequence[Parameter], scale_sense: float = 1.0, opt_shard: bool | None = None
    ) -> None:
        super().__init__(auto_prefix=False)
        self.count, self.opt_shard = len(parameters), opt_shard
        self.scale_sense = Parameter(Tensor(scale_sense, dtypes.float32), "scale_sense", requires_grad=False)

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if len(grads) != self.count:
            raise ValueError(f"For '{self.cls_name}', expected {self.count} gradients, but got {len(grads)}.")
        return tuple([(grad / self.scale_sense).astype(grad.dtype) for grad in grads])
