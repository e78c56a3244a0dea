"""The world and its named groups. A program that has joined no job is a world of one rank."""

import atexit
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from zoospore._core import checks, devices
from zoospore._distributed import simulation
from zoospore._distributed.rendezvous import TIMEOUT, Place, launched_place

HCCL_WORLD_COMM_GROUP = "hccl_world_group"
NCCL_WORLD_COMM_GROUP = "nccl_world_group"
MCCL_WORLD_COMM_GROUP = "mccl_world_group"
#: The default of every `group` argument. Each of the three names means all ranks, on any device.
WORLD = HCCL_WORLD_COMM_GROUP
_WORLD_NAMES = (None, HCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP)


@dataclass
class Group:
    """`ranks` are those of the world; `rank` is the position of this process among them."""

    name: str
    ranks: tuple[int, ...] = (0,)
    rank: int = 0
    store: Any = None
    timeout: timedelta = TIMEOUT
    _backends: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.ranks)

    def backend(self, device_type: str) -> Any:
        """gloo, or NCCL for a GPU. torch's own registry of groups would need non-members to take part."""
        if job.is_simulated:
            return simulation.Backend()
        if device_type not in self._backends:
            store = dist.PrefixStore(device_type, self.store)
            kind: Any = dist.ProcessGroupNCCL if device_type == "cuda" else dist.ProcessGroupGloo
            self._backends[device_type] = kind(store, self.rank, self.size, self.timeout)
        return self._backends[device_type]

    def position_of(self, operator: str, world_rank: Any) -> int:
        if checks.integer(operator, "rank", world_rank) not in self.ranks:
            raise ValueError(
                f"For '{operator}', rank {world_rank} is not in {self.name!r}, which has {list(self.ranks)}."
            )
        return self.ranks.index(world_rank)

    def position(self, operator: str, value: Any) -> int:
        if not 0 <= (position := checks.integer(operator, "rank", value)) < self.size:
            raise ValueError(f"For '{operator}', the rank must be in [0, {self.size}), but got {position}.")
        return position


class _Job:
    def __init__(self) -> None:
        self.place: Place | None = None
        self.groups = {WORLD: Group(WORLD)}
        #: How often each name has been connected, so that a new group meets no keys of an old one.
        self.uses = Counter[tuple[str, tuple[int, ...]]]()
        #: The launcher's store outlives `leave`, since its host cannot know when the others are done with it.
        self.store: Any = None
        #: Whether this process only plans one rank's part, and has nobody to talk to.
        self.is_simulated = False


job = _Job()


def is_initialized() -> bool:
    """Whether `init` or `init_process_group` has been called."""
    return job.place is not None


def place() -> Place:
    return job.place or Place()


def job_size() -> int:
    """How many ranks run the program, whether they have met yet or not."""
    return (job.place or launched_place()).size


def _connect(name: str, ranks: tuple[int, ...], store: Any, timeout: timedelta) -> None:
    job.uses[name, ranks] += 1
    group = Group(name, ranks, ranks.index(place().rank), timeout=timeout)
    if len(ranks) > 1 and not job.is_simulated:
        group.store = dist.PrefixStore(f"{name} {ranks} {job.uses[name, ranks]}", store)
        # All members are here now, whereas a first message may involve only two of them.
        group.backend("cpu")
    job.groups[name] = group


def join(where: Place, store: Any, timeout: timedelta) -> None:
    """Waits for the other ranks. On GPUs, each rank of a machine takes its own unless it has chosen one."""
    if not 0 <= where.rank < where.size:
        raise ValueError(f"The rank must be in [0, {where.size}), but got {where.rank}.")
    if devices.current().type == "cuda":
        devices.set_device("GPU", devices.index_for_rank(where.local_rank))
        torch.cuda.set_device(devices.current())
    job.place = where
    try:
        _connect(WORLD, tuple(range(where.size)), store, timeout)
    except BaseException:
        job.place = None
        raise
    atexit.register(leave)


def leave() -> None:
    """Closes every group."""
    atexit.unregister(leave)
    job.place, job.groups = None, {WORLD: Group(WORLD)}


def find(operator: str, name: Any) -> Group:
    if not isinstance(name, str | None):
        raise TypeError(f"For '{operator}', 'group' must be a str, but got {name!r}.")
    group = job.groups.get(WORLD if name in _WORLD_NAMES else str(name))
    if group is None:
        raise RuntimeError(f"For '{operator}', rank {place().rank} is in no group named {name!r}.")
    return group


def connected(operator: str, name: Any) -> Group:
    """`find`, for an exchange: one that left out the other ranks of the job would give wrong numbers."""
    if job.place is None and (size := job_size()) > 1:
        raise RuntimeError(f"For '{operator}', call communication.init() first: the job has {size} ranks.")
    return find(operator, name)


def position(operator: str, name: Any, world_rank: int) -> int:
    """Where a rank of the world is in a group."""
    return connected(operator, name).position_of(operator, world_rank)


def create(operator: str, name: str, members: Sequence[int], timeout: timedelta | None = None) -> None:
    """Waits for the other members. For a rank that is not one of them it does nothing."""
    if not isinstance(name, str) or not isinstance(members, list | tuple):
        raise TypeError(f"For '{operator}', expected a name and a list of ranks: {name!r}, {members!r}.")
    world = connected(operator, None)
    ranks = tuple(world.position(operator, member) for member in members)
    if not ranks or len(set(ranks)) < len(ranks):
        raise ValueError(f"For '{operator}', the ranks must be distinct and not empty, but got {members}.")
    existing = world if name in _WORLD_NAMES else job.groups.get(name)
    if existing is not None and existing.ranks != ranks:
        raise ValueError(f"For '{operator}', the group {name!r} already has the ranks {existing.ranks}.")
    if existing is None and world.rank in ranks:
        _connect(name, ranks, world.store, timeout or world.timeout)


def of_ranks(operator: str, members: Sequence[int], timeout: timedelta | None = None) -> str:
    """The name of a group of these ranks, which is created at its first use."""
    if (ranks := tuple(members)) == connected(operator, None).ranks:
        return WORLD
    name = "ranks_" + "_".join(map(str, ranks))
    if name not in job.groups or job.groups[name].ranks != ranks:
        create(operator, name, ranks, timeout)
    return name


def destroy(operator: str, name: str) -> None:
    if find(operator, name).name == WORLD:
        raise ValueError(f"For '{operator}', the world group cannot be destroyed; call release().")
    del job.groups[name]
