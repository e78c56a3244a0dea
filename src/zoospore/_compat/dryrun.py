"""What programs write so that MindSpore can simulate them without a device."""

import os

from zoospore._core import staging
from zoospore._core.notices import warn_once

__all__ = ["mock", "set_simulation"]
_LEVEL = "MS_SIMULATION_LEVEL"


def set_simulation() -> None:
    """From now on `mock` gives its stand-in values, and `init` starts a dry run."""
    warn_once("A dry run plans the graphs of a job's rank. Eager operators still compute and take memory.")
    os.environ[_LEVEL] = "1"


@staging.opaque
def mock(mock_val: object, *args: object) -> object:
    """`mock_val` in a simulation. Otherwise the first of `args`; if that is a function, of the others."""
    staging.eager_only("'mock' reads the environment")
    if os.environ.get(_LEVEL):
        return mock_val
    if not args:
        raise TypeError("For 'mock', give the real value, or a function that computes it.")
    return args[0](*args[1:]) if callable(args[0]) else args[0]
