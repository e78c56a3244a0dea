"""The debugging of Ascend operators."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.tuning import aclinit_config, debug_option, execute_timeout

__all__ = [
    "aclinit_config", "debug_option", "execute_timeout",
]
# fmt: on
