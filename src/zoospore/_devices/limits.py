"""How many of Ascend's cores a device or a stream may use. The numbers are kept, and limit nothing."""

import os
from weakref import WeakKeyDictionary

from zoospore._core import checks, devices
from zoospore._devices.streams import Stream, checked_stream

_Limit = dict[str, int]
_of_devices: dict[int, _Limit] = {}
_of_streams: WeakKeyDictionary[Stream, _Limit] = WeakKeyDictionary()


def _limit(operator: str, cube_num: int, vector_num: int) -> _Limit:
    """-1 leaves a number as it is."""
    given = {"cube": cube_num, "vector": vector_num}
    counts = {kind: checks.integer(operator, f"{kind}_num", count, -1) for kind, count in given.items()}
    return {f"{kind}_core_num": count for kind, count in counts.items() if count != -1}


def get_device_limit(device: int) -> _Limit:
    """`cube_core_num` and `vector_core_num`; until they are set, the machine's cores."""
    unset = dict.fromkeys(("cube_core_num", "vector_core_num"), os.cpu_count() or 1)
    return unset | _of_devices.get(checks.integer("get_device_limit", "device", device, 0), {})


def set_device_limit(device: int, cube_num: int = -1, vector_num: int = -1) -> None:
    """Tunes Ascend."""
    _of_devices[device] = get_device_limit(device) | _limit("set_device_limit", cube_num, vector_num)


def get_stream_limit(stream: Stream) -> _Limit:
    """The stream's own numbers, or else the device's."""
    own = _of_streams.get(checked_stream("get_stream_limit", stream), {})
    return get_device_limit(devices.get_current_device().device_id) | own


def set_stream_limit(stream: Stream, cube_num: int = -1, vector_num: int = -1) -> None:
    """Tunes Ascend."""
    own = _of_streams.get(checked_stream("set_stream_limit", stream), {})
    _of_streams[stream] = own | _limit("set_stream_limit", cube_num, vector_num)


def reset_stream_limit(stream: Stream) -> None:
    """Gives the stream the device's numbers again."""
    _of_streams.pop(checked_stream("reset_stream_limit", stream), None)


class StreamLimitCtx:
    """A `with` block in which a stream has these limits."""

    def __init__(self, stream: Stream, cube_num: int = -1, vector_num: int = -1) -> None:
        self.stream, self.cube_num, self.vector_num = (
            checked_stream("StreamLimitCtx", stream),
            cube_num,
            vector_num,
        )
        self._outer: list[_Limit] = []

    def __enter__(self) -> None:
        outer = _of_streams.get(self.stream, {})
        set_stream_limit(self.stream, self.cube_num, self.vector_num)
        self._outer.append(outer)

    def __exit__(self, *error: object) -> None:
        _of_streams[self.stream] = self._outer.pop()
