"""Generates a `contract` over 3 x 3 windows by Winograd's method: 16 products for a 2 x 2 tile, not 36.

Both operands are transformed into 16 pprocessor, which are multiplied as matrices and transformed back. The
transforms subtract, which makes NaN of an infinity. So a kernel sets the byte that is its last tensor if it
meets anything that is not finite, and the plain contraction has to run after it.

They also round each input of a window as if it met the largest tap. So the byte is set too if taps are zero
or far smaller than the others, as in a masked filter, which must ignore even a huge input.
"""

from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import Processor
from zoospore._graph.backends.cpu.winograd.forward import Forward
from zoospore._graph.backends.cpu.winograd.gradient import WeightGradient
from zoospore._graph.backends.cpu.winograd.tiles import find_loops
from zoospore._graph.ir.graph import Node


def generate(node: Node, processor: Processor, threads: int) -> Kernel | None:
    """None where the method does not apply or pay."""
    if loops := find_loops(node, False):
        return Forward(node, loops, processor, threads).generate()
    loops = find_loops(node, True)
    return WeightGradient(node, loops, processor, threads).generate() if loops else None
