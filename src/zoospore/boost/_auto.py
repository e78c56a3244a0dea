"""AutoBoost: which of the methods a run uses, and with what settings."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore.boost._dim_reduce import Matrix, principal_components
from zoospore.boost._freezing import GradientFreeze
from zoospore.boost._groups import OptimizerProcess, ParameterProcess
from zoospore.boost._less_bn import LessBN
from zoospore.nn._optimizers.base import Optimizer
from zoospore.nn._optimizers.descent import SGD

Config: TypeAlias = Mapping[str, Mapping[str, object]] | Literal[""]

_METHODS = ("less_bn", "grad_freeze", "adasum", "grad_accumulation", "dim_reduce", "loss_scale_group")
_LEVELS = {"O0": (), "O1": _METHODS[:2], "O2": _METHODS[:3]}
_MODES = ("auto", "manual", "enable_all", "disable_all")


def _chosen(level: str, options: Mapping[str, object]) -> dict[str, bool]:
    for key in options:
        checks.one_of("AutoBoost", "a key of 'boost'", key, ("mode", *_METHODS))
    mode = checks.one_of("AutoBoost", "mode", options.get("mode", "auto"), _MODES)
    if mode in ("enable_all", "disable_all"):
        return dict.fromkeys(_METHODS, mode == "enable_all")
    given = options if mode == "manual" else {}
    return {method: bool(given.get(method, method in _LEVELS[level])) for method in _METHODS}


class AutoBoost:
    """The methods of a level, or those that `boost_config_dict` chooses. Its settings replace those below.

    The boosted training steps follow the one that was made last.
    """

    latest: ClassVar[AutoBoost | None] = None

    gradient_split_groups: Sequence[int] | None = None
    device_number: int = 8
    fn_flag: bool = True
    gc_flag: bool = True
    param_groups: int = 10
    freeze_type: int = 1
    freeze_p: float = 0.7
    total_steps: int = 65536
    grad_accumulation_step: int = 1
    rho: float = 0.55
    gamma: float = 0.9
    alpha: float = 0.001
    sigma: float = 0.4
    n_components: int = 32
    pca_mat_path: str | os.PathLike[str] | None = None
    weight_load_dir: str | os.PathLike[str] | None = None
    #: How long MindSpore's ranks wait for the one that finds the components. Here each finds them.
    timeout: int = 1800

    def __init__(self, level: str = "O0", boost_config_dict: Config = "") -> None:
        self.level, self.boost_config_dict = (
            checks.one_of("AutoBoost", "level", level, _LEVELS),
            boost_config_dict,
        )
        sections = boost_config_dict or {}
        if not isinstance(sections, Mapping) or not all(
            isinstance(each, Mapping) for each in sections.values()
        ):
            raise TypeError("For 'AutoBoost', 'boost_config_dict' must be a dict of dicts.")
        self.boost_config = _chosen(level, sections.get("boost", {}))
        settings = [name for name in AutoBoost.__annotations__ if name != "latest"]
        for section, options in sections.items():
            if checks.one_of("AutoBoost", "a section", section, ("boost", "common", *_METHODS)) != "boost":
                for key, value in options.items():
                    setattr(self, checks.one_of("AutoBoost", f"a key of '{section}'", key, settings), value)
        self.pca_mat: Matrix | None = None
        AutoBoost.latest = self

    def _components(self, network: Cell) -> Matrix:
        if self.pca_mat_path is None or (self.weight_load_dir and not Path(self.pca_mat_path).is_file()):
            return principal_components(self.weight_load_dir, network.trainable_params(), self.n_components)
        stored: Matrix = np.load(self.pca_mat_path, allow_pickle=False)[: self.n_components]
        return stored

    def _with_less_bn(self, network: Cell, optimizer: Optimizer) -> tuple[Cell, Optimizer]:
        process, before = OptimizerProcess(optimizer), list(network.get_parameters())
        left_out = set(map(id, before)) - set(map(id, optimizer.parameters))
        network = LessBN(network, self.fn_flag)
        weights = [weight for weight in network.trainable_params() if id(weight) not in left_out]
        ParameterProcess().assign_parameter_group(weights, self.gradient_split_groups)
        process.origin_params = ParameterProcess.generate_group_params(weights, process.origin_params)
        if self.gc_flag:
            process.add_grad_centralization(network)
        return network, process.generate_new_optimizer()

    def network_auto_process_train(self, network: Cell, optimizer: Optimizer) -> tuple[Cell, Cell]:
        """The network and the optimizer for a boosted step. "dim_reduce" excludes the other methods."""
        if self.boost_config["dim_reduce"]:
            self.pca_mat = self._components(network)
            return network, SGD(network.trainable_params(), 1.0).add_flags(dim_reduce=True)
        if self.boost_config["less_bn"]:
            network, optimizer = self._with_less_bn(network, optimizer)
        boosted: Cell = optimizer
        if self.boost_config["grad_freeze"]:
            freezing = GradientFreeze(self.param_groups, self.freeze_type, self.freeze_p, self.total_steps)
            network, boosted = freezing.freeze_generate(network, optimizer)
        return network, boosted.add_flags(adasum=True) if self.boost_config["adasum"] else boosted

    def network_auto_process_eval(self, network: Cell) -> Cell:
        """The network for evaluation."""
        return (
            LessBN(network)
            if self.boost_config["less_bn"] and not self.boost_config["dim_reduce"]
            else network
        )
