"""How such layers are to be split among ranks."""

from collections.abc import Callable
from dataclasses import dataclass

from zoospore._cell.cell import Cell
from zoospore._distributed import groups, settings

# fmt: off
__all__ = [
    "MoEConfig", "MoEParallelConfig", "OpParallelConfig", "TransformerOpParallelConfig", "_check_config",
    "_check_moe_config", "_get_lambda_func", "default_dpmp_config", "default_moe_config",
    "default_transformer_config",
]
# fmt: on


@dataclass
class OpParallelConfig:
    data_parallel: int = 1
    model_parallel: int = 1


@dataclass
class MoEParallelConfig(OpParallelConfig):
    expert_parallel: int = 1

    @property
    def dpmp(self) -> OpParallelConfig:
        return OpParallelConfig(self.data_parallel, self.model_parallel)


@dataclass
class TransformerOpParallelConfig(MoEParallelConfig):
    pipeline_stage: int = 1
    micro_batch_num: int = 1
    recompute: bool = False

    dp_mp_config = MoEParallelConfig.dpmp

    @property
    def moe_parallel_config(self) -> MoEParallelConfig:
        return MoEParallelConfig(self.data_parallel, self.model_parallel, self.expert_parallel)


@dataclass
class MoEConfig:
    expert_num: int = 1


default_dpmp_config = OpParallelConfig()
default_moe_config = MoEConfig()
default_transformer_config = TransformerOpParallelConfig()


def _check_config(config: OpParallelConfig) -> None:
    needed, ranks = config.data_parallel * config.model_parallel, groups.place().size
    if settings.is_automatic() and needed > ranks:
        raise ValueError(f"{config} needs {needed} ranks, but there are {ranks}.")


def _check_moe_config(moe_config: MoEConfig, parallel_config: OpParallelConfig) -> None:
    ranks = getattr(parallel_config, "expert_parallel", 1)
    if moe_config.expert_num % ranks:
        raise ValueError(f"{moe_config.expert_num} experts cannot be divided among {ranks} ranks.")


def _get_lambda_func(total_layer: int | None = None) -> Callable[..., None]:
    """A function that gives a stack's layer its pipeline stage, and has it recomputed if that is asked."""

    def configure(
        network: Cell, layer_id: int, offset: int, parallel_config: TransformerOpParallelConfig, layers: int
    ) -> None:
        if (stages := parallel_config.pipeline_stage) > 1:
            per_stage = max((total_layer or layers) // stages, 1)
            network.pipeline_stage = min((layer_id + offset) // per_stage, stages - 1)
        if parallel_config.recompute:
            network.recompute()

    return configure
