"""Directional derivatives as Cells."""

from collections.abc import Callable
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._eager.autodiff import gradients


class Jvp(Cell):
    """Called with `fn`'s inputs and then a direction; gives its outputs and their derivative along it."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.fn = fn

    def construct(self, *args: Any) -> tuple[Any, ...]:
        return gradients.jvp(self.fn, args[:-1], args[-1])


class Vjp(Cell):
    """Called with `fn`'s inputs and then its outputs' gradients; gives the outputs and the inputs' ones."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.fn = fn

    def construct(self, *args: Any) -> tuple[Any, Any]:
        outputs, pull = gradients.vjp(self.fn, *args[:-1])
        found = pull(args[-1])
        return outputs, found[0] if len(found) == 1 else found
