"""The loops of a contraction, and how its factors are read.

A kernel multiplies 32-bit words: float32, to which 16-bit factors are widened as they are read, or pairs of
neighbouring bfloat16 terms where the processor has an instruction for those.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from zoospore._graph.backends.cpu.assembler import Function, Vector
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.parts import Part
from zoospore._graph.backends.cpu.products.registers import WORD, paired
from zoospore._graph.ir.graph import Node
from zoospore._graph.ir.loops import Loop, byte_steps, merge_loops
from zoospore._graph.sizes.expressions import is_surely

#: The tensors, as positions in each Loop's steps.
A, B, START, OUT = range(4)


class Factor(NamedTuple):
    dtype: torch.dtype
    #: The bytes from the first term of a pair to the second; None if a word is one term.
    second: int | None = None

    @property
    def lies_in_words(self) -> bool:
        return self.dtype is torch.float32 or self.second == 2

    @property
    def word_bytes(self) -> int:
        """The step between words that lie side by side."""
        return WORD if self.lies_in_words else self.dtype.itemsize

    def load(self, code: Function, address: str, width: int, step: int, part: Part | None = None) -> Vector:
        if self.lies_in_words or self.second is None:
            return (part or code).load(address, self.as_read, width, step).to(torch.float32)
        places = address, code.address(address, 1, self.second)
        return paired(*((part or code).load(place, self.dtype, width, step) for place in places))

    @property
    def as_read(self) -> torch.dtype:
        return torch.float32 if self.lies_in_words else self.dtype


class Contraction(NamedTuple):
    """The terms count in words."""

    batch: Sequence[Loop]
    rows: Sequence[Loop]
    terms: Sequence[Loop]
    columns: Loop
    left: Factor
    right: Factor
    start: torch.dtype | None
    out: torch.dtype

    @classmethod
    def of(cls, node: Node, processor: Processor) -> "Contraction":
        a, b, out = node.args[0].type, node.args[1].type, node.outputs[0].type
        start = node.args[2].type if len(node.args) > 2 else None
        batch, kept = node.kwargs["batch"], len(out.shape) - 1
        of_a, of_b, of_out = (byte_steps(kind, len(kind.shape)) for kind in (a, b, out))
        of_start = byte_steps(start, kept + 1) if start else [0] * (kept + 1)

        def over(axes: range, steps: Callable[[int], tuple[int, ...]]) -> list[Loop]:
            loops = [Loop(a.shape[at], False, steps(at)) for at in axes if a.shape[at] > 1]
            return merge_loops(loops) or [Loop(1, False, (0, 0, 0, 0))]

        terms = over(range(kept, len(a.shape)), lambda at: (of_a[at], of_b[at - kept + batch], 0, 0))
        left, right = Factor(a.dtype), Factor(b.dtype)
        if processor.multiplies_bfloat16 and a.dtype is b.dtype is torch.bfloat16 and terms[-1].size % 2 == 0:
            left, right = Factor(a.dtype, terms[-1].steps[A]), Factor(b.dtype, terms[-1].steps[B])
            terms[-1] = terms[-1].in_blocks(2)
        return cls(
            over(range(batch), lambda at: (of_a[at], of_b[at], of_start[at], of_out[at])),
            over(range(batch, kept), lambda at: (of_a[at], 0, of_start[at], of_out[at])),
            terms,
            Loop(out.shape[-1], False, (0, of_b[-1], of_start[-1], of_out[-1])),
            left,
            right,
            start.dtype if start else None,
            out.dtype,
        )

    @property
    def counts(self) -> tuple[int, int, int, int]:
        """The batch, the rows, the terms and the columns."""
        batch, rows, terms = (math.prod(loop.size for loop in loops) for loops in self[:3])
        return batch, rows, terms, self.columns.size

    @property
    def is_of_matrices(self) -> bool:
        """Whether one loop goes over the rows, and one over the terms."""
        return len(self.rows) == len(self.terms) == 1

    @property
    def has_runs_of_terms(self) -> bool:
        """Whether both factors are matrices with their terms side by side, the left one's in words."""
        of_a, of_b = self.terms[0].steps[:2]
        is_plain = self.is_of_matrices and self.left.lies_in_words
        return is_plain and is_surely(of_a, WORD) and is_surely(of_b, self.right.word_bytes)

    @property
    def in_pairs(self) -> bool:
        return self.left.second is not None

    def addresses(self, code: Function) -> list[str]:
        """Of the four tensors."""
        has_start = self.start is not None
        return [code.operand(position) for position in (0, 1, 2, 2 + has_start)]
