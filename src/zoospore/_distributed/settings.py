"""The settings of parallel training. With one rank every mode computes the same, so all are accepted."""

import copy
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

from zoospore._core import checks, staging
from zoospore._core.notices import warn_once
from zoospore._distributed import groups
from zoospore._distributed.layouts import Layout


class ParallelMode:
    """The values of `parallel_mode` in `set_auto_parallel_context`, which are strings.

    In STAND_ALONE, the default, nothing is exchanged unasked. In DATA_PARALLEL each rank has the whole
    network and its own batches, and a training step joins their gradients. HYBRID_PARALLEL is the same, for
    networks that split their `layerwise_parallel` Parameters by hand. SEMI_AUTO_PARALLEL splits a graph as
    its `shard` calls say, and AUTO_PARALLEL also chooses the splits that are not given.

    Examples:
        >>> ms.ParallelMode.DATA_PARALLEL
        'data_parallel'
    """

    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"
    MODE_LIST: ClassVar = [STAND_ALONE, DATA_PARALLEL, HYBRID_PARALLEL, SEMI_AUTO_PARALLEL, AUTO_PARALLEL]


_AUTOMATIC = (ParallelMode.SEMI_AUTO_PARALLEL, ParallelMode.AUTO_PARALLEL)
_CHOICES = {
    "parallel_mode": ParallelMode.MODE_LIST,
    "search_mode": ("recursive_programming", "dynamic_programming", "sharding_propagation"),
    "communi_parallel_mode": ("all_group_parallel", "same_server_group_parallel", "no_group_parallel"),
}
_SET = "set_auto_parallel_context"
_OPTIMIZER_CONFIG = {
    "gradient_accumulation_shard": False,
    "optimizer_level": "level1",
    "optimizer_weight_shard_size": -1,
    "parallel_optimizer_threshold": 64,
}
_LEAST = {"device_num": 1, "global_rank": 0, "pipeline_stages": 1, "grad_accumulation_step": 1}


#: Settings by name.
Settings = Mapping[str, object]


class _Scope(threading.local):
    #: Those of the network that this thread compiles, which come before the process's.
    own: Settings = MappingProxyType({})


_scope = _Scope()


class Rescoped(BaseException):
    """Ends a trace that has met a network with settings of its own. It is to start again under those."""

    def __init__(self, own: Settings) -> None:
        super().__init__()
        self.own = own


@contextmanager
def scoped(own: Settings) -> Iterator[None]:
    before, _scope.own = _scope.own, own
    try:
        yield
    finally:
        _scope.own = before


def is_scoped() -> bool:
    return bool(_scope.own)


@staging.opaque
def require(own: Settings) -> None:
    """For a network that is being traced."""
    if _scope.own and _scope.own != own:
        raise ValueError("One graph has two networks whose AutoParallel settings differ. Wrap them in one.")
    if not _scope.own:
        raise Rescoped(own)


class _Table:
    """Settings that keep the type of their default. One whose default is None takes any value."""

    def __init__(self, noun: str, **defaults: Any) -> None:
        self.noun, self.defaults, self.given = noun, defaults, dict[str, Any]()

    def _default(self, operator: str, key: str) -> Any:
        if key not in self.defaults:
            raise ValueError(f"For '{operator}', {key!r} is not a known setting.")
        return self.defaults[key]

    def __getitem__(self, key: str) -> Any:
        if self is _parallel and key in _scope.own:
            return _scope.own[key]
        return self.given[key] if key in self.given else copy.deepcopy(self._default(f"get_{self.noun}", key))

    def check(self, changes: Mapping[str, object]) -> None:
        operator = f"set_{self.noun}"
        staging.eager_only(f"{operator} changes the settings")
        for key, value in changes.items():
            kind = type(self._default(operator, key))
            if kind is int:
                checks.integer(operator, key, value, _LEAST.get(key))
            elif kind in (bool, str, dict) and not isinstance(value, kind):
                raise TypeError(f"For '{operator}', {key!r} must be a {kind.__name__}, but got {value!r}.")
            if key in _CHOICES:
                checks.one_of(operator, key, value, _CHOICES[key])

    def update(self, changes: dict[str, object]) -> None:
        self.check(changes)
        before, self.given = self.given, self.given | changes
        try:
            refuse_unoffered(groups.job_size())
        except NotImplementedError:
            self.given = before
            raise


_parallel = _Table(
    "auto_parallel_context",
    all_reduce_fusion_config=[],
    auto_pipeline=False,
    comm_fusion={"openstate": True}
    | {name: {"mode": "auto", "config": None} for name in ("allreduce", "allgather", "reducescatter")},
    communi_parallel_mode="all_group_parallel",
    dataset_strategy=None,
    device_num=1,
    dump_device_local_norm=False,
    dump_local_norm=False,
    dump_local_norm_path="",
    enable_alltoall=False,
    enable_parallel_optimizer=False,
    force_fp32_communication=False,
    full_batch=False,
    global_rank=0,
    grad_accumulation_step=1,
    gradient_fp32_sync=True,
    gradients_mean=False,
    group_ckpt_save_file="",
    loss_repeated_mean=True,
    operator_strategy_load_file="",
    operator_strategy_save_file="",
    optimizer_weight_shard_aggregated_save=False,
    optimizer_weight_shard_size=-1,
    parallel_mode=ParallelMode.STAND_ALONE,
    parallel_optimizer_config={},
    parameter_broadcast=False,
    pipeline_config={},
    pipeline_interleave=False,
    pipeline_result_broadcast=False,
    pipeline_scheduler="1f1b",
    pipeline_segments=1,
    pipeline_stages=1,
    search_mode="recursive_programming",
    sharding_propagation=False,
    strategy_ckpt_config={"load_file": "", "save_file": "", "only_trainable_params": True},
    strategy_ckpt_load_file="",
    strategy_ckpt_save_file="",
)
_algorithm = _Table(
    "algo_parameters",
    algo_approxi_epsilon=0.1,
    elementwise_op_strategy_follow=False,
    enable_algo_approxi=False,
    fully_use_devices=False,
    tensor_slice_align_enable=False,
    tensor_slice_align_size=16,
)
_server = _Table(
    "ps_context",
    client_password="",
    config_file_path="",
    enable_ps=False,
    enable_ssl=False,
    scheduler_manage_port=11202,
    server_password="",
)


def refuse_unoffered(ranks: int) -> None:
    """Raises if the settings ask a job of this size for something that is not implemented."""
    asked = {
        "a search for pipeline stages": _parallel["auto_pipeline"],
        "parameter servers": _server["enable_ps"],
        "encrypted connections": _server["enable_ssl"],
    }
    if ranks > 1 and (what := next((what for what, wanted in asked.items() if wanted), None)):
        raise NotImplementedError(f"On {ranks} ranks, zoospore does not offer {what}.")


def _current_name(key: str) -> str:
    return "search_mode" if key == "auto_parallel_search_mode" else key


def _check_dataset_strategy(strategy: Any) -> None:
    if isinstance(strategy, str):
        checks.one_of(_SET, "dataset_strategy", strategy, ("data_parallel", "full_batch"))
        return
    if not isinstance(strategy, tuple) or not all(isinstance(entry, tuple | Layout) for entry in strategy):
        raise TypeError(
            f"For '{_SET}', 'dataset_strategy' must hold tuples or Layouts, but got {strategy!r}."
        )
    for entry in strategy:
        if isinstance(entry, tuple):
            checks.integers(_SET, "dataset_strategy", entry, 1)


def _check_optimizer_config(config: dict[str, Any]) -> None:
    for key in config:
        checks.one_of(_SET, "a key of 'parallel_optimizer_config'", key, _OPTIMIZER_CONFIG)
    config = _OPTIMIZER_CONFIG | config
    checks.integer(_SET, "parallel_optimizer_threshold", config["parallel_optimizer_threshold"], 0)
    checks.one_of(_SET, "optimizer_level", config["optimizer_level"], ("level1", "level2", "level3"))
    if (size := config["optimizer_weight_shard_size"]) != -1:
        checks.integer(_SET, "optimizer_weight_shard_size", size, 1)


def _with_synonyms(given: Settings, before: Settings) -> dict[str, object]:
    """Some settings have two names, of which the one set last counts."""
    changes = {_current_name(key): value for key, value in given.items()}
    if "dataset_strategy" in changes:
        _check_dataset_strategy(changes["dataset_strategy"])
        changes.setdefault("full_batch", changes["dataset_strategy"] == "full_batch")
    if changes.get("full_batch") is True:
        changes["dataset_strategy"] = "full_batch"
    elif "full_batch" in changes and before.get("full_batch"):
        changes.setdefault("dataset_strategy", "data_parallel")
    if isinstance(config := changes.get("parallel_optimizer_config"), dict):
        _check_optimizer_config(config)
        earlier = before.get("parallel_optimizer_config")
        changes["parallel_optimizer_config"] = (earlier if isinstance(earlier, dict) else {}) | config
        if "optimizer_weight_shard_size" in config:
            changes["optimizer_weight_shard_size"] = config["optimizer_weight_shard_size"]
    if isinstance(config := changes.get("pipeline_config"), dict):
        for key in config:
            checks.one_of(
                _SET, "a key of 'pipeline_config'", key, ("pipeline_interleave", "pipeline_scheduler")
            )
        changes |= config
    if isinstance(config := changes.get("strategy_ckpt_config"), dict):
        changes["strategy_ckpt_config"] = _parallel["strategy_ckpt_config"] | config
        changes |= {
            f"strategy_ckpt_{key}": config[key] for key in ("load_file", "save_file") if key in config
        }
    return changes


def changed(own: Settings, **given: object) -> Settings:
    """A network's own settings, with some more."""
    _parallel.check(changes := _with_synonyms(given, own))
    return {**own, **changes}


def set_auto_parallel_context(**kwargs: object) -> None:
    """Says how the ranks share the training. Call it on each, before the network is made.

    Settings that are not named stay as they are. With one rank, every mode computes the same.

    Args:
        parallel_mode: one of `ParallelMode`.
        gradients_mean: whether the ranks' gradients are averaged. By default they are summed.
        parameter_broadcast: whether every rank starts from the first one's Parameters.
        full_batch, dataset_strategy: in the automatic modes, whether each rank is given the whole batch, or
            how each input is split. By default a rank gets its own rows.
        enable_parallel_optimizer, parallel_optimizer_config: whether the ranks share out the optimizer's
            state and work, and for which Parameters.
        pipeline_stages: how many stages of a pipeline the ranks form.
        **kwargs: MindSpore's other settings. An unknown one is a ValueError.

    Examples:
        >>> ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.DATA_PARALLEL, gradients_mean=True)
        >>> ms.get_auto_parallel_context("gradients_mean")
        True
        >>> ms.reset_auto_parallel_context()
    """
    _parallel.update(_with_synonyms(kwargs, _parallel.given))
    if kwargs.get("dump_local_norm") or kwargs.get("dump_device_local_norm"):
        warn_once("This setting dumps no norms. Use 'print_local_norm' or 'dump_local_norm' of AutoParallel.")


def get_auto_parallel_context(attr_key: str) -> Any:
    """The value of one of the settings of `set_auto_parallel_context`.

    Args:
        attr_key: its name. Until they are set, "device_num" and "global_rank" are those of the job.

    Examples:
        >>> ms.get_auto_parallel_context("parallel_mode"), ms.get_auto_parallel_context("device_num")
        ('stand_alone', 1)
    """
    derived = {
        "device_num": groups.place().size,
        "global_rank": groups.place().rank,
        "dataset_strategy": "data_parallel",
    }
    if attr_key in derived and attr_key not in _parallel.given and attr_key not in _scope.own:
        return derived[attr_key]
    return _parallel[_current_name(attr_key)]


def reset_auto_parallel_context() -> None:
    """Restores the default of every setting of `set_auto_parallel_context`.

    Examples:
        >>> ms.set_auto_parallel_context(parallel_mode="data_parallel")
        >>> ms.reset_auto_parallel_context()
        >>> ms.get_auto_parallel_context("parallel_mode")
        'stand_alone'
    """
    _parallel.given = {}


def set_algo_parameters(**kwargs: Any) -> None:
    """Keeps options of MindSpore's search for strategies. They change no result."""
    _algorithm.update(kwargs)


def get_algo_parameters(attr_key: str) -> Any:
    """The value of one of those options."""
    return _algorithm[attr_key]


def reset_algo_parameters() -> None:
    """Restores the defaults."""
    _algorithm.given = {}


def set_ps_context(**kwargs: Any) -> None:
    """Keeps the settings for parameter servers, which a job of several ranks may not enable."""
    _server.update(kwargs)


def get_ps_context(attr_key: str) -> Any:
    """The value of one of those settings."""
    return _server[attr_key]


def reset_ps_context() -> None:
    """Restores the defaults."""
    _server.given = {}


def parallel_mode() -> str:
    return str(_parallel["parallel_mode"])


def is_automatic() -> bool:
    return parallel_mode() in _AUTOMATIC


def splits_parameters() -> bool:
    """Whether a graph may leave this rank only a part of a Parameter that is made now."""
    return (is_automatic() or optimizer_sharding() is not None) and groups.job_size() > 1


def dataset_strategy() -> Any:
    """How a graph's arguments are split. Outside the automatic modes, a graph takes them as they are."""
    return (_parallel["dataset_strategy"] or "data_parallel") if is_automatic() else "full_batch"


def stages() -> int:
    """How many pipeline stages the ranks form. A lone rank runs them all."""
    count, ranks = int(_parallel["pipeline_stages"]), groups.place().size
    if ranks == 1 or count == 1:
        return 1
    if not is_automatic():
        raise ValueError(f"Pipeline stages need an automatic parallel mode, not {parallel_mode()!r}.")
    if ranks % count:
        raise ValueError(f"A job of {ranks} ranks cannot form {count} equal pipeline stages.")
    return count


def stage_size() -> int:
    """The ranks among which a tensor is split."""
    return groups.place().size // stages()


class OptimizerSharding(NamedTuple):
    """Parameters of at least so many bytes are sharded over groups of this size; -1 is as large as can be."""

    least_bytes: int
    group_size: int
    #: From 2 on the gradients of micro-batches are summed in slices; at 3 a gathered weight is soon dropped.
    level: int


def optimizer_sharding(level: int | None = None) -> OptimizerSharding | None:
    """With a `level`, that one whatever the settings say."""
    if level is None and not _parallel["enable_parallel_optimizer"]:
        return None
    config = _OPTIMIZER_CONFIG | _parallel["parallel_optimizer_config"]
    threshold: Any = config["parallel_optimizer_threshold"]
    asked = max(int(config["optimizer_level"][-1]), 1 + config["gradient_accumulation_shard"])
    return OptimizerSharding(1024 * threshold, _parallel["optimizer_weight_shard_size"], level or asked)


def needs_graphs() -> bool:
    """Whether the settings ask for something that only a compiled graph does."""
    if groups.place().size == 1 or not is_automatic():
        return False
    return (
        dataset_strategy() != "full_batch" or optimizer_sharding() is not None or stages() > 1 or searches()
    )


def searches() -> bool:
    """Whether the compiler chooses the splits that no annotation gives."""
    return parallel_mode() == ParallelMode.AUTO_PARALLEL


def shards_replicas() -> bool:
    """Whether ranks that each compute their own gradients share the optimizer's work."""
    return groups.job_size() > 1 and reduces_gradients() and optimizer_sharding() is not None


def reduces_gradients() -> bool:
    """Whether each rank computes gradients from its own data, so that a training step has to join them."""
    return parallel_mode() in (ParallelMode.DATA_PARALLEL, ParallelMode.HYBRID_PARALLEL)
