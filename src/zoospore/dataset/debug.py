"""Hooks that see the data between the operations of a `map`; see `config.set_debug_mode`."""

from collections.abc import Callable
from typing import Any

import numpy as np

__all__ = ["DebugHook", "PrintDataHook", "PrintMetaDataHook"]


class DebugHook:
    """A subclass defines `compute`. `prev_op_name` is the operation that has just run, or None."""

    def __init__(self, prev_op_name: str | None = None) -> None:
        self.prev_op_name = prev_op_name

    def compute(self, *args: Any) -> Any:
        """Looks at the tuple of the columns' values. Its result is not used."""
        raise RuntimeError(f"{type(self).__name__} does not define compute.")

    def __call__(self, *args: Any) -> tuple[Any, ...]:
        self.compute(args)
        return args

    def after(self, operation: str | None) -> Callable[..., tuple[Any, ...]]:
        """This hook as it is called after `operation`."""

        def look(*values: Any) -> tuple[Any, ...]:
            self.prev_op_name = operation
            return self(*values)

        return look

    def _heading(self) -> str:
        return "[before the map]" if self.prev_op_name is None else f"[after {self.prev_op_name}]"


class PrintMetaDataHook(DebugHook):
    """Prints each column's dtype and shape."""

    def __init__(self) -> None:
        super().__init__()

    def compute(self, *args: Any) -> None:
        for at, value in enumerate(map(np.asarray, args[0])):
            print(f"{self._heading()} column {at}: {value.dtype} {value.shape}")


class PrintDataHook(DebugHook):
    """Prints each column's value."""

    def __init__(self) -> None:
        super().__init__()

    def compute(self, *args: Any) -> None:
        for at, value in enumerate(args[0]):
            print(f"{self._heading()} column {at}: {value}")
