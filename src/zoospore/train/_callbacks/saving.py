"""Callbacks that save checkpoints."""

import json
import os
import re
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from zoospore._core import checks
from zoospore._core.notices import warn_once
from zoospore._distributed import groups
from zoospore.train import _background, _sets
from zoospore.train._callbacks.base import Callback, CallbackParameters, RunContext, step_in_epoch
from zoospore.train._callbacks.folder import CheckpointManager
from zoospore.train._callbacks.policy import CheckpointConfig
from zoospore.train._checkpoints import FileName, load_checkpoint, save_checkpoint
from zoospore.train._files import Opened


def made_directory(directory: FileName) -> str:
    os.makedirs(directory, exist_ok=True)
    return os.path.realpath(directory)


def _unused_prefix(directory: str, prefix: str) -> str:
    """`prefix`, or `prefix_N` if the folder holds the checkpoints of earlier runs."""
    pattern = re.compile(rf"{re.escape(prefix)}(?:_(\d+))?-\d+_\d+(?:_breakpoint)?\.(?:ckpt|safetensors)")
    runs = [int(found[1] or 0) for found in map(pattern.fullmatch, os.listdir(directory)) if found]
    return f"{prefix}_{max(runs) + 1}" if runs else prefix


class ModelCheckpoint(Callback):
    """Saves the network and its optimizer during training, and after the last step.

    The files are named `<prefix>-<epoch>_<step>.ckpt`, with the step counted within the epoch. An old one is
    removed only once the new one is whole.

    Args:
        prefix: the start of the names. It gets a number if the folder has an earlier run's files. A function
            of the callback parameters gives the whole name, and such files are never removed.
        directory: the folder, which is made if need be, or a function that gives it; by default the current
            one.
        config: a `CheckpointConfig`. By default every step is saved, and the last five files are kept.

    Examples:
        >>> import os
        >>> x = np.ones((1, 1), np.float32)
        >>> data = ms.dataset.NumpySlicesDataset((x, 2 * x)).batch(1)
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.25))
        >>> config = ms.CheckpointConfig(keep_checkpoint_max=1)
        >>> model.train(2, data, ms.ModelCheckpoint("net", "saved", config))
        >>> os.listdir("saved")
        ['net-2_1.ckpt']
    """

    def __init__(
        self,
        prefix: str | Callable[[Any], str] = "CKP",
        directory: FileName | Callable[[Any], str] | None = None,
        config: CheckpointConfig | None = None,
    ) -> None:
        if not callable(prefix) and (not isinstance(prefix, str) or "/" in prefix):
            raise ValueError(
                f"For 'ModelCheckpoint', 'prefix' must be a str without '/', but got {prefix!r}."
            )
        if not (callable(directory) or isinstance(directory, str | os.PathLike | None)):
            raise ValueError(f"For 'ModelCheckpoint', 'directory' must be a path, but got {directory!r}.")
        if not isinstance(config, CheckpointConfig | None):
            raise TypeError(
                f"For 'ModelCheckpoint', 'config' must be a CheckpointConfig, but got {config!r}."
            )
        self._config = config or CheckpointConfig()
        self._directory = directory if callable(directory) else made_directory(directory or ".")
        self._prefix = self._asked_prefix = prefix
        self._written: set[str] = set()
        if isinstance(prefix, str) and isinstance(self._directory, str):
            self._prefix = _unused_prefix(self._directory, prefix)
        self._latest_ckpt_file_name, self._last_triggered_step = "", 0
        self._last_time = self._last_time_for_keep = time.time()
        self._removable: list[str] = []
        self._least_kept = 1
        self._running: Any = None
        self._append_dict = dict(self._config.append_dict or {})
        # For subclasses that do the saving themselves.
        self._manager, self._need_flush_from_cache = CheckpointManager(self._config.format), True
        self._append_epoch_num = self._append_dict.get("epoch_num", 0)
        self._append_step_num = self._append_dict.get("step_num", 0)

    @property
    def latest_ckpt_file_name(self) -> str:
        """The path of the newest checkpoint."""
        return self._latest_ckpt_file_name

    def on_train_begin(self, run_context: RunContext) -> None:
        self._running, self._last_triggered_step = run_context.original_args(), 0
        self.begin(run_context)

    def step_end(self, run_context: RunContext) -> None:
        self._save_ckpt(run_context.original_args())

    def end(self, run_context: RunContext) -> None:
        self._save_ckpt(run_context.original_args(), True)
        _background.wait()

    def __exit__(self, *error: Any) -> None:
        state, self._running = self._running, None
        if any(error) and self._config.exception_save and state and state.cur_step_num:
            self._write(state, "_breakpoint")
            _background.wait()

    def _flush_from_cache(self, cb_params: object) -> None:
        """No Parameter here has newer values in a cache, so there is no need to ask again."""
        self._need_flush_from_cache = False

    def _check_save_ckpt(self, cb_params: Any, force_to_save: bool) -> bool:
        if steps := self._config.save_checkpoint_steps:
            return bool(force_to_save or cb_params.cur_step_num >= self._last_triggered_step + steps)
        if seconds := self._config.save_checkpoint_seconds:
            return force_to_save or time.time() - self._last_time > seconds
        return False

    def _save_ckpt(self, cb_params: Any, force_to_save: bool = False) -> None:
        if cb_params.get("mode") == "eval" or cb_params.cur_step_num == self._last_triggered_step:
            return
        if self._check_save_ckpt(cb_params, force_to_save):
            self._last_triggered_step, self._last_time = cb_params.cur_step_num, time.time()
            path = self._write(cb_params)
            cb_params.latest_ckpt_file = self._latest_ckpt_file_name = path
            if isinstance(self._prefix, str):
                self._rotate(path)

    def _path(self, state: CallbackParameters, remark: str) -> str:
        prefix, directory = self._prefix, self._directory
        name = prefix(state) if callable(prefix) else f"{prefix}-{state.cur_epoch_num}_{step_in_epoch(state)}"
        folder = made_directory(directory(state) if callable(directory) else directory)
        return os.path.join(folder, f"{name}{remark}.{self._config.format}")

    def _write(self, state: CallbackParameters, remark: str = "") -> str:
        config, path = self._config, self._path(state, remark)
        # Ranks that share a folder write the same files.
        is_taken = path not in self._written and os.path.exists(path) and groups.place().size == 1
        if is_taken and isinstance(self._asked_prefix, str):
            self._prefix = _unused_prefix(os.path.dirname(path), self._asked_prefix)
            path = self._path(state, remark)
        self._written.add(path)
        appended = dict(self._append_dict)
        for counter, done in {"epoch_num": state.cur_epoch_num, "step_num": state.cur_step_num}.items():
            if counter in appended:
                appended[counter] = appended[counter] + done
        network = state.train_network if config.saved_network is None else config.saved_network
        save_checkpoint(
            network,
            path,
            config.integrated_save,
            config.async_save,
            appended,
            config.enc_key,
            config.enc_mode,
            format=config.format,
            remove_redundancy=config.remove_redundancy,
        )
        # All ranks have finished a save once one has begun the next; with `async_save`, the one after.
        is_part = config.remove_redundancy or not config.integrated_save
        self._least_kept = 2 + bool(config.async_save) if is_part and groups.place().size > 1 else 1
        return path

    def _rotate(self, newest: str) -> None:
        """Removes old files, but only once the new one is whole."""
        older = [path for path in self._removable if path != newest]
        most, minutes = self._config.keep_checkpoint_max, self._config.keep_checkpoint_per_n_minutes or 0
        if not most and time.time() - self._last_time_for_keep >= minutes * 60:
            # The last file of a span stays for good.
            older, self._last_time_for_keep = [], time.time()
        surplus = max(len(older) + 1 - max(most or 1, self._least_kept), 0)
        self._removable = [*older[surplus:], newest]
        for path in older[:surplus]:
            _background.then(partial(Path(path).unlink, missing_ok=True))


class BackupAndRestore(Callback):
    """Saves `backup.ckpt` after every `save_freq` epochs, and a run that is started again goes on from it.

    Of a network that is split, each rank saves its slices below `rank_N`, and keeps the backup before too.
    """

    def __init__(
        self, backup_dir: str, save_freq: str | int = "epoch", delete_checkpoint: bool = True
    ) -> None:
        if not isinstance(backup_dir, str | os.PathLike) or not isinstance(delete_checkpoint, bool):
            raise ValueError(
                "For 'BackupAndRestore', 'backup_dir' must be a path and 'delete_checkpoint' a bool."
            )
        if save_freq != "epoch" and not (type(save_freq) is int and save_freq > 0):
            raise ValueError(
                f"For 'BackupAndRestore', 'save_freq' must be 'epoch' or a count, but got {save_freq!r}."
            )
        self.backup_file = os.path.join(made_directory(backup_dir), "backup.ckpt")
        self.save_freq = 1 if save_freq == "epoch" else int(save_freq)
        self.delete_checkpoint = delete_checkpoint

    def on_train_begin(self, run_context: RunContext) -> None:
        folder, state = Path(self.backup_file).parent, run_context.original_args()
        has_set = _sets.has_ranks(folder) and _sets.newest_whole(folder, Opened) is not None
        if has_set or os.path.exists(self.backup_file):
            load_checkpoint(folder if has_set else self.backup_file, state.train_network)
            state.restored_backup = True

    def _own_files(self) -> list[Path]:
        """This rank's slices, the oldest first."""
        files = Path(self.backup_file).parent.glob(f"rank_{groups.place().rank}/backup-*.ckpt")
        return sorted(files, key=lambda path: path.stat().st_mtime_ns)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if state.cur_epoch_num % self.save_freq:
            return
        if not state.train_network.parameter_layout_dict:
            save_checkpoint(state.train_network, self.backup_file)
            return
        folder = made_directory(Path(self.backup_file).with_name(f"rank_{groups.place().rank}"))
        save_checkpoint(state.train_network, Path(folder, f"backup-{state.cur_epoch_num}.ckpt"), False)
        for path in self._own_files()[:-2]:
            path.unlink()

    def on_train_end(self, run_context: RunContext) -> None:
        if self.delete_checkpoint:
            for path in [Path(self.backup_file), *self._own_files()]:
                path.unlink(missing_ok=True)


class OnRequestExit(Callback):
    """On the signal `sig`, or `{"GracefulExit": 1}` in `config_file`, ends the run after the present step.

    It then saves `rank_0/<file_name>_train.ckpt`, or `_eval.ckpt`, in `directory`.
    """

    def __init__(
        self,
        save_ckpt: bool = True,
        save_mindir: bool = True,
        file_name: str = "Net",
        directory: str = "./",
        config_file: str | None = None,
        sig: int = signal.SIGTERM,
    ) -> None:
        if not all(map(isinstance, (save_ckpt, save_mindir, file_name, directory), (bool, bool, str, str))):
            raise ValueError("For 'OnRequestExit', the first four arguments must be two bools and two strs.")
        catchable = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
        self.sig = checks.one_of("OnRequestExit", "sig", sig, catchable)
        self.save_ckpt, self.save_mindir, self.config_file = save_ckpt, save_mindir, config_file
        self.file_name, self.directory = file_name, directory
        self.exit = False
        self._handlers: list[Any] = []

    def _request(self, *_: object) -> None:
        self.exit = True

    def __exit__(self, *error: Any) -> None:
        while self._handlers:
            signal.signal(self.sig, self._handlers.pop())

    def _listen(self) -> None:
        if not self._handlers:
            self.exit = False
            self._handlers.append(signal.signal(self.sig, self._request) or signal.SIG_DFL)

    def _poll(self, run_context: RunContext) -> None:
        if self.config_file is not None:
            # The file may be missing, or half written.
            with suppress(OSError, ValueError):
                self.exit |= json.loads(Path(self.config_file).read_text()).get("GracefulExit") == 1
        if self.exit:
            run_context.request_stop()

    def _save(self, network: Any, mode: str) -> None:
        if self.exit and self.save_mindir:
            warn_once("For 'OnRequestExit', zoospore does not offer 'save_mindir'.")
        if self.exit and self.save_ckpt:
            save_checkpoint(
                network,
                os.path.join(
                    made_directory(Path(self.directory, f"rank_{groups.place().rank}")),
                    f"{self.file_name}_{mode}",
                ),
            )

    def on_train_begin(self, run_context: RunContext) -> None:
        self._listen()

    def on_train_step_end(self, run_context: RunContext) -> None:
        self._poll(run_context)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        self._poll(run_context)

    def on_train_end(self, run_context: RunContext) -> None:
        self._save(run_context.original_args().train_network, "train")

    def on_eval_begin(self, run_context: RunContext) -> None:
        self._listen()

    def on_eval_step_end(self, run_context: RunContext) -> None:
        self._poll(run_context)

    def on_eval_end(self, run_context: RunContext) -> None:
        self._save(run_context.original_args().eval_network, "eval")
