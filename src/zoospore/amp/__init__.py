"""Mixed precision and loss scaling."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._eager.operators.optim.overflow import all_finite
from zoospore.amp._building import build_train_network
from zoospore.amp._levels import auto_mixed_precision, custom_mixed_precision, get_black_list, get_white_list
from zoospore.amp._managers import DynamicLossScaleManager, FixedLossScaleManager, LossScaleManager
from zoospore.amp._scalers import DynamicLossScaler, LossScaler, StaticLossScaler

__all__ = [
    "DynamicLossScaleManager", "DynamicLossScaler", "FixedLossScaleManager", "LossScaleManager", "LossScaler",
    "StaticLossScaler", "all_finite", "auto_mixed_precision", "build_train_network", "custom_mixed_precision",
    "get_black_list", "get_white_list",
]
# fmt: on
