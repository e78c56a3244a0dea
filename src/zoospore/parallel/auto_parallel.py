"""The parallel settings as methods of a wrapper around the outermost Cell or function."""

from collections.abc import Callable
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, context
from zoospore._distributed import groups
from zoospore._distributed.settings import ParallelMode, set_auto_parallel_context

__all__ = ["AutoParallel"]


class AutoParallel(Cell):
    """Runs `network`. On several ranks, it switches the process to GRAPH_MODE and the semi-automatic mode."""

    def __init__(self, network: Callable[..., Any], parallel_mode: str = "semi_auto") -> None:
        super().__init__(auto_prefix=False)
        modes = ("semi_auto", "sharding_propagation", "recursive_programming")
        self.network = network
        self._parallel_mode = checks.one_of("AutoParallel", "parallel_mode", parallel_mode, modes)
        if groups.job_size() > 1:
            set_auto_parallel_context(parallel_mode=ParallelMode.SEMI_AUTO_PARALLEL)
            context.set_context(mode=context.GRAPH_MODE)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        return self.network(*args, **kwargs)

    def dataset_strategy(self, config: Any) -> None:
        """What each rank loads: "data_parallel", "full_batch", or a tuple or Layout for each input."""
        set_auto_parallel_context(dataset_strategy=config)

    def pipeline(
        self,
        stages: int = 1,
        output_broadcast: bool = False,
        interleave: bool = False,
        scheduler: str = "1f1b",
    ) -> None:
        """Keeps the settings. Several stages on several ranks are an error."""
        set_auto_parallel_context(
            pipeline_stages=stages,
            pipeline_result_broadcast=output_broadcast,
            pipeline_interleave=interleave,
            pipeline_scheduler=scheduler,
        )

    def hsdp(self, shard_size: int = -1, threshold: int = 64, optimizer_level: str = "level1") -> None:
        """Shards weights and optimizer state of at least `threshold` KiB over `shard_size` ranks."""
        set_auto_parallel_context(
            enable_parallel_optimizer=True,
            parallel_optimizer_config={
                "optimizer_weight_shard_size": shard_size,
                "parallel_optimizer_threshold": threshold,
                "optimizer_level": optimizer_level,
            },
        )

    def comm_fusion(self, config: dict[str, Any]) -> None:
        """Keeps the settings, which change no result."""
        set_auto_parallel_context(comm_fusion=config)
