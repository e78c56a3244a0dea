"""The speed of Ascend operators."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.tuning import aclnn_cache, aoe_job_type, aoe_tune_mode, op_compile

__all__ = [
    "aclnn_cache", "aoe_job_type", "aoe_tune_mode", "op_compile",
]
# fmt: on
