"""Prints where this rank is, and the addresses that it and its launcher listen on."""

import os
from pathlib import Path

from checking import RANK, SIZE
from mindspore import Tensor, communication, ops

LISTENING = "0A"


def say_where():
    sockets = {
        os.path.realpath(fd).rpartition(":")[2]
        for pid in ("self", os.getppid())
        for fd in Path(f"/proc/{pid}/fd").iterdir()
    }
    rows = [
        line.split()
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()[1:]
    ]
    addresses = {row[1].partition(":")[0] for row in rows if row[3] == LISTENING and f"[{row[9]}]" in sockets}
    local = communication.get_local_rank(), communication.get_local_rank_size()
    print(f"rank {RANK} of {SIZE}, locally {local}, sum {ops.AllReduce()(Tensor(RANK + 1))}, on {addresses}")


if __name__ == "__main__":
    say_where()
