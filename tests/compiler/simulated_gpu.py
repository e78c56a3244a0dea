"""Lets the CPU stand in for a GPU. As a program, it compiles the kernels in a file for a real one."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import scipy.special
import torch

from zoospore._graph.backends import base
from zoospore._graph.backends.cuda import capture, launch, replay
from zoospore._graph.backends.cuda.backend import Cuda

_POINTERS = {"bool": "u1", "uint8": "u8", "int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64"}
_POINTERS |= {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64"}


class Recording:
    """Like a CUDA graph, it changes nothing when made, and then uses the same memory each time.

    Its replay ruins the results of the others in its pool, as its temporaries may.
    """

    def __init__(self, function, inputs, beside):
        self.function, self.replays, before = function, 0, [x.clone() for x in inputs]
        self.results = [result.fill_(1) for result in function()]
        for x, old in zip(inputs, before, strict=True):
            if not torch.equal(x, old) and 0 not in x.stride():
                x.copy_(old)
        self.pool = beside.pool if beside else []
        self.pool.append(self)

    def replay(self):
        self.replays += 1
        for other in self.pool:
            for result in other.results:
                result.fill_(1)
        for result, new in zip(self.results, self.function(), strict=True):
            result.copy_(new)


def _stand_in(monkeypatch, backend):
    monkeypatch.setitem(base._finders, "cpu", lambda device: backend)


def with_graphs(monkeypatch):
    """Gives the list that the recordings will be added to."""
    made = []

    def record(function, inputs, device, beside):
        made.append(Recording(lambda: function(*inputs), inputs, beside))
        return made[-1], made[-1].results

    if not isinstance(base.backend_for("cpu"), Cuda):
        _stand_in(monkeypatch, Cuda(has_triton=False))
    monkeypatch.setenv("ZOOSPORE_FUSE", "0")
    monkeypatch.setattr(capture, "has_graphs", lambda device: True)
    monkeypatch.setattr(capture, "free_bytes", lambda device: 2**30)
    monkeypatch.setattr(capture, "current_stream", lambda device: 0)
    monkeypatch.setattr(replay, "_pools", {})
    monkeypatch.setattr(capture, "record", record)
    return made


def _on_blocks(function):
    """The interpreter lacks libdevice."""
    from triton import language
    from triton.runtime.interpreter import TensorHandle

    def apply(x):
        data = x.handle.data
        return language.tensor(TensorHandle(function(data).astype(data.dtype), x.handle.dtype), x.type)

    return apply


def _range(*bounds):
    """With NumPy 2, the interpreter cannot make an int of an argument."""
    return range(*(bound if isinstance(bound, int) else bound.handle.data.item() for bound in bounds))


def _type_of(argument):
    return "i32" if isinstance(argument, int) else f"*{_POINTERS[str(argument.dtype).removeprefix('torch.')]}"


def with_triton(monkeypatch):
    """Gives the set that each launched kernel will be added to, with its types and warps."""
    # Triton reads this when it is first imported.
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    names = ["exp", "log", "tanh", "sin", "cos", "trunc", "rint"]
    functions = {name: getattr(np, name) for name in names} | {"erf": scipy.special.erf}
    libdevice = SimpleNamespace(**{name: _on_blocks(function) for name, function in functions.items()})
    launched, function_of = set(), launch.function_of.__wrapped__

    class Interpreted:
        def __init__(self, source):
            self.source, self.function = source, function_of(source)
            self.function.fn.__globals__.update(libdevice=libdevice, range=_range)

        def __getitem__(self, grid):
            def run(*arguments, num_warps, **options):
                launched.add((self.source, tuple(map(_type_of, arguments)), num_warps))
                self.function[grid](*arguments)

            return run

    _stand_in(monkeypatch, Cuda(has_triton=True))
    monkeypatch.setattr(launch, "function_of", Interpreted)
    return launched


def compile_for_hopper(launched):
    import triton
    from triton.backends.compiler import GPUTarget

    for source, types, warps in launched:
        function = launch.function_of(source)
        given = triton.compiler.ASTSource(function, dict(zip(function.arg_names, types, strict=True)))
        triton.compile(given, GPUTarget("cuda", 90, 32), launch.OPTIONS | {"num_warps": warps})


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        compile_for_hopper(json.load(file))
