"""Which device new tensors are created on."""

from typing import NamedTuple

import torch

from zoospore._core import staging
from zoospore._core.notices import warn_once

_TARGETS = ("CPU", "GPU", "Ascend", "Davinci")
_current = torch.device("cpu")
#: None unless the program has named one.
_current_id: int | None = None
_asked_target = "CPU"
#: Until then no tensor lies on a GPU, and nobody has to ask.
has_used_gpu = False
_is_deterministic = False


class DeviceInfo(NamedTuple):
    device_target: str
    device_id: int

    def __repr__(self) -> str:
        return repr(tuple(self))


def current() -> torch.device:
    return _current


def target_of(device: torch.device) -> str:
    return {"cuda": "GPU", "meta": "meta"}.get(device.type, "CPU")


def resolve(device_target: str, device_id: int | None = None) -> torch.device:
    """The device for a MindSpore target; the best one present if that one is absent.

    Without an id it is the GPU in use, which in a job of several ranks need not be the first.
    """
    global has_used_gpu
    if device_target not in _TARGETS:
        raise ValueError(f"The device must be 'CPU', 'GPU' or 'Ascend', but got {device_target!r}.")
    if device_id is not None and (not isinstance(device_id, int) or device_id < 0):
        raise ValueError(f"'device_id' must be a non-negative int, but got {device_id!r}.")
    device = torch.device("cpu")
    if device_target != "CPU" and torch.cuda.is_available():
        if (device_id or 0) >= torch.cuda.device_count():
            raise ValueError(f"'device_id' is {device_id}, but there are {torch.cuda.device_count()} GPUs.")
        device = torch.device("cuda", (_current.index or 0) if device_id is None else device_id)
        if not has_used_gpu:
            has_used_gpu = True
            if _is_deterministic:
                set_deterministic(True)
    if target_of(device) != device_target:
        warn_once(f"There is no {device_target} device here, so the program runs on the {target_of(device)}.")
    return device


def set_deterministic(is_on: bool) -> None:
    """A CPU's kernels repeat anyway, and torch's switch is slow to load, so it waits for the first GPU."""
    global _is_deterministic
    _is_deterministic = torch.backends.cudnn.deterministic = is_on
    if has_used_gpu:
        torch.use_deterministic_algorithms(is_on)


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Selects the device on which tensors are created from now on."""
    global _current, _current_id, _asked_target
    _current, _current_id = resolve(device_target, 0 if device_id is None else device_id), device_id
    _asked_target = device_target


def index_for_rank(local_rank: int) -> int:
    """The GPU that the program has named; or else the rank's own, which may be the only one that it sees."""
    if _current_id is not None:
        return _current_id
    return 0 if torch.cuda.device_count() == 1 else local_rank


def asked_index() -> int | None:
    return _current_id


@staging.guarded
def asked_target() -> str:
    """The kind of device that the program was written for, which may be absent."""
    return _asked_target


def get_current_device() -> DeviceInfo:
    """The kind of device really in use, and the id that was asked for."""
    return DeviceInfo(target_of(_current), _current_id or 0)


def named(name: str) -> torch.device:
    """The device for "CPU", "GPU:1" and the like. On "meta" a tensor has no values."""
    target, _, index = name.partition(":")
    return torch.device("meta") if target == "meta" else resolve(target, int(index) if index else None)


class DeviceCtx:
    """A `with` block in which tensors are created on another device, which may be "meta"."""

    def __init__(self, name: str, device_id: int | None = None) -> None:
        self.name, self.device_id = name, device_id
        self._outer: list[tuple[torch.device, int | None, str]] = []

    def __enter__(self) -> "DeviceCtx":
        global _current
        staging.eager_only("the device is changed")
        outer = _current, _current_id, _asked_target
        if self.name == "meta":
            _current = torch.device("meta")
        else:
            set_device(self.name, self.device_id)
        self._outer.append(outer)
        return self

    def __exit__(self, *error: object) -> None:
        global _current, _current_id, _asked_target
        _current, _current_id, _asked_target = self._outer.pop()
