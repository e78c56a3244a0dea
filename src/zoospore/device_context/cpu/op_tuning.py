"""The speed of CPU operators."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.tuning import threads_num

__all__ = [
    "threads_num",
]
# fmt: on
