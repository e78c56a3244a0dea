"""SummaryRecord: collects values, and writes them step by step to a file that TensorBoard reads."""

import os
import re
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from zoospore import log
from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._core.holder import unwrap
from zoospore._core.notices import warn_once
from zoospore._extensions import watching
from zoospore._formats import events

_OF_TENSORS = {
    "scalar": events.scalar,
    "image": events.image,
    "histogram": events.histogram,
    "tensor": events.tensor,
}
#: MindSpore has messages of its own for these. Here any value goes, and is shown as text.
_AS_TEXT = ("graph", "train_lineage", "eval_lineage", "dataset_graph", "custom_lineage_data")


def exports_tensors(operator: str, options: dict[str, Any] | None) -> bool:
    if not isinstance(options, dict | None):
        raise TypeError(f"For '{operator}', 'export_options' must be a dict, but got {options!r}.")
    for key, value in (options or {}).items():
        checks.one_of(operator, "export_options", key, ("tensor_format",))
        checks.one_of(operator, "tensor_format", value, ("npy", None))
    return bool(options and options["tensor_format"])


class SummaryRecord:
    """`record` writes what `add_value` and the summary operators have given since the last time.

    Use it in a `with` statement. The calling process does the writing, whatever `num_process` is.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: Cell | None = None,
        max_file_size: int | None = None,
        raise_exception: bool = False,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        if not isinstance(file_prefix, str) or not isinstance(file_suffix, str):
            raise TypeError("For 'SummaryRecord', 'file_prefix' and 'file_suffix' must be strings.")
        name = f"{file_prefix}.out.tfevents.{time.time_ns() // 1000}.{secrets.token_hex(2)}{file_suffix}"
        if Path(name).name != name:
            raise ValueError("For 'SummaryRecord', 'file_prefix' and 'file_suffix' must not name folders.")
        if max_file_size is not None and checks.integer("SummaryRecord", "max_file_size", max_file_size) < 0:
            max_file_size = None
        self._exports = exports_tensors("SummaryRecord", export_options)
        self._path, self._network = Path(log_dir).resolve() / name, network
        self._limit, self._raises = max_file_size, raise_exception
        self._pending: dict[tuple[str, str], Any] = {}
        self._size, self._closed, self._has_network = 0, False, False
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self.set_mode("train")

    def __enter__(self) -> Self:
        if self._closed:
            raise ValueError("This SummaryRecord is closed. Make a new one.")
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()

    @property
    def log_dir(self) -> str:
        """The path of the event file."""
        return str(self._path)

    def set_mode(self, mode: str) -> None:
        """In "eval" mode, unlike "train" mode, the summary operators are not heard."""
        if checks.one_of("set_mode", "mode", mode, ("train", "eval")) == "train" and not self._closed:
            watching.listeners.add(self)
        else:
            watching.listeners.discard(self)

    def hear(self, plugin: str, name: str, values: NDArray[Any]) -> None:
        """Keeps the latest values of this name for the next `record`."""
        self._pending[plugin, name] = values

    def add_value(self, plugin: str, name: str, value: Any) -> None:
        """Keeps a Tensor as a "scalar", "image", "histogram" or "tensor", or else a value to show as text."""
        if checks.one_of("add_value", "plugin", plugin, (*_OF_TENSORS, *_AS_TEXT)) in _AS_TEXT:
            self._pending[plugin, name] = str(value)
        else:
            values = watching.portable(unwrap("add_value", value, "value")).copy()
            watching.check_summary("add_value", plugin, name, values.shape)
            self.hear(plugin, name, values)

    def record(
        self, step: int, train_network: Cell | None = None, plugin_filter: Callable[[str], bool] | None = None
    ) -> bool:
        """Writes the kept values that pass the filter, and once the network. False if nothing could be."""
        step = checks.integer("record", "step", step, 0)
        if not isinstance(train_network, Cell | None):
            raise TypeError(f"For 'record', 'train_network' must be a Cell, but got {train_network!r}.")
        if self._closed:
            log.error("This SummaryRecord is closed, so it records nothing.")
            return False
        network = train_network if self._network is None else self._network
        if network is not None and not self._has_network:
            self.add_value("graph", "network", network)
            self._has_network = True
        chosen = {
            key: v for key, v in self._pending.items() if plugin_filter is None or plugin_filter(key[0])
        }
        self._pending = {}
        try:
            return not chosen or self._write(step, chosen)
        except OSError as error:
            if self._raises:
                raise
            log.error(f"The summary of step {step} cannot be written: {error}")
            return False

    def _write(self, step: int, chosen: dict[tuple[str, str], Any]) -> bool:
        encoded: dict[str, bytes] = {}
        for (plugin, name), value in chosen.items():
            # TensorBoard shows one kind of thing under a tag.
            shared = sum(other == name for _, other in chosen) > 1
            encoded[f"{name}/{plugin}" if shared else name] = _OF_TENSORS.get(plugin, events.text)(value)
            if plugin == "tensor" and self._exports:
                stem = re.sub(r"[^\w.-]", "_", name)
                watching.save(self._path.parent / "export" / "tensor" / f"{stem}_{step}.npy", value)
        content = (b"" if self._size else events.header()) + events.event(step, encoded.items())
        if self._limit is not None and self._size + len(content) > self._limit:
            message = f"The summary file would grow past 'max_file_size', {self._limit} bytes."
            if self._raises:
                raise RuntimeError(message)
            warn_once(message)
            return False
        with self._path.open("ab") as file:
            self._size += file.write(content)
        return True

    def flush(self) -> None:
        """Forces the file to the disk. Readers see each step as soon as it is recorded."""
        if self._size:
            with self._path.open("ab") as file:
                os.fsync(file.fileno())

    def close(self) -> None:
        """Ends the record. Values that `record` has not written are dropped."""
        self._closed, self._pending = True, {}
        watching.listeners.discard(self)
