"""What programs ask of MindSpore's private executors, such as `_pynative_executor`."""

from collections.abc import Callable
from typing import TypeVar

import torch

from zoospore._core import context, devices, staging, tape

_Function = TypeVar("_Function", bound=Callable[..., object])


def get_mode() -> int:
    return int(context.get_context("mode"))


def forbid_reuse(func: _Function) -> _Function:
    """Asks that two calls of a random function in a graph draw apart, as they always do here."""
    return func


def sync() -> None:
    """Waits for the device."""
    if devices.current().type == "cuda":
        torch.cuda.synchronize()


def enable_grad() -> bool:
    """False inside `_no_grad`."""
    return not tape.state.tape.paused


def set_enable_grad(flag: bool) -> None:
    """Resumes or pauses the recording of gradients."""
    staging.eager_only("the recording of gradients is switched by hand")
    tape.state.tape.paused = not flag
    torch.set_grad_enabled(flag)


def set_async_for_graph(flag: bool) -> None:
    """Lets a graph's call return before the device is done, as it always may here."""
