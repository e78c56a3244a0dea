"""A pickle names the module of each class. Those that users have stored must still find theirs."""

import sys
from importlib import import_module

_MOVED = {
    f"zoospore._tensor{name}": f"zoospore._eager.tensor{name}"
    for name in ("", ".initializers", ".mutable", ".parameter", ".sparse", ".tensor")
}


def register() -> None:
    sys.modules.update({stored: import_module(present) for stored, present in _MOVED.items()})
