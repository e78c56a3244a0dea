"""A network that runs on obfuscated weights."""

from collections.abc import Callable, Sequence
from typing import cast

from zoospore._cell.cell import Cell
from zoospore._cell.recasting import recast
from zoospore._core import checks
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.basic import Dense
from zoospore.train._obfuscation.plans import METADATA, Config, Operation, plan_for
from zoospore.train._obfuscation.weights import Metadata, transformed


class _Key:
    """The metadata, while a call runs."""

    def __init__(self) -> None:
        self.metadata: Metadata = {}


class _Restored(Cell):
    """A layer whose output is put right."""

    def __init__(self, layer: Callable[..., Tensor], operations: Sequence[Operation], key: _Key) -> None:
        super().__init__(auto_prefix=False)
        self.operations, self.key, self.activation = tuple(operations), key, None
        # The activation has to see the true values.
        if isinstance(layer, Dense) and layer.activation is not None:
            self.activation, layer = layer.activation, recast(layer, type(layer))
            layer.activation = None
        self.layer = layer

    def construct(self, *args: object, **kwargs: object) -> Tensor:
        y = transformed(self.layer(*args, **kwargs), self.operations, self.key.metadata)
        return y if self.activation is None else self.activation(y)


class _Obfuscated(Cell):
    def __init__(self, network: Cell, key: _Key, known: Metadata | None) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.key, self.known = network, key, known

    def construct(self, *inputs: object, obf_metadata: Metadata | None = None, **kwargs: object) -> object:
        if obf_metadata is None and inputs and isinstance(inputs[-1], dict):
            inputs, obf_metadata = inputs[:-1], cast(Metadata, inputs[-1])
        if (metadata := obf_metadata or self.known) is None:
            raise TypeError("An obfuscated network takes what obfuscate_ckpt returned as its last argument.")
        self.key.metadata = metadata
        try:
            return self.network(*inputs, **kwargs)
        finally:
            self.key.metadata = {}


def _with_restoring(cell: Cell, path: Sequence[str], operations: Sequence[Operation], key: _Key) -> Cell:
    name, new = path[0], recast(cell, type(cell))
    found = vars(cell).get(name)
    if not (isinstance(found, Cell) or (callable(found) and len(path) == 1)):
        raise ValueError(f"For 'load_obf_params_into_net', {type(cell).__name__} has no layer {name!r}.")
    is_last = len(path) == 1
    new._cells[name] = (
        _Restored(found, operations, key)
        if is_last
        else _with_restoring(cast(Cell, found), path[1:], operations, key)
    )
    return new


def load_obf_params_into_net(
    network: Cell,
    target_modules: Sequence[str] | None = None,
    obf_ratios: Tensor | None = None,
    obf_config: Config | None = None,
    data_parallel_num: int = 1,
    **kwargs: Sequence[str],
) -> Cell:
    """For a network with obfuscated weights: one that shares those, and also takes the metadata.

    `obf_ratios`, one for each entry of the metadata, makes that argument optional. No source is parsed, so
    the keywords that list decorators to ignore change nothing; nor does `data_parallel_num`.
    """
    operator, plan = "load_obf_params_into_net", plan_for(network, target_modules, obf_config)
    checks.integer(operator, "data_parallel_num", data_parallel_num, 1)
    for name in kwargs:
        checks.one_of(operator, "a keyword", name, ("ignored_func_decorators", "ignored_class_decorators"))
    known = None
    if obf_ratios is not None:
        names = [secret.name for secret in plan.secrets if secret.is_returned] or [METADATA]
        if not isinstance(obf_ratios, Tensor):
            raise TypeError(f"For '{operator}', 'obf_ratios' must be a Tensor, but got {obf_ratios!r}.")
        if obf_ratios.size != len(names):
            raise ValueError(f"For '{operator}', expected {len(names)} 'obf_ratios', not {obf_ratios.size}.")
        known = dict(zip(names, obf_ratios.reshape(-1, 1), strict=True))
    key = _Key()
    for path, operations in plan.outputs.items():
        network = _with_restoring(network, path.split("."), operations, key)
    return _Obfuscated(network, key, known)
