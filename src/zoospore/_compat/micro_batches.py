"""The Cells with which libraries split a batch into micro-batches."""

from collections.abc import Mapping

from zoospore import nn
from zoospore._distributed.settings import get_auto_parallel_context
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._training.wrappers import GradAccumulationCell, piece_of_batch


class MicroBatch(nn.Cell):
    """Piece `i` of each input."""

    def __init__(self, micro_size: int) -> None:
        super().__init__()
        self.micro_size = micro_size

    def construct(self, i: int, *inputs: Tensor) -> tuple[Tensor, ...]:
        return piece_of_batch("_MicroBatch", inputs, self.micro_size, i)


class PipelineCell(GradAccumulationCell):
    """A pipeline of one stage, which is the sum over its micro-batches."""

    def __init__(
        self,
        network: nn.Cell,
        micro_size: int,
        stage_config: Mapping[str, int] | None = None,
        segment_config: Mapping[str, int] | None = None,
    ) -> None:
        if (
            get_auto_parallel_context("pipeline_stages") > 1
            or any((stage_config or {}).values())
            or segment_config
        ):
            raise NotImplementedError("For 'PipelineCell', zoospore offers only one stage.")
        super().__init__(network, micro_size)
