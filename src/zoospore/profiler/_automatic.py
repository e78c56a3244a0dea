"""Profilers that a file or the environment switches on, with no change to the program."""

import json
import os
import time
from pathlib import Path
from typing import Any, Self

from zoospore import log
from zoospore._core import checks
from zoospore.profiler._sessions import Folder, profile, tensorboard_trace_handler
from zoospore.train._callbacks.base import Callback, RunContext

_SWITCHES = ("with_stack", "profile_memory", "record_shapes")


def _started(settings: dict[str, Any], folder: Folder, show: bool) -> profile:
    switches: dict[str, Any] = {key: bool(settings.get(key)) for key in _SWITCHES}
    return profile(**switches, on_trace_ready=tensorboard_trace_handler(folder, analyse_flag=show))


class EnvProfiler:
    """A context that profiles if `MS_PROFILER_OPTIONS` is JSON such as `{"start": true}`.

    `zoospore run` enters it. "output_path", "with_stack", "profile_memory" and "record_shapes" count too.
    """

    def __init__(self) -> None:
        self._profiler: profile | None = None

    def __enter__(self) -> Self:
        settings = json.loads(os.environ.get("MS_PROFILER_OPTIONS") or "{}")
        if settings.get("start"):
            self._profiler = _started(settings, settings.get("output_path") or "./data", show=True)
        return self

    def __exit__(self, *error: Any) -> None:
        if self._profiler is not None:
            self._profiler.stop()


class DynamicProfilerMonitor(Callback):
    """Profiles the steps from "start_step" to "stop_step" of `profiler_config.json` in `cfg_path`.

    Steps count from 1. The file is read again every `poll_interval` seconds, so it can be edited in a run.
    """

    def __init__(
        self,
        cfg_path: Folder | None = None,
        output_path: Folder = "./dyn_profile_data",
        poll_interval: int = 2,
        **kwargs: Any,
    ) -> None:
        if cfg_path is None or kwargs:
            raise NotImplementedError("For 'DynamicProfilerMonitor', the settings come only from 'cfg_path'.")
        self._file, self._folder = (
            Path(cfg_path).resolve() / "profiler_config.json",
            Path(output_path).resolve(),
        )
        self._interval = checks.integer("DynamicProfilerMonitor", "poll_interval", poll_interval, 0)
        self._settings: dict[str, Any] = {"start_step": -1, "stop_step": -1}
        self._profiler: profile | None = None
        self._step, self._next_poll = 0, 0.0
        if not self._file.exists():
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps(self._settings, indent=1), encoding="utf-8")

    def __exit__(self, *error: Any) -> None:
        self._stop()

    def _poll(self) -> None:
        self._next_poll = time.monotonic() + self._interval
        try:
            settings = json.loads(self._file.read_text(encoding="utf-8"))
            self._settings = settings | {key: int(settings[key]) for key in ("start_step", "stop_step")}
        except (OSError, ValueError, KeyError, TypeError) as error:
            # The file may be half written, which must not end the training.
            log.warning(f"{self._file} cannot be used: {error!r}")

    def _begin(self, step: int) -> None:
        self._step = step
        if self._profiler is None and time.monotonic() >= self._next_poll:
            self._poll()
        settings = self._settings
        if self._profiler is None and 0 < settings["start_step"] <= step <= settings["stop_step"]:
            folder = settings.get("prof_path") or self._folder
            self._profiler = _started(settings, folder, show=bool(settings.get("analyse")))

    def _end(self) -> None:
        if self._step >= self._settings["stop_step"]:
            self._stop()
        elif self._profiler is not None:
            self._profiler.step()

    def _stop(self) -> None:
        if self._profiler is not None:
            self._profiler.stop()
        self._profiler = None

    def step(self) -> None:
        """For a loop of one's own: call it at the start of each step."""
        self._end()
        self._begin(self._step + 1)

    def step_begin(self, run_context: RunContext) -> None:
        self._begin(run_context.original_args().cur_step_num)

    def step_end(self, run_context: RunContext) -> None:
        self._end()

    def on_train_end(self, run_context: RunContext) -> None:
        self._stop()
