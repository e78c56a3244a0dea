"""Groups and Python objects in the style of `torch.distributed`. `src` and `dst` are ranks of the world."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, cast

from zoospore._distributed import groups, membership
from zoospore._eager.operators.comm.messages import exchange_objects, receive_object, send_object


def get_rank(group: str | None = None) -> int:
    """The position of this process in the group."""
    return membership.get_rank(group)


def get_world_size(group: str | None = None) -> int:
    """How many ranks the group has."""
    return membership.get_group_size(group)


def get_process_group_ranks(group: str | None = None) -> list[int]:
    """The world ranks of the group's members."""
    return membership.get_process_group_ranks(group)


def get_global_rank(group: str, group_rank: int) -> int:
    """The world rank of the member at a position."""
    return membership.get_world_rank_from_group_rank(group, group_rank)


def get_group_rank(group: str, global_rank: int) -> int:
    """The position of a world rank in the group."""
    return membership.get_group_rank_from_world_rank(global_rank, group)


def get_backend(group: str | None = None) -> str:
    """MindSpore's name of the back end that the job was joined with."""
    groups.find("get_backend", group)
    return membership.GlobalComm.BACKEND


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
) -> str:
    """The name of a group of these world ranks; "" for a rank that is not among them."""
    if ranks is None:
        return membership.GlobalComm.WORLD_COMM_GROUP
    if not isinstance(ranks, list | tuple):
        raise TypeError(f"For 'new_group', 'ranks' must be a list, but got {ranks!r}.")
    name = groups.of_ranks("new_group", sorted(ranks), timeout)
    return name if groups.place().rank in ranks else ""


def destroy_process_group(group: str | None = None) -> None:
    """Forgets a group; by default leaves the job."""
    if groups.find("destroy_process_group", group).name == groups.WORLD:
        membership.release()
    else:
        groups.destroy("destroy_process_group", str(group))


def _one_for_each(operator: str, items: Any, group: str | None) -> range:
    size = groups.connected(operator, group).size
    if not isinstance(items, list) or len(items) != size:
        raise TypeError(f"For '{operator}', expected a list of {size} items, but got {items!r}.")
    return range(size)


def all_gather_object(object_list: list[Any], obj: Any, group: str | None = None) -> None:
    """Sets `object_list[i]` to the object of rank i."""
    everyone = _one_for_each("all_gather_object", object_list, group)
    object_list[:] = exchange_objects("all_gather_object", dict.fromkeys(everyone, obj), group).values()


def gather_object(
    obj: Any, object_gather_list: list[Any] | None = None, dst: int = 0, group: str | None = None
) -> None:
    """On `dst`, sets `object_gather_list[i]` to the object of rank i."""
    if groups.place().rank == dst:
        _one_for_each("gather_object", object_gather_list, group)
    arrived = exchange_objects("gather_object", {groups.position("gather_object", group, dst): obj}, group)
    if arrived and object_gather_list is not None:
        object_gather_list[:] = arrived.values()


def broadcast_object_list(
    object_list: list[Any], src: int = 0, group: str | None = None, device: Any = None
) -> None:
    """Replaces the items with those of `src`."""
    name = "broadcast_object_list"
    root, targets = groups.position(name, group, src), get_world_size(group) * (groups.place().rank == src)
    object_list[:] = exchange_objects(name, dict.fromkeys(range(targets), object_list), group)[root]


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any],
    src: int = 0,
    group: str | None = None,
) -> None:
    """Sets the first output of rank i to input i of `src`."""
    name = "scatter_object_list"
    root = groups.position(name, group, src)
    targets = _one_for_each(name, scatter_object_input_list, group) if groups.place().rank == src else ()
    arrived = exchange_objects(name, {at: scatter_object_input_list[at] for at in targets}, group)
    scatter_object_output_list[:1] = [arrived[root]]


def send_object_list(
    object_list: list[object], dst: int, group: str | None = None, device: object = None
) -> None:
    """Sends the items to `dst`, which calls `recv_object_list`."""
    if not isinstance(object_list, list):
        raise TypeError(f"For 'send_object_list', expected a list, but got {type(object_list).__name__}.")
    send_object("send_object_list", object_list, dst, group)


def recv_object_list(
    object_list: list[object], src: int = 0, group: str | None = None, device: object = None
) -> int:
    """Replaces the items with those that `src` sends, and gives 0."""
    if not isinstance(object_list, list):
        raise TypeError(f"For 'recv_object_list', expected a list, but got {type(object_list).__name__}.")
    object_list[:] = cast(list[object], receive_object("recv_object_list", src, group))
    return 0
