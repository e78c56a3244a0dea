"""When to record, and MindSpore's names for what to record."""

from collections.abc import Collection
from enum import Enum
from typing import Any

from zoospore._core import checks
from zoospore._core.notices import warn_once


class ProfilerActivity(Enum):
    """A kind of device. Operators are recorded on whichever device they run."""

    NPU = "NPU"
    GPU = "GPU"
    CPU = "CPU"


class ProfilerLevel(Enum):
    """How much Ascend's own software reports."""

    LevelNone = "LevelNone"
    Level0 = "Level0"
    Level1 = "Level1"
    Level2 = "Level2"


class AicoreMetrics(Enum):
    """Ascend's hardware counters."""

    PipeUtilization = "PipeUtilization"
    ArithmeticUtilization = "ArithmeticUtilization"
    Memory = "Memory"
    MemoryL0 = "MemoryL0"
    MemoryUB = "MemoryUB"
    ResourceConflictRatio = "ResourceConflictRatio"
    L2Cache = "L2Cache"
    MemoryAccess = "MemoryAccess"
    AiCoreNone = "None"


class ExportType(Enum):
    """The form of the results. They are always text here."""

    Db = "db"
    Text = "text"


class HostSystem(Enum):
    """Parts of the host that Ascend's tools watch."""

    CPU = "cpu"
    MEM = "mem"
    DISK = "disk"
    NETWORK = "network"
    OSRT = "osrt"


def not_collected(**options: Any) -> None:
    """Warns of each option that asks for what only Ascend's tools collect."""
    for name, value in options.items():
        if value and value is not AicoreMetrics.AiCoreNone:
            warn_once(f"The profiler's option {name!r} is for Ascend's tools, and adds nothing to the trace.")


class _ExperimentalConfig:
    """Of these, the domains choose among the marks of `mstx`; the rest concern Ascend's tools."""

    def __init__(
        self,
        profiler_level: ProfilerLevel = ProfilerLevel.Level0,
        aic_metrics: AicoreMetrics = AicoreMetrics.AiCoreNone,
        l2_cache: bool = False,
        mstx: bool = False,
        data_simplification: bool = True,
        export_type: Collection[ExportType] | None = None,
        mstx_domain_include: Collection[str] | None = None,
        mstx_domain_exclude: Collection[str] | None = None,
        sys_io: bool = False,
        sys_interconnection: bool = False,
        host_sys: Collection[HostSystem] | None = None,
    ) -> None:
        not_collected(
            aic_metrics=aic_metrics, l2_cache=l2_cache, export_type=ExportType.Db in (export_type or ())
        )
        not_collected(sys_io=sys_io, sys_interconnection=sys_interconnection, host_sys=host_sys)
        self.mstx_domain_include, self.mstx_domain_exclude = mstx_domain_include, mstx_domain_exclude

    def shows(self, domain: str) -> bool:
        """Whether the marks of this domain are recorded."""
        if self.mstx_domain_include:
            return domain in self.mstx_domain_include
        return domain not in (self.mstx_domain_exclude or ())


class ProfilerAction(Enum):
    """What a profiler does in one step."""

    NONE = 0
    WARM_UP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def _at_least(name: str, value: int, least: int) -> int:
    if checks.integer("schedule", name, value) < least:
        warn_once(f"For 'schedule', '{name}' is {value}, so {least} is used.")
    return max(value, least)


class schedule:
    """After `skip_first` steps come `repeat` cycles, or any number if that is 0.

    A cycle lets `wait` and then `warmup` steps pass, records `active` steps and saves them.
    """

    def __init__(
        self, *, wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0
    ) -> None:
        self.wait, self.active = _at_least("wait", wait, 0), _at_least("active", active, 1)
        self.warmup, self.repeat = _at_least("warmup", warmup, 0), _at_least("repeat", repeat, 0)
        self.skip_first = _at_least("skip_first", skip_first, 0)

    def __call__(self, step: int) -> ProfilerAction:
        length = self.wait + self.warmup + self.active
        cycle, place = divmod(checks.integer("schedule", "step", step, 0) - self.skip_first, length)
        if cycle < 0 or 0 < self.repeat <= cycle or place < self.wait:
            return ProfilerAction.NONE
        if place < self.wait + self.warmup:
            return ProfilerAction.WARM_UP
        return ProfilerAction.RECORD if place < length - 1 else ProfilerAction.RECORD_AND_SAVE

    def to_dict(self) -> dict[str, int]:
        """The settings, by name."""
        return dict(vars(self))
