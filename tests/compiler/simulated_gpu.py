"""Lets the CPU stand in for a GPU. As a program, it compiles the kernels in a file for a real one."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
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
    """With whether it is a multiple of 16. As Triton does, it takes the number 1 for a constant."""
    if isinstance(argument, float):
        return "fp32", False
    if isinstance(argument, int):
        return "constexpr" if argument == 1 else "i32" if argument < 2**31 else "i64", argument % 16 == 0
    return f"*{_POINTERS[str(argument.dtype).removeprefix('torch.')]}", argument.data_ptr() % 16 == 0


def _with_bfloat16(monkeypatch):
    """The interpreter holds it as integers, which it would multiply as they are, and rounds it badly."""
    from triton import language
    from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

    cast, dot = InterpreterBuilder.cast_impl, InterpreterBuilder.create_dot

    def widened(x):
        if x.dtype.scalar != language.bfloat16:
            return x
        return TensorHandle((x.data.astype(np.uint32) << 16).view(np.float32), language.float32)

    def converted(builder, x, kind):
        if kind.scalar != language.bfloat16:
            return cast(builder, widened(x), kind)
        rounded = torch.from_numpy(np.array(widened(x).data)).bfloat16()
        return TensorHandle(rounded.view(torch.uint16).numpy(), language.bfloat16)

    monkeypatch.setattr(InterpreterBuilder, "cast_impl", converted)
    monkeypatch.setattr(
        InterpreterBuilder,
        "create_dot",
        lambda builder, a, b, *rest: dot(builder, widened(a), widened(b), *rest),
    )


def with_triton(monkeypatch):
    """Gives the set that each launched kernel will be added to, with its types, warps and stages."""
    # Triton reads this when it is first imported.
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    _with_bfloat16(monkeypatch)
    # Only a debugging build checks for overflow, but the interpreter spends half its time on it.
    monkeypatch.setattr(
        "triton.language.semantic.TritonSemantic.binary_op_sanitize_overflow_impl", lambda *_: None
    )
    names = ["exp", "log", "tanh", "sin", "cos", "trunc", "rint"]
    functions = {name: getattr(np, name) for name in names} | {"erf": scipy.special.erf}
    libdevice = SimpleNamespace(**{name: _on_blocks(function) for name, function in functions.items()})
    launched, function_of = set(), launch.function_of.__wrapped__

    class Interpreted:
        def __init__(self, source):
            self.source, self.function = source, function_of(source)
            self.function.fn.__globals__.update(libdevice=libdevice, range=_range)

        def __getitem__(self, grid):
            def run(*arguments, num_warps, num_stages=3, **options):
                launched.add((self.source, tuple(map(_type_of, arguments)), num_warps, num_stages))
                self.function[grid](*arguments)

            return run

    _stand_in(monkeypatch, Cuda(has_triton=True))
    monkeypatch.setattr(launch, "function_of", Interpreted)
    return launched


def as_if_off_the_cpu(monkeypatch):
    """Operators then keep 16-bit floats as they are, and optimizers leave their settings in tensors."""
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda x: False))


def without_launches(monkeypatch):
    """For a program that is only looked at, and needs no Triton. Gives the list of its kernels' launches."""
    launched = []

    class Noted:
        def __init__(self, source):
            self.source = source

        def __getitem__(self, grid):
            def run(*arguments, num_warps, num_stages=3, **options):
                launched.append((self.source, tuple(map(_type_of, arguments)), num_warps, num_stages))

            return run

    _stand_in(monkeypatch, Cuda(has_triton=True))
    monkeypatch.setattr(launch, "function_of", Noted)
    return launched


def compiled(launched, folder):
    """What each kernel takes of an H100. A Triton that interprets cannot compile, so another process does."""
    (path := folder / "kernels.json").write_text(json.dumps([*launched]))
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    subprocess.run([sys.executable, __file__, path], check=True, env=environment)
    return json.loads(path.read_text())


def _compile(source, types, warps, stages, binary):
    import triton
    from triton.backends.compiler import GPUTarget

    function = launch.function_of(source)
    given = triton.compiler.ASTSource(
        function,
        {name: kind for name, (kind, _) in zip(function.arg_names, types, strict=True)},
        {(at,): 1 for at, (kind, _) in enumerate(types) if kind == "constexpr"},
        {(at,): [["tt.divisibility", 16]] for at, (_, is_multiple) in enumerate(types) if is_multiple},
    )
    options = launch.OPTIONS | {"num_warps": warps, "num_stages": stages}
    made = triton.compile(given, GPUTarget("cuda", 90, 32), options)
    binary.write_bytes(made.asm["cubin"])
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary], text=True)
    registers, spilled = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
    loads = sorted(set(re.findall(r"ld\.global[.\w]*", made.asm["ptx"])))
    return {"registers": registers, "spilled": spilled, "shared": made.metadata.shared, "loads": loads}


if __name__ == "__main__":
    path = Path(sys.argv[1])
    binary = path.with_suffix(".cubin")
    path.write_text(json.dumps([_compile(*each, binary) for each in json.loads(path.read_text())]))
