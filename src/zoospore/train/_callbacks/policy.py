"""When checkpoints are saved, what they hold, and how many are kept."""

from collections.abc import Sequence
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._core.generator import Generator
from zoospore._eager.tensor.tensor import Tensor
from zoospore.train._checkpoints import ASYNCHRONY
from zoospore.train._files import FORMATS, checkpoint_cipher

COUNTERS = ("epoch_num", "step_num")


def _appended(append_info: Sequence[str | dict[str, Any]] | None) -> dict[str, Any] | None:
    if not isinstance(append_info, list | tuple | None):
        raise TypeError(f"For 'CheckpointConfig', 'append_info' must be a list, but got {append_info!r}.")
    values: dict[str, Any] = {}
    for item in append_info or ():
        if isinstance(item, dict):
            values |= item
        else:
            values.setdefault(checks.one_of("CheckpointConfig", "append_info", item, COUNTERS), 0)
    for name, value in values.items():
        if not isinstance(name, str) or not isinstance(value, int | float | str | Tensor | Generator):
            raise TypeError(
                f"For 'CheckpointConfig', 'append_info' maps names to numbers, strings, Tensors and "
                f"Generators, but {name!r} has a {type(value).__name__}."
            )
    return values or None


class CheckpointConfig:
    """Tells `ModelCheckpoint` when to save, what to save and how many files to keep.

    Args:
        save_checkpoint_steps: the steps between saves. The default saves after every step.
        save_checkpoint_seconds: the seconds between saves. It counts only if the steps are 0 or None.
        keep_checkpoint_max: how many of the newest files are kept.
        keep_checkpoint_per_n_minutes: keeps one file from each such span, if `keep_checkpoint_max` is 0 or
            None.
        saved_network: a Cell to save in place of the network with its optimizer.
        append_info: a list of "epoch_num", "step_num" and dicts of further values to save. A dict's own
            "epoch_num" or "step_num" is where that counter starts.
        exception_save: whether an exception that ends the run saves a last file, whose name ends in
            "_breakpoint".
        integrated_save, async_save, enc_key, enc_mode, crc_check, remove_redundancy, format: as for
            `save_checkpoint`.
        **kwargs: MindSpore's other options, which are not offered: a true one is an error.

    Examples:
        >>> config = ms.CheckpointConfig(save_checkpoint_steps=500, keep_checkpoint_max=3)
        >>> saver = ms.ModelCheckpoint("net", "checkpoints", config)
        >>> config.save_checkpoint_steps
        500
    """

    def __init__(
        self,
        save_checkpoint_steps: int | None = 1,
        save_checkpoint_seconds: int | None = 0,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_per_n_minutes: int | None = 0,
        integrated_save: bool = True,
        async_save: bool | str = False,
        saved_network: Cell | None = None,
        append_info: Sequence[str | dict[str, Any]] | None = None,
        enc_key: bytes | None = None,
        enc_mode: str = "AES-GCM",
        exception_save: bool = False,
        crc_check: bool = False,
        remove_redundancy: bool = False,
        format: str = "ckpt",
        **kwargs: Any,
    ) -> None:
        if any(kwargs.values()):
            raise NotImplementedError(f"For 'CheckpointConfig', zoospore does not offer {kwargs}.")
        limits = (
            save_checkpoint_steps,
            save_checkpoint_seconds,
            keep_checkpoint_max,
            keep_checkpoint_per_n_minutes,
        )
        if not any(checks.integers("CheckpointConfig", "each limit", [limit or 0 for limit in limits], 0)):
            raise ValueError(
                "For 'CheckpointConfig', the limits on saving and keeping cannot all be 0 or None."
            )
        if not isinstance(saved_network, Cell | None):
            raise TypeError(
                f"For 'CheckpointConfig', 'saved_network' must be a Cell, but got {saved_network!r}."
            )
        self._steps, self._seconds = (
            save_checkpoint_steps,
            None if save_checkpoint_steps else save_checkpoint_seconds,
        )
        self._most = keep_checkpoint_max if keep_checkpoint_max or keep_checkpoint_per_n_minutes else 1
        self._minutes = None if keep_checkpoint_max else keep_checkpoint_per_n_minutes
        self._async_save = checks.one_of("CheckpointConfig", "async_save", async_save, ASYNCHRONY)
        self._saved_network, self._append_dict = saved_network, _appended(append_info)
        self._integrated_save, self._crc_check = integrated_save, crc_check
        self._enc_key, self._enc_mode = enc_key, enc_mode
        self.exception_save, self.remove_redundancy = exception_save, remove_redundancy
        self.format = checks.one_of("CheckpointConfig", "format", format, FORMATS)
        checkpoint_cipher("CheckpointConfig", "enc", enc_key, enc_mode, format)

    @property
    def save_checkpoint_steps(self) -> int | None:
        """The steps between saves."""
        return self._steps

    @property
    def save_checkpoint_seconds(self) -> int | None:
        """The seconds between saves."""
        return self._seconds

    @property
    def keep_checkpoint_max(self) -> int | None:
        """How many of the newest files are kept."""
        return self._most

    @property
    def keep_checkpoint_per_n_minutes(self) -> int | None:
        """The span of time in which one file is kept."""
        return self._minutes

    @property
    def saved_network(self) -> Cell | None:
        """What is saved in place of the whole training network."""
        return self._saved_network

    @property
    def append_dict(self) -> dict[str, Any] | None:
        """The values that are saved beside the Parameters."""
        return self._append_dict

    @property
    def async_save(self) -> bool | str:
        """Whether files are written in the background."""
        return self._async_save

    @property
    def integrated_save(self) -> bool:
        """As given: on one device there are no slices to join."""
        return self._integrated_save

    @property
    def crc_check(self) -> bool:
        """As given: a CRC is always written."""
        return self._crc_check

    @property
    def enc_key(self) -> bytes | None:
        """The key with which the files are encrypted, if they are."""
        return self._enc_key

    @property
    def enc_mode(self) -> str:
        """The cipher that goes with `enc_key`."""
        return self._enc_mode

    @property
    def map_param_inc(self) -> bool:
        """False, since map tensors are not offered."""
        return False

    def get_checkpoint_policy(self) -> dict[str, Any]:
        """The limits on saving and keeping, and `saved_network`."""
        return {
            "save_checkpoint_steps": self._steps,
            "save_checkpoint_seconds": self._seconds,
            "keep_checkpoint_max": self._most,
            "keep_checkpoint_per_n_minutes": self._minutes,
            "saved_network": self._saved_network,
        }
