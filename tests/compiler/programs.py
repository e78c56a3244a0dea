"""Generates Python programs with nested control flow on tensors, for comparing the two modes."""

import importlib.util
import random

VARIABLES = ("a", "b", "c")


class Generator:
    def __init__(self, seed):
        self.random, self.lines, self.loops = random.Random(seed), [], 0

    def variable(self):
        return self.random.choice(VARIABLES)

    def expression(self, depth=2):
        if not depth:
            return self.variable()
        x, y, k = self.expression(depth - 1), self.variable(), round(self.random.uniform(-1.5, 1.5), 2)
        return self.random.choice(
            [
                f"ops.tanh({x} + {y})",
                f"ops.sin({x} * {k})",
                f"({x} * 0.5 - ops.cos({y}))",
                f"ops.tanh({x} * {y} + w)",
                f"({x} * 0.7 + {y}.mean() * 0.2)",
                f"({x}[::-1] * 0.9 + n * 0.05)",
                f"({x} * {k / 2} + {y}[n % 3] * 0.2)",
                f"({x} + 0.3 if {self.test(0)} else {y} * 0.8)",
            ]
        )

    def test(self, depth=1):
        x, k = self.variable(), round(self.random.uniform(-0.7, 0.7), 3) + 0.00037
        simple = [
            f"{x}.sum() > {k}",
            f"{x}[{self.random.randrange(3)}] < {k}",
            f"{k - 1} < {x}[0] < {k + 1}",
            "n % 2 == 0",
        ]
        if not depth:
            return self.random.choice(simple)
        return self.random.choice(
            [*simple, *(f"({self.test(0)} {word} {self.test(0)})" for word in ("and", "or", "and not"))]
        )

    def emit(self, indent, line):
        self.lines.append("    " * indent + line)

    def block(self, indent, in_loop):
        for _ in range(self.random.randint(1, 3)):
            self.statement(indent, in_loop)

    def statement(self, indent, in_loop):
        kinds = (
            ["assign"] * 3
            + ["count", "write", "temporary"]
            + ["if", "if", "jump", "while", "for", "try"] * (indent < 4)
        )
        kind, x = self.random.choice(kinds), self.variable()
        if kind == "assign":
            self.emit(indent, f"{x} = {self.expression()}")
        elif kind == "count":
            self.emit(indent, "n += 1")
        elif kind == "temporary":
            self.emit(indent, f"t = {self.expression(1)}{self.random.choice(['', '.sum()', '[None]'])}")
            self.emit(indent, f"{x} = {x} * 0.5 + ops.tanh(t.mean())")
        elif kind == "write":
            self.emit(
                indent, f"kept[{self.random.choice(['0', '1:', 'n % 3'])}] = {x}[1] * 0.5 + kept[2] * 0.5"
            )
        elif kind == "jump":
            self.emit(indent, f"if {self.test()}:")
            self.emit(
                indent + 1, self.random.choice([f"return {x} + kept"] + ["break", "continue"] * in_loop)
            )
        elif kind == "if":
            for opening in [
                f"if {self.test()}:",
                *self.random.choice([[], ["else:"], [f"elif {self.test()}:", "else:"]]),
            ]:
                self.emit(indent, opening)
                self.block(indent + 1, in_loop)
        elif kind == "try":
            self.emit(indent, "try:")
            self.block(indent + 1, in_loop)
            self.emit(indent + 1, f"assert {self.test()}")
            self.statement(indent + 1, in_loop)
            self.emit(indent, "except AssertionError:")
            self.block(indent + 1, in_loop)
        else:
            self.loop(kind, indent, in_loop)

    def loop(self, kind, indent, in_loop):
        self.loops += 1
        counter = f"i{self.loops}"
        if kind == "while":
            self.emit(indent, f"{counter} = 0")
            self.emit(indent, f"while {counter} < 3 and {self.test()}:")
            self.emit(indent + 1, f"{counter} += 1")
        else:
            self.emit(indent, f"for {counter} in range({self.random.choice(['2', 'iterations', 'n % 3'])}):")
        self.block(indent + 1, True)
        if self.random.random() < 0.2:
            self.emit(indent, "else:")
            self.block(indent + 1, in_loop)


def source_of(seed):
    generator = Generator(seed)
    generator.block(1, False)
    generator.block(1, False)
    start = [
        "from zoospore import ops",
        "def program(a, w, iterations):",
        "    b, c, n, kept = a * w, a - w, 0, a * 1",
    ]
    return "\n".join([*start, *generator.lines, "    return a + b * c + kept + n", ""])


def load(source, path):
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.program
