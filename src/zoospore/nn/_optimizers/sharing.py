"""The parallel optimizer in DATA_PARALLEL mode, where the ranks each keep a part of an optimizer's state."""

from zoospore._cell.cell import Cell
from zoospore._core import staging
from zoospore._distributed import settings
from zoospore._eager.tensor.parameter import ParameterTuple


class SharedState(Cell):
    """An optimizer. Its ParameterTuples other than `parameters` are its state."""

    parameters: ParameterTuple

    def __init__(self) -> None:
        super().__init__(auto_prefix=False)
        if settings.shards_replicas():
            self._needs_graph = True

    @staging.opaque
    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if self._needs_graph and isinstance(value, ParameterTuple) and name != "parameters":
            weights = set(map(id, vars(self).get("parameters", ())))
            for member in value:
                vars(member)["_is_optimizer_state"] = id(member) not in weights
