"""A Tensor that a Cell registers as a buffer when it is assigned."""

from zoospore._core import staging
from zoospore._core.holder import unwrap
from zoospore._eager.tensor.tensor import Tensor


class Buffer(Tensor):
    """The memory of `data`, outside any gradient. `state_dict` has it if it is `persistent`."""

    def __init__(self, data: Tensor | None, *, persistent: bool = True) -> None:
        if data is None:
            raise ValueError("A buffer needs data, but got None.")
        self._data, self.persistent = staging.detach(unwrap("Buffer", data, "data")), persistent
