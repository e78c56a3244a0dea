"""Eager mode computes with 16-bit floats in float32, and rounds the result alone. So do these rules."""

import functools
from collections.abc import Callable

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.rules.writer import Term, Writer

Rule = Callable[..., Term]
_NARROW = (torch.float16, torch.bfloat16)


def _widened(argument: object) -> object:
    if isinstance(argument, Term) and argument.dtype in _NARROW:
        return argument.to(torch.float32).shaped(argument.shape)
    return argument


def in_float32(rule: Rule) -> Rule:
    """For a rule of several steps, any of which could overflow or round."""

    @functools.wraps(rule)
    def wide(w: Writer, out: TensorType, *args: object, **options: object) -> Term:
        if out.dtype not in _NARROW:
            return rule(w, out, *args, **options)
        return rule(w, out._replace(dtype=torch.float32), *map(_widened, args), **options).to(out.dtype)

    return wide


def _fits(operand: object, dtype: torch.dtype) -> bool:
    if isinstance(operand, Term):
        return operand.dtype is dtype
    return isinstance(operand, int | float) and torch.tensor(float(operand)).to(dtype).item() == operand


def with_exact_operands(rule: Rule) -> Rule:
    """For a rule of one step, which needs float32 only if the result's dtype does not hold an operand."""

    @functools.wraps(rule)
    def exact(w: Writer, out: TensorType, *args: object, **options: object) -> Term:
        fits = all(_fits(operand, out.dtype) for operand in args)
        return (rule if fits else in_float32(rule))(w, out, *args, **options)

    return exact
