"""How the processes of a job find each other: what a launcher tells them, and the store where they meet."""

import ipaddress
import os
import socket
from datetime import timedelta
from typing import Any, NamedTuple

import torch.distributed as dist

TIMEOUT = timedelta(minutes=30)


class Place(NamedTuple):
    """A process among all of the job, and among those of its machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1


def _number(default: int, *names: str) -> int:
    return next((int(os.environ[name]) for name in names if os.environ.get(name)), default)


def launched_place() -> Place:
    """From the variables of torch elastic, of Open MPI or of Ascend's launch scripts."""
    rank = _number(0, "RANK", "OMPI_COMM_WORLD_RANK", "RANK_ID")
    size = _number(1, "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "RANK_SIZE")
    if size == 1:
        return Place()
    local_rank = _number(rank, "LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK")
    return Place(rank, size, local_rank, _number(size, "LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def stay_on_loopback() -> None:
    """gloo and NCCL would otherwise listen on the address of the machine's name."""
    interface = next((name for _, name in socket.if_nameindex() if name.startswith("lo")), "lo")
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(variable, interface)


def open_store(host: str, port: int, hosting: bool, timeout: timedelta = TIMEOUT, **options: Any) -> Any:
    """A TCP store. The host listens on `host` alone, where torch would listen on every address."""
    if hosting and options.get("master_listen_fd") is None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
        host, port = listener.getsockname()[:2]
        options["master_listen_fd"] = listener.detach()
    return dist.TCPStore(host, port, is_master=hosting, timeout=timeout, **options)


def launched_store(place: Place, timeout: timedelta) -> Any:
    """The store that the environment names. Rank 0 hosts it unless the launcher does."""
    host, port = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT")
    if not host or not port:
        raise RuntimeError(
            f"This process is one of {place.size} ranks, but MASTER_ADDR and MASTER_PORT do not say where "
            f"they meet. Set them, or start the program with `zoospore run --ranks {place.size}`."
        )
    hosting = place.rank == 0 and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True"
    if is_loopback(host) or (place.local_size == place.size and "LOCAL_WORLD_SIZE" in os.environ):
        stay_on_loopback()
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return dist.PrefixStore(f"attempt {attempt}", open_store(host, int(port), hosting, timeout))
