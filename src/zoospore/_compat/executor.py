"""What programs ask of MindSpore's private executors, such as `_pynative_executor`."""

from collections.abc import Callable
from typing import TypeVar

import torch

from zoospore._cell.cell import Cell
from zoospore._core import context, devices, staging, tape
from zoospore._jit.cache import compile_count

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


def requires_grad() -> bool:
    """Whether operators are being recorded for a gradient."""
    return tape.state.tape.recording


def grad_flag() -> bool:
    """Whether a gradient transform is running, even if `_no_grad` has paused it."""
    return tape.state.tape.depth > 0


def high_order() -> bool:
    return tape.state.tape.depth > 1


class GraphExecutor:
    """Compiles and runs a Cell as a graph, whatever the context's mode."""

    def __init__(self) -> None:
        self._phases: set[str] = set()

    def compile(
        self,
        obj: Cell,
        *args: object,
        phase: str = "predict",
        do_convert: bool = True,
        jit_config_dict: object = None,
        **kwargs: object,
    ) -> tuple[str, bool]:
        """Gives the phase, and whether a new graph was made. The other settings tune MindSpore's compiler."""
        before = compile_count()
        obj.compile(*args, **kwargs)
        self._phases.add(phase)
        return phase, compile_count() > before

    def has_compiled(self, phase: str = "predict") -> bool:
        return phase in self._phases

    def run(self, obj: Cell, *args: object, phase: str = "predict") -> object:
        return obj.compile_and_run(*args)

    __call__ = run


graph_executor = GraphExecutor()


def jit_begin(fn_name: str, *args: object) -> None:
    """Opens a block for MindSpore to trace. That changes no result, and here the block runs as it stands."""
    if not isinstance(fn_name, str):
        raise TypeError(f"For 'jit_begin', 'fn_name' must be a str, but got {type(fn_name).__name__}.")


def jit_end(*output_args: object) -> object:
    """Closes the block, and gives its results."""
    return output_args[0] if len(output_args) == 1 else output_args


def enable_security() -> bool:
    """Whether this is a build without dumps, summaries and the profiler."""
    return False
