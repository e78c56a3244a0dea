"""MindSpore's `infer_boost`, under which Ascend runs other attention kernels, with other conventions."""

from types import SimpleNamespace

from zoospore._core import staging

#: What `set_context` chose.
process = SimpleNamespace(is_on=False)


def is_on() -> bool:
    # Through `callee`, a graph is guarded by the value that it read.
    return bool(staging.callee(getattr)(process, "is_on"))
