"""Joining and leaving the job, and asking about its groups."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import torch.distributed as dist

from zoospore._core import checks, devices, staging
from zoospore._distributed import groups, rendezvous, settings, simulation
from zoospore._distributed.groups import WORLD
from zoospore._distributed.rendezvous import TIMEOUT, Place


class GlobalComm:
    """What `init` has set up."""

    BACKEND = "hccl"
    WORLD_COMM_GROUP = WORLD
    INITED = False
    CHECK_ENVS = True


class TCPStore:
    """Keys and values that one process holds for all. Its master listens on `host_name` only."""

    def __init__(
        self,
        host_name: str,
        port: int,
        world_size: int | None = None,
        is_master: bool = False,
        timeout: timedelta = timedelta(seconds=300),
        wait_for_workers: bool = True,
        multi_tenant: bool = False,
        master_listen_fd: int | None = None,
        use_libuv: bool = True,
    ) -> None:
        if not isinstance(host_name, str):
            raise TypeError(f"For 'TCPStore', 'host_name' must be a str, but got {host_name!r}.")
        checks.number_in("TCPStore", "port", checks.integer("TCPStore", "port", port), 0, 65535)
        if multi_tenant:
            raise NotImplementedError("For 'TCPStore', zoospore does not offer multi_tenant=True.")
        options = {"world_size": world_size, "wait_for_workers": wait_for_workers, "use_libuv": use_libuv}
        self._store = rendezvous.open_store(
            host_name, port, is_master, timeout, master_listen_fd=master_listen_fd, **options
        )
        self.host, self.port = host_name, self._store.port

    def set(self, key: str, value: str | bytes) -> None:
        """Stores a value."""
        self._store.set(key, value)

    def get(self, key: str) -> bytes:
        """The value, once some process has set it."""
        return bytes(self._store.get(key))

    def add(self, key: str, amount: int) -> int:
        """Adds to a counter that starts at zero, and gives its new value."""
        return int(self._store.add(key, amount))

    def delete_key(self, key: str) -> bool:
        """Removes a key, and says whether it was there."""
        return bool(self._store.delete_key(key))


def _store_at(url: str, place: Place, timeout: timedelta) -> Any:
    parts = urlsplit(url)
    if parts.scheme != "tcp" or not parts.hostname or parts.port is None:
        raise ValueError(f"For 'init_process_group', 'init_method' must be tcp://HOST:PORT, but got {url!r}.")
    if rendezvous.is_loopback(parts.hostname):
        rendezvous.stay_on_loopback()
    return rendezvous.open_store(parts.hostname, parts.port, place.rank == 0, timeout)


def _meeting(place: Place, store: TCPStore | None, init_method: str | None, timeout: timedelta) -> object:
    """The store at which the ranks meet."""
    if store is not None:
        if rendezvous.is_loopback(store.host):
            rendezvous.stay_on_loopback()
        return store._store
    if place.size == 1:
        return None
    if init_method not in (None, "env://"):
        return _store_at(str(init_method), place, timeout)
    groups.job.store = groups.job.store or rendezvous.launched_store(place, timeout)
    return groups.job.store


def init_process_group(
    backend: str | None = "hccl",
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: TCPStore | None = None,
    pg_options: Any = None,
    device_id: Any = None,
    *,
    group_name: str = "",
) -> None:
    """Joins the job. Whatever `backend` says, CPU tensors travel by gloo and GPU tensors by NCCL."""
    name = "init_process_group"
    staging.eager_only("the process joins its job")
    if not isinstance(backend, str | None):
        raise TypeError(f"For '{name}', the backend must be a str, but got {backend!r}.")
    if backend not in (None, "hccl", "nccl", "mccl", "gloo"):
        raise RuntimeError(
            f"For '{name}', the backend must be 'hccl', 'nccl' or 'mccl', but got {backend!r}."
        )
    if init_method is not None and store is not None:
        raise ValueError(f"For '{name}', give 'init_method' or 'store', not both.")
    if groups.is_initialized():
        return
    place, timeout = rendezvous.launched_place(), timeout or TIMEOUT
    size = place.size if world_size == -1 else checks.integer(name, "world_size", world_size, 1)
    rank = place.rank if rank == -1 else checks.integer(name, "rank", rank, 0)
    if (rank, size) != place[:2]:
        place = Place(rank, size, rank, size)
    if device_id is not None and devices.current().type == "cuda":
        devices.set_device("GPU", device_id)
    settings.refuse_unoffered(size)
    groups.job.is_simulated = size > 1 and simulation.is_asked_for()
    meeting = None if groups.job.is_simulated else _meeting(place, store, init_method, timeout)
    groups.join(place, meeting, timeout)
    default = "nccl" if devices.current().type == "cuda" else "mccl"
    GlobalComm.BACKEND = default if backend is None or backend == "gloo" else backend
    GlobalComm.WORLD_COMM_GROUP, GlobalComm.INITED = f"{GlobalComm.BACKEND}_world_group", True


def init(backend_name: str | None = None) -> None:
    """Joins the job that the launcher started. Without a launcher the job has one rank.

    Every rank calls it before it communicates, and after `set_device`. `zoospore run --ranks 4 train.py`
    starts a job of four.

    Args:
        backend_name: "hccl", "nccl", "mccl" or None. Whichever it is, Tensors on the CPU travel by gloo and
            those on a GPU by NCCL.

    Examples:
        >>> from zoospore.communication import get_group_size, init, release
        >>> init()
        >>> get_group_size()
        1
        >>> release()
    """
    init_process_group(backend_name)


def release() -> None:
    """Leaves the job and closes every group."""
    groups.leave()
    GlobalComm.BACKEND, GlobalComm.WORLD_COMM_GROUP, GlobalComm.INITED = "hccl", WORLD, False


def is_available() -> bool:
    """Whether this build of torch can communicate."""
    return dist.is_available()


def get_rank(group: str | None = WORLD) -> int:
    """The position of this process in a group of ranks, counted from 0.

    Args:
        group: a name that `create_group` was given; by default the whole job.

    Examples:
        >>> ms.communication.get_rank()  # This job has one rank.
        0
    """
    return groups.find("get_rank", group).rank


def get_group_size(group: str | None = WORLD) -> int:
    """How many ranks a group has.

    Args:
        group: a name that `create_group` was given; by default the whole job.

    Examples:
        >>> ms.communication.get_group_size()  # No launcher started this job.
        1
    """
    return groups.find("get_group_size", group).size


def _neighbours(operator: str, group: str) -> list[int]:
    place = groups.place()
    first = place.rank - place.local_rank
    return [rank for rank in groups.find(operator, group).ranks if first <= rank < first + place.local_size]


def get_local_rank(group: str = WORLD) -> int:
    """The position of this process among the group's ranks on this machine."""
    return _neighbours("get_local_rank", group).index(groups.place().rank)


def get_local_rank_size(group: str = WORLD) -> int:
    """How many of the group's ranks run on this machine."""
    return len(_neighbours("get_local_rank_size", group))


def get_process_group_ranks(group: str | None = WORLD) -> list[int]:
    """The world ranks of the group's members."""
    return list(groups.find("get_process_group_ranks", group).ranks)


def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    """The world rank of the member at a position."""
    found = groups.find("get_world_rank_from_group_rank", group)
    return found.ranks[found.position("get_world_rank_from_group_rank", group_rank_id)]


def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    """The position of a world rank in the group."""
    name = "get_group_rank_from_world_rank"
    return groups.find(name, group).position_of(name, world_rank_id)


def get_comm_name(group: str = WORLD) -> str:
    """The name by which fused operators refer to the group."""
    return groups.find("get_comm_name", group).name


def create_group(group: str, rank_ids: Sequence[int], options: Any = None) -> None:
    """Names some world ranks. Each of them has to call this; `options` tune HCCL's buffers."""
    groups.create("create_group", group, rank_ids)


def destroy_group(group: str) -> None:
    """Forgets a group that `create_group` made."""
    groups.destroy("destroy_group", group)
