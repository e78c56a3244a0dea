"""A quick way into a graph that runs often, for calls so small that the lookup is most of their time."""

from collections.abc import Callable
from typing import Any

from zoospore._core import devices, tape
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir.operators import Abort
from zoospore._graph.runtime import timing
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.results import Call
from zoospore._jit.variant import Variant

#: What a shortcut returns, having changed nothing, when the call has to take the usual way.
MISSED = object()
Shortcut = Callable[..., Any]
_MOST_ARGUMENTS = 8


def no_shortcut(*args: Any) -> Any:
    return MISSED


class _Positional:
    """Stands in for `Arguments`, where all of them are Tensors given by position."""

    __slots__ = ("leaves",)


def shortcut(arguments: Arguments, check: Callable[[], Any], variant: Variant) -> Shortcut:
    """For distinct plain Tensors on the CPU, and a graph of kernels alone that writes to nothing."""
    trace, count = variant.trace, len(arguments.args)
    plain = arguments.structure is None and 0 < len(trace.arguments) == count <= _MOST_ARGUMENTS
    if not plain or trace.written or variant.program.calls_library or devices.current().type != "cpu":
        return no_shortcut
    scope: dict[str, Any] = {"Tensor": Tensor, "MISSED": MISSED, "Abort": Abort, "Call": Call}
    scope |= {"tape": tape.state, "device": devices.current, "cpu": devices.current(), "given": _Positional}
    scope |= {"check": check, "captured": variant.captured, "finish": trace.finish, "new": tuple.__new__}
    scope |= {"program": variant.program.run, "lock": variant.program.lock, "timing": timing}
    tests = []
    for at, tensor in enumerate(arguments.args):
        x = tensor._data
        scope |= {f"shape{at}": x.shape, f"strides{at}": x.stride(), f"dtype{at}": x.dtype}
        tests += [f"type(a{at}) is Tensor", f"not a{at}.__dict__", f"(x{at} := a{at}._data).is_cpu"]
        tests += [f"x{at}.dtype is dtype{at}", f"x{at}.shape == shape{at}", f"x{at}.stride() == strides{at}"]
        tests += [f"a{at} is not a{other}" for other in range(at)]
    source = f"""
def run(*args):
    if len(args) != {count} or tape.tape.depth or device() is not cpu or timing.listener is not None:
        return MISSED
    {"".join(f"a{at}, " for at in range(count))}= args
    if not ({" and ".join(tests)}) or (holders := check()) is None:
        return MISSED
    if (rest := {"captured(holders)" if trace.captures else "()"}) is None:
        return MISSED
    inputs, arguments = ({"".join(f"x{at}, " for at in range(count))}*rest,), given()
    arguments.leaves = args
    try:
        with lock:
            outputs = program(None, *inputs)
    except Abort:
        return MISSED
    return finish(new(Call, (arguments, holders, inputs, outputs)))
"""
    exec(compile(source, "<zoospore shortcut>", "exec"), scope)
    run: Shortcut = scope["run"]
    return run
