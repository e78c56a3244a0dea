"""A training step with mixed precision and loss scaling."""

from collections.abc import Callable, Mapping
from typing import Any

from zoospore import boost
from zoospore._cell.cell import Cell
from zoospore._cell.precision import cast_floats
from zoospore._core import checks, dtypes
from zoospore.amp._levels import LEVELS, auto_mixed_precision
from zoospore.amp._managers import DynamicLossScaleManager, LossScaleManager
from zoospore.nn._training.steps import TrainOneStepCell, TrainOneStepWithLossScaleCell
from zoospore.nn._training.wrappers import WithLossCell

_OPTIONS = ("boost_config_dict", "cast_model_type", "keep_batchnorm_fp32", "loss_scale_manager")


class _WithFloat32Loss(WithLossCell):
    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(*cast_floats((self._backbone(data), label), dtypes.float32))


def check_options(operator: str, level: str, boost_level: str, options: Mapping[str, Any]) -> None:
    checks.one_of(operator, "level", level, LEVELS)
    checks.one_of(operator, "boost_level", boost_level, ("O0", "O1", "O2"))
    for name in options:
        checks.one_of(operator, "a keyword", name, _OPTIONS)
    checks.one_of(
        operator, "cast_model_type", options.get("cast_model_type"), (None, dtypes.float16, dtypes.float32)
    )
    manager = options.get("loss_scale_manager")
    if not isinstance(manager, LossScaleManager | boost.GroupLossScaleManager | None):
        raise TypeError(
            f"For '{operator}', 'loss_scale_manager' must be a LossScaleManager, but got {manager!r}."
        )


def _cast_level(level: str, options: Mapping[str, Any]) -> str:
    cast = options.get("cast_model_type")
    if cast is not dtypes.float16 and level not in ("O2", "O3"):
        return level
    if cast is dtypes.float32:
        return "O0"
    return "O2" if options.get("keep_batchnorm_fp32", level == "O2") else "O3"


def build_train_network(
    network: Cell,
    optimizer: Cell,
    loss_fn: Cell | None = None,
    level: str = "O0",
    boost_level: str = "O0",
    **kwargs: Any,
) -> Cell:
    """A Cell in training mode that makes one step. "O2" scales the loss dynamically.

    The keywords `cast_model_type`, `keep_batchnorm_fp32` and `loss_scale_manager` override the level.
    """
    check_options("build_train_network", level, boost_level, kwargs)
    if not isinstance(network, Cell) or not isinstance(optimizer, Cell):
        raise TypeError("For 'build_train_network', the network and the optimizer must be Cells.")
    manager = kwargs.get("loss_scale_manager", DynamicLossScaleManager() if level == "O2" else None)
    level = _cast_level(level, kwargs)
    network = auto_mixed_precision(network, level)
    if loss_fn is not None:
        network = (WithLossCell if level in ("O0", "O1") else _WithFloat32Loss)(network, loss_fn)
    plain: Callable[..., Cell] = TrainOneStepCell
    scaling: Callable[..., Cell] = TrainOneStepWithLossScaleCell
    if boost_level != "O0" or isinstance(manager, boost.GroupLossScaleManager):
        plain, scaling = boost.BoostTrainOneStepCell, boost.BoostTrainOneStepWithLossScaleCell
        if "boost_config_dict" in kwargs or boost_level == "O0":
            boost.AutoBoost(boost_level, kwargs.get("boost_config_dict", ""))
    if manager is not None and (update := manager.get_update_cell()) is not None:
        return scaling(network, optimizer, update).set_train()
    return plain(network, optimizer, None if manager is None else manager.get_loss_scale()).set_train()
