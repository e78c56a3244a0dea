"""What keeps `import zoospore` quick."""

import ast
import functools
import gc
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Modules and classes are no garbage, but the collector would walk them all again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This moves everything to the oldest generation, with no walk.
            gc.freeze()
            gc.unfreeze()
        if enabled:
            gc.enable()


@functools.cache
def _declared(package: str) -> dict[str, tuple[str, str]]:
    """The module and the name there of each name that the package imports under `if TYPE_CHECKING:`."""
    blocks = [
        node for node in ast.parse(inspect.getsource(sys.modules[package])).body if isinstance(node, ast.If)
    ]
    statements = [node for block in blocks for node in block.body if isinstance(node, ast.ImportFrom)]
    return {
        name.asname or name.name: (str(node.module), name.name) for node in statements for name in node.names
    }


def on_first_use(package: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A module's `__getattr__` and `__dir__`, which run its imports under `if TYPE_CHECKING:` on demand.

    So editors and mypy read the same lines that take effect.
    """
    from zoospore._core.torch_private import without_dispatch_modes

    namespace = vars(sys.modules[package])

    def get(name: str) -> object:
        if name not in namespace["__all__"] or name not in _declared(package):
            raise AttributeError(f"module {package!r} has no attribute {name!r}", name=name)
        module, original = _declared(package)[name]
        # The first use may be in a trace, which must not record what a module computes as it loads.
        with without_dispatch_modes():
            if module == package:
                namespace[name] = importlib.import_module(f"{module}.{original}")
            else:
                namespace[name] = getattr(importlib.import_module(module), original)
        return namespace[name]

    return get, lambda: [*{*namespace, *namespace["__all__"]}]
