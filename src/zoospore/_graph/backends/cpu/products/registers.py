"""The innermost step of every product: a tile of sums that stays in registers."""

from collections.abc import Sequence

import torch

from zoospore._graph.backends.cpu.assembler import Function, Vector

WORD = 4


def add_product(total: str, left: Vector, right: Vector, in_pairs: bool) -> None:
    """Adds to a variable of one register. `in_pairs`: each lane of the factors holds two bfloat16 terms."""
    code, earlier = right.code, right.code.get(total, torch.float32, right.width)
    if not in_pairs:
        return code.set(total, left.intrinsic("fmuladd", right, earlier))
    pairs = f"<{2 * right.width} x bfloat>"
    function = f"{right.type} @llvm.x86.avx512bf16.dpbf16ps.{32 * right.width}"
    code.declare(f"{function}({right.type}, {pairs}, {pairs})")
    factors = ", ".join(f"{pairs} {code.assign(f'bitcast {x} to {pairs}')}" for x in (left, right))
    sums = code.assign(f"call {function}({earlier}, {factors})")
    return code.set(total, Vector(code, sums, torch.float32, right.width))


def paired(low: Vector, high: Vector) -> Vector:
    """Words of two bfloat16 terms."""
    first, second = (x.convert("zext", torch.int32) for x in (low, high))
    return (first | second.binary("shl", 16)).convert("bitcast", torch.float32)


def joined(parts: Sequence[Vector]) -> Vector:
    """One vector with the lanes of all, which are equally wide."""
    whole = parts[0]
    for part in parts[1:]:
        padded = part.lanes([min(lane, part.width - 1) for lane in range(whole.width)])
        whole = whole.lanes(range(whole.width + part.width), padded)
    return whole


class Sums:
    """Each register is a variable of its own: LLVM would take a vector of three apart lane by lane."""

    def __init__(self, code: Function, height: int, width: int, lanes: int, in_pairs: bool = False) -> None:
        self.code, self.lanes, self.in_pairs = code, lanes, in_pairs
        zero = code.constant(0, torch.float32, lanes)
        self.variables = [[code.variable(zero) for _ in range(width // lanes)] for _ in range(height)]

    def _places(self, row: str) -> list[str]:
        return [self.code.address(row, n * self.lanes, WORD) for n in range(len(self.variables[0]))]

    def add_term(self, lefts: Sequence[str], right: str) -> None:
        """The addresses of one word for each row, and of a row of words."""
        code = self.code
        vectors = [code.load(place, torch.float32, self.lanes, WORD) for place in self._places(right)]
        for totals, address in zip(self.variables, lefts, strict=True):
            left = code.load(address, torch.float32, self.lanes, 0)
            for total, vector in zip(totals, vectors, strict=True):
                add_product(total, left, vector, self.in_pairs)

    def store(self, rows: Sequence[str], add: bool = False) -> None:
        """Into rows of float32, or on top of what those hold."""
        for row, variables in zip(rows, self.variables, strict=True):
            for place, variable in zip(self._places(row), variables, strict=True):
                vector = self.code.get(variable, torch.float32, self.lanes)
                total = vector + self.code.load(place, torch.float32, self.lanes, WORD) if add else vector
                self.code.store(place, total, WORD)
