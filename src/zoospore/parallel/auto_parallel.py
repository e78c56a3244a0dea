"""The parallel settings as methods of a wrapper around the outermost Cell or function."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks, staging
from zoospore._distributed import groups, settings
from zoospore._distributed.layouts import Blocks
from zoospore._distributed.settings import ParallelMode
from zoospore._distributed.slices import SliceUsedEagerly
from zoospore._eager.tensor.tensor import Tensor

__all__ = ["AutoParallel"]

_MODES = ("semi_auto", "sharding_propagation", "recursive_programming")


@staging.opaque
def _apply(own: settings.Settings) -> None:
    if groups.job_size() == 1:
        return
    groups.connected("AutoParallel", None)
    if staging.state.tracer is None or (staging.state.falling_back and not settings.is_scoped()):
        raise SliceUsedEagerly("the network of an AutoParallel")
    settings.require(own)


class AutoParallel(Cell):
    """Runs `network`. On several ranks, a graph that calls it is split by the settings of this wrapper.

    They change nothing for any other network. It is compiled in either mode, as is any Cell around it.
    """

    def __init__(self, network: Callable[..., object], parallel_mode: str = "semi_auto") -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self._parallel_mode = checks.one_of("AutoParallel", "parallel_mode", parallel_mode, _MODES)
        self._needs_graph = self._is_split_with_parents = groups.job_size() > 1
        self._settings: settings.Settings = {"parallel_mode": ParallelMode.SEMI_AUTO_PARALLEL}
        if parallel_mode != "semi_auto":
            self._set(parallel_mode=ParallelMode.AUTO_PARALLEL, search_mode=parallel_mode)

    def construct(self, *args: object, **kwargs: object) -> object:
        _apply(self._settings)
        return self.network(*args, **kwargs)

    def _set(self, **changes: object) -> None:
        self._settings = settings.changed(self._settings, **changes)

    def _set_file(self, setting: str, file_path: str | os.PathLike[str]) -> None:
        if not isinstance(file_path, str | os.PathLike):
            raise TypeError(f"For 'AutoParallel', 'file_path' must be a str, but got {file_path!r}.")
        self._set(**{setting: os.fspath(file_path)})

    def dataset_strategy(self, config: str | Sequence[Blocks]) -> None:
        """What each rank loads: "data_parallel", "full_batch", or a tuple or Layout for each input."""
        self._set(dataset_strategy=config)

    def pipeline(
        self,
        stages: int = 1,
        output_broadcast: bool = False,
        interleave: bool = False,
        scheduler: str = "1f1b",
    ) -> None:
        """Divides the ranks into stages. All get the results, and stages with several segments interleave."""
        self._set(
            pipeline_stages=stages,
            pipeline_result_broadcast=output_broadcast,
            pipeline_interleave=interleave,
            pipeline_scheduler=scheduler,
        )

    def get_pipeline_stages(self) -> object:
        """How many stages `pipeline` has asked for."""
        return self._settings.get("pipeline_stages", 1)

    def hsdp(self, shard_size: int = -1, threshold: int = 64, optimizer_level: str = "level1") -> None:
        """Shards weights and optimizer state of at least `threshold` KiB over `shard_size` ranks."""
        self._set(
            enable_parallel_optimizer=True,
            parallel_optimizer_config={
                "optimizer_weight_shard_size": shard_size,
                "parallel_optimizer_threshold": threshold,
                "optimizer_level": optimizer_level,
            },
        )

    def save_param_strategy_file(self, file_path: str) -> None:
        """Has the compiler write how each Parameter of this rank's stage is split."""
        self._set_file("strategy_ckpt_save_file", file_path)

    def load_param_strategy_file(self, file_path: str) -> None:
        """Splits the Parameters that the file lists as it says."""
        self._set_file("strategy_ckpt_load_file", file_path)

    def save_operator_strategy_file(self, file_path: str) -> None:
        """Has the compiler write what it has chosen for a training step, as JSON."""
        self._set_file("operator_strategy_save_file", file_path)

    def load_operator_strategy_file(self, file_path: str) -> None:
        """Takes the choice in such a file in the place of a search."""
        self._set_file("operator_strategy_load_file", file_path)

    def set_group_ckpt_save_file(self, file_path: str) -> None:
        """Has the compiler write which ranks hold the same slices as this one."""
        self._set_file("group_ckpt_save_file", file_path)

    def _watch_norms(self, show: Callable[[str, Tensor], object]) -> None:
        if not isinstance(self.network, Cell):
            raise TypeError("For 'AutoParallel', the norms of gradients need a Cell, not a function.")

        def hook(name: str, gradient: Tensor) -> None:
            show(name, ops.sqrt(ops.square(gradient.float()).sum()))

        for weight in self.network.trainable_params():
            weight.register_hook(partial(hook, weight.name))

    def print_local_norm(self) -> None:
        """Prints the norm of each weight's gradient. It is that of the whole gradient, over all ranks."""
        self._watch_norms(lambda name, norm: ops.print_(f"local norm of {name}:", norm))

    def dump_local_norm(self, file_path: str) -> None:
        """Saves those norms below `rank_N` in this folder, as `ops.TensorDump` does."""
        folder = Path(file_path, f"rank_{groups.place().rank}").absolute()
        prefix, dump = os.path.join(folder, "local_norm__"), ops.TensorDump()
        self._watch_norms(lambda name, norm: dump(prefix + name, norm))

    def no_init_parameters_in_compile(self) -> None:
        """Changes nothing: tracing never needs a Parameter's values, and a rank draws only its part."""

    def disable_strategy_file_only_for_trainable_params(self) -> None:
        """Changes nothing: a strategy file always lists every Parameter."""

    def comm_fusion(self, config: Mapping[str, object]) -> None:
        """Keeps the settings, which change no result. The compiler makes buckets by size."""
        self._set(comm_fusion=config)

    def transformer_opt(self, file_path: str | None) -> None:
        """Checks that the file is JSON. Its switches tune Ascend's overlaps, and change no result."""
        if file_path and not isinstance(json.loads(Path(file_path).read_bytes()), dict):
            raise ValueError(f"For 'transformer_opt', {file_path!r} must hold a JSON object.")

    def enable_gradients_mean(self) -> None:
        """Keeps the setting. Gradients are those of one process with the whole batch, whatever it says."""
        self._set(gradients_mean=True)

    def enable_fp32_communication(self) -> None:
        """Keeps the setting. Between CPUs, 16-bit values are always summed in float32."""
        self._set(force_fp32_communication=True)

    def disable_gradient_fp32_sync(self) -> None:
        """Keeps the setting. Gradients always travel in the dtype that they are computed in."""
        self._set(gradient_fp32_sync=False)

    def disable_loss_repeated_mean(self) -> None:
        """Keeps the setting. A loss that several ranks repeat always counts once."""
        self._set(loss_repeated_mean=False)
