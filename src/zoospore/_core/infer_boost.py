"""MindSpore's `infer_boost`, under which Ascend runs other attention kernels, with other conventions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace

from zoospore._core import staging
from zoospore._core.scopes import Scoped

#: What `set_context` chose.
process = SimpleNamespace(is_on=False)
_inside = ContextVar("infer_boost", default=False)


def is_on() -> bool:
    # Through `callee`, a graph is guarded by the value that it read.
    return _inside.get() or bool(staging.callee(getattr)(process, "is_on"))


@contextmanager
def _switched_on() -> Iterator[None]:
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)


def applied(function: Callable[..., object], setting: object) -> Callable[..., object]:
    """`function`, as the `infer_boost` option of `jit` or `JitConfig` asks for it."""
    return Scoped(function, _switched_on) if setting == "on" else function
