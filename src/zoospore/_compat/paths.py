"""MindSpore's deep and old module paths. Each is a row here, not a folder."""

import importlib
import sys
from types import ModuleType

#: A path below the package, and the public module whose names it offers. Parents come first.
PATHS = {
    "common.api": "",
    "common.dtype": "dtype",
    "common.parameter": "common",
    "common.seed": "common",
    "common.tensor": "common",
    "dataset.engine": "dataset",
    "dataset.engine.datasets": "dataset",
    "nn.cell": "nn",
    "nn.layer": "nn",
    "nn.layer.activation": "nn",
    "nn.layer.basic": "nn",
    "nn.layer.container": "nn",
    "nn.layer.conv": "nn",
    "nn.layer.normalization": "nn",
    "nn.loss": "nn",
    "nn.loss.loss": "nn",
    "nn.optim": "nn",
    "nn.optim.adam": "nn",
    "nn.optim.momentum": "nn",
    "nn.optim.optimizer": "nn",
    "nn.optim.sgd": "nn",
    "nn.wrap": "nn",
    "nn.wrap.cell_wrapper": "nn",
    "ops.composite": "ops",
    "ops.function": "ops",
    "ops.functional": "ops",
    "ops.operations": "ops",
    "ops.operations.array_ops": "ops",
    "ops.operations.math_ops": "ops",
    "ops.operations.nn_ops": "ops",
    "ops.primitive": "ops",
    "train.serialization": "train",
}


def register() -> None:
    """Makes every path importable, and an attribute of its parent."""
    for path, source in PATHS.items():
        target = importlib.import_module(f"zoospore.{source}".rstrip("."))
        module = ModuleType(f"zoospore.{path}", target.__doc__)
        vars(module).update(
            {name: getattr(target, name) for name in target.__all__}, __all__=target.__all__, __path__=[]
        )
        sys.modules[module.__name__] = module
        parent, _, name = module.__name__.rpartition(".")
        setattr(sys.modules[parent], name, module)
