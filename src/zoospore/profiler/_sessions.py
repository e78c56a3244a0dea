"""The profilers: `profile`, and the older `Profiler`."""

import inspect
import json
import os
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, Self

from zoospore._core import checks, staging
from zoospore._core.notices import warn_once
from zoospore.profiler import _report
from zoospore.profiler._options import ProfilerAction, ProfilerActivity, _ExperimentalConfig, not_collected
from zoospore.profiler._recording import Recording

Folder = str | os.PathLike[str]


class profile:
    """Records operators, Cells, kernels, compilation, data loading and collectives, in either mode.

    `on_trace_ready(profiler)` is called after each of the schedule's cycles, or else at the end. A trace
    that it does not save goes to `./data`. `with_stack` adds the program's own Python calls.
    """

    _folder: Folder = "./data"

    def __init__(
        self,
        activities: Iterable[ProfilerActivity] | None = None,
        with_stack: bool = False,
        profile_memory: bool = False,
        data_process: bool = False,
        parallel_strategy: bool = False,
        start_profile: bool = True,
        hbm_ddr: bool = False,
        pcie: bool = False,
        sync_enable: bool = True,
        record_shapes: bool = False,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[["profile"], object] | None = None,
        experimental_config: _ExperimentalConfig | None = None,
    ) -> None:
        for activity in activities or ():
            checks.one_of("profile", "activities", activity, list(ProfilerActivity))
        not_collected(parallel_strategy=parallel_strategy, hbm_ddr=hbm_ddr, pcie=pcie)
        config = experimental_config or _ExperimentalConfig()
        self._recording = Recording(with_stack, record_shapes, profile_memory, sync_enable, config)
        if on_trace_ready is tensorboard_trace_handler:  # type: ignore[comparison-overlap]
            on_trace_ready = tensorboard_trace_handler()
        self.schedule, self.on_trace_ready, self.step_num = schedule, on_trace_ready, 0
        self._folder, self._metadata = Path(self._folder).resolve(), dict[str, Any]()
        self._is_started = self._is_saved = False
        self._step_start: int | None = None
        if start_profile:
            self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: Any) -> None:
        self.stop()

    def _action(self) -> ProfilerAction:
        return ProfilerAction.RECORD if self.schedule is None else self.schedule(self.step_num)

    def _begin_step(self) -> None:
        if self._action() in (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE):
            self._step_start = self._recording.now()
            self._recording.switch_on()
        else:
            self._recording.switch_off()

    def _end_step(self) -> None:
        if self._step_start is not None:
            self._recording.note(
                f"ProfilerStep#{self.step_num}", "step", self._step_start, {"step": self.step_num}
            )
        self._step_start = None

    def start(self) -> None:
        """Starts the schedule, or the recording if there is none."""
        staging.eager_only("a profiler is started")
        if not self._is_started:
            self._is_started = True
            self._begin_step()

    def step(self) -> None:
        """Ends one step and begins the next."""
        staging.eager_only("a profiler takes a step")
        if self._is_started:
            self._end_step()
            if self._action() is ProfilerAction.RECORD_AND_SAVE:
                self._deliver()
            self.step_num += 1
            self._begin_step()

    def _pause(self) -> bool:
        """Whether it was started."""
        staging.eager_only("a profiler is stopped")
        was_started, self._is_started = self._is_started, False
        self._recording.switch_off()
        self._end_step()
        return was_started

    def stop(self) -> None:
        """Stops, and delivers what has been recorded since the last trace."""
        # The step that the loop's last `step()` began is empty, and no cycle of its own.
        spans = self._recording.spans
        if self._pause() and (self.schedule is None or any(span.category != "step" for span in spans)):
            self._deliver()

    def _deliver(self) -> None:
        self._recording.switch_off()
        self._is_saved = False
        if self.on_trace_ready is not None:
            self.on_trace_ready(self)
        if not self._is_saved:
            self._save(_new_path(self._folder))
        self._recording.spans.clear()

    def _save(
        self, path: Path, show: bool = True, pretty: bool = False, steps: Collection[int] | None = None
    ) -> None:
        events = _report.in_steps(_report.events_of(self._recording.spans), steps)
        _report.write(path, {"traceEvents": events, "metadata": self._metadata}, pretty)
        self._is_saved = True
        if show:
            _report.show(path, events)

    def add_metadata(self, key: str, value: str) -> None:
        """Keeps a string in the trace's "metadata"."""
        self._metadata[str(key)] = str(value)

    def add_metadata_json(self, key: str, value: str) -> None:
        """Keeps the value of a JSON text in the trace's "metadata"."""
        self._metadata[str(key)] = json.loads(value)


def _new_path(folder: Folder, worker: str | None = None) -> Path:
    return Path(folder) / f"{worker or os.getpid()}_{time.time_ns() // 1000}" / _report.TRACE_FILE


def tensorboard_trace_handler(
    dir_name: Folder | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[profile], None]:
    """An `on_trace_ready` that saves each trace in a new folder, and with `analyse_flag` prints its table."""
    folder = None if dir_name is None else Path(dir_name).resolve()
    return lambda profiler: profiler._save(_new_path(folder or profiler._folder, worker_name), analyse_flag)


class Profiler(profile):
    """Records where the time goes, from when it is made: operators, Cells, kernels, data and compilation.

    Unless it has a schedule or an `on_trace_ready`, `stop` only pauses it and saves the trace so far, and
    `analyse` also prints a table of all that it has recorded. Perfetto opens the file `trace_view.json`.

    Args:
        output_path: the folder below which traces go; by default "./data".
        **kwargs: the options of `profiler.profile`, such as `start_profile=False` and `profile_memory=True`.

    Examples:
        >>> from pathlib import Path
        >>> profiler = ms.Profiler(output_path="traces")
        >>> y = nn.ReLU()(ops.ones(4))
        >>> profiler.stop()
        >>> [path.name for path in Path("traces").rglob("*.json")]
        ['trace_view.json']
    """

    def __init__(self, **kwargs: Any) -> None:
        self._folder = kwargs.pop("output_path", None) or self._folder
        options, settings = (
            {key: kwargs.pop(key) for key in inspect.signature(kind).parameters if key in kwargs}
            for kind in (profile, _ExperimentalConfig)
        )
        for key in kwargs:
            warn_once(
                f"For 'Profiler', the option {key!r} is unknown or no longer in use, and has no effect."
            )
        self._path = _new_path(Path(self._folder).resolve())
        options.setdefault("experimental_config", _ExperimentalConfig(**settings))
        super().__init__(**options)

    @property
    def _delivers(self) -> bool:
        return self.schedule is not None or self.on_trace_ready is not None

    def stop(self) -> None:
        """Stops, and saves the trace so far."""
        if self._delivers:
            super().stop()
        elif self._pause():
            self._save(self._path, show=False)

    def analyse(
        self,
        offline_path: Folder | None = None,
        pretty: bool = False,
        step_list: Collection[int] | None = None,
        mode: str = "sync",
    ) -> None:
        """Stops, saves the trace and prints its table; or prints those of the traces below `offline_path`."""
        checks.one_of("analyse", "mode", mode, ("sync", "async"))
        if self._delivers:
            self.stop()
        self._pause()
        if offline_path is not None:
            self.offline_analyse(offline_path, pretty, step_list)
        elif not self._delivers:
            self._save(self._path, pretty=pretty, steps=step_list)

    @classmethod
    def offline_analyse(
        cls,
        path: Folder,
        pretty: bool = False,
        step_list: Collection[int] | None = None,
        data_simplification: bool = True,
    ) -> None:
        """Prints the table of each trace below `path`."""
        _report.analyse(path, pretty=pretty, step_list=step_list)

    def op_analyse(self, op_name: str | list[str], device_id: int | None = None) -> str:
        """JSON text with the calls and microseconds of these operators. Case and underscores do not count."""
        names = [op_name] if isinstance(op_name, str) else op_name
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise TypeError(
                f"For 'op_analyse', 'op_name' must be a str or a list of them, but got {op_name!r}."
            )
        if device_id is not None:
            checks.integer("op_analyse", "device_id", device_id, 0)
        rows = _report.totals(_report.events_of(self._recording.spans))
        found = {
            wanted: [
                {"op_name": name, "op_occurrences": row["calls"], "op_total_time(us)": row["total"]}
                for (name, category), row in rows.items()
                if category == "operator" and _plain(name) == _plain(wanted)
            ]
            for wanted in names
        }
        return json.dumps(found)


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
