"""Rules of a program's own for the Primitives in a graph."""

from zoospore.ops._substitution import (
    clear_op_infer,
    clear_op_wrapper,
    register_op_infer,
    register_op_wrapper,
)

__all__ = ["clear_op_infer", "clear_op_wrapper", "register_op_infer", "register_op_wrapper"]
