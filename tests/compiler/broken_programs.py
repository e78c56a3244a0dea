"""Generates programs with breaks at random places: in loops, handlers, closures, generators and callees."""

from compiler import programs

START = """\
import contextlib
import numpy as np
from zoospore import Tensor, ops

class State:
    calls, scale = 0, 1.0

state, events, draws = State(), [], np.random.default_rng(0)

@contextlib.contextmanager
def noted(name):
    events.append(name)
    try:
        yield
    finally:
        events.append(-name)
"""


class Generator(programs.Generator):
    def __init__(self, seed):
        super().__init__(seed)
        self.callees = []

    def statement(self, indent, in_loop):
        if self.random.random() < 0.6:
            return super().statement(indent, in_loop)
        x, y, number = self.variable(), self.variable(), len(self.lines)
        if indent < 3 and self.random.random() < 0.25:
            opening, closing = self.random.choice(
                [
                    (f"with noted({number}):", []),
                    ("try:", ["finally:", f"    events.append({y}.sum().asnumpy().item())"]),
                    (f"for piece in parts({y}):", ["else:", f"    {x} = {x} * 0.5 + piece * 0.1"]),
                ]
            )
            self.emit(indent, opening)
            self.block(indent + 1, in_loop or opening.startswith("for"))
            lines = closing
        else:
            lines = self.random.choice(self.breaks(x, y, number))
        for line in lines:
            self.emit(indent, line)
        return None

    def breaks(self, x, y, number):
        inner = [f"def inner{number}(v):", f"    return ops.tanh(v + {y} + draws.normal())"]
        return [
            [f"{x} = {x} * 0.5 + Tensor(np.sort({y}.asnumpy())) * 0.3"],
            [f"array = {y}.asnumpy()", f"{x} = ops.sin({x})", f"{x} = {x} * float(np.tanh(array.max()))"],
            [f"values = {y}.tolist()", f"{x} = ops.cos({x})", f"{x} = {x} * 0.5 + sorted(values)[1] * 0.3"],
            ["noise = float(draws.normal())", f"{x} = ops.tanh({x} + noise)"],
            [f"{x} = {x} * 0.5 + Tensor(draws.normal(size=3)) * 0.2"],
            ["n = int(draws.integers(5))"],
            ["state.calls += 1", f"{x} = {x} * 0.5 + state.calls % 3 * 0.1"],
            ["state.scale = draws.uniform(0.5, 1)", f"{x} = {x} * state.scale"],
            [f"events.append({y}.mean())"],
            [f"events.append(float({y}.asnumpy()[0]))"],
            [f"print({number}, {y}.asnumpy().round(3) + 0, n)"],
            [f"if {y}.asnumpy()[1] > 0.1:", f"    {x} = {x} * -0.9"],
            ["kept.asnumpy()[0] *= 0.5"],
            [*inner, f"{y} = {y} * 0.9", f"{x} = inner{number}({x})"],
            *([f"{x} = ops.tanh({callee}({y}, w, iterations))"] for callee in self.callees * 3),
        ]

    def function(self, name):
        self.emit(0, f"def {name}(a, w, iterations):")
        self.emit(1, "b, c, n, kept = a * w, a - w, 0, ops.stop_gradient(a) * 1")
        self.block(1, False)
        self.block(1, False)
        self.emit(1, "return a + b * c + kept + n")
        self.callees.append(name)


def source_of(seed):
    generator = Generator(seed)
    generator.lines += [START, "def parts(x):", "    yield ops.sin(x)", "    yield x * draws.uniform()"]
    for name in ("callee", "program"):
        generator.function(name)
    return "\n".join([*generator.lines, ""])
