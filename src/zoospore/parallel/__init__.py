"""Parallel training."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._distributed.settings import get_algo_parameters, reset_algo_parameters, set_algo_parameters

__all__ = [
    "get_algo_parameters", "reset_algo_parameters", "set_algo_parameters",
]
# fmt: on
