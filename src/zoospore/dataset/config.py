"""Settings of the data pipeline."""

from zoospore._core.random import get_data_seed as get_seed
from zoospore._core.random import set_data_seed as set_seed

__all__ = ["get_seed", "set_seed"]
