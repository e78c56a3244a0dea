"""One machine's part of a job: torch elastic starts and stops the ranks, and this watches them."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch.distributed as dist

from zoospore._distributed import rendezvous
from zoospore.cli import failures
from zoospore.cli.failures import Failure

_POLL_SECONDS = 0.05
#: How long ranks get to end after they are asked to, and other machines to learn of a failure.
_GRACE_SECONDS = 3
#: Runs a command with both its outputs in the file that comes first.
_LOGGED = ("sh", "-c", 'exec "$@" >>"$0" 2>&1')


@dataclass
class Job:
    """`ranks` are those of the `size` that run here. The machine of rank 0 hosts the store."""

    command: Sequence[str]
    size: int
    ranks: range
    host: str = "127.0.0.1"
    #: Zero asks for any free port.
    port: int = 0
    timeout: timedelta = timedelta(minutes=10)
    #: A file for each rank; without them all write to the console.
    logs: Mapping[int, Path] = field(default_factory=dict)
    #: The ranks whose files are shown too.
    shown: Sequence[int] = ()
    #: How often all ranks are started again after one has failed.
    restarts: int = 0


def _environment(job: Job, rank: int, port: int, attempt: int, reports: Path) -> dict[str, str]:
    local, cores = rank - job.ranks.start, getattr(os, "sched_getaffinity", None)
    threads = max(1, (len(cores(0)) if cores else os.cpu_count() or 1) // len(job.ranks))
    variables = {
        "RANK": rank,
        "WORLD_SIZE": job.size,
        "LOCAL_RANK": local,
        "LOCAL_WORLD_SIZE": len(job.ranks),
        "MASTER_ADDR": job.host,
        "MASTER_PORT": port,
        "TORCHELASTIC_USE_AGENT_STORE": True,
        "TORCHELASTIC_RESTART_COUNT": attempt,
        # What programs written for MindSpore's launchers read.
        "RANK_ID": rank,
        "RANK_SIZE": job.size,
        "DEVICE_ID": local,
        "MS_WORKER_NUM": job.size,
        "MS_ROLE": "MS_WORKER",
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", threads),
        "PYTHONUNBUFFERED": os.environ.get("PYTHONUNBUFFERED", 1 if job.logs else ""),
        failures.REPORT: reports / str(rank),
        failures.LAUNCHER: os.getpid(),
    }
    return {name: str(value) for name, value in variables.items()}


def _watch(
    job: Job, processes: Sequence[subprocess.Popen[bytes]], store: dist.Store, reports: Path
) -> Failure | None:
    """Until all ranks of the job have ended well, or one has not. Only the store's host waits for others."""
    suspected, finished = None, False
    while True:
        statuses = [process.poll() for process in processes]
        found = map(failures.failure_of, job.ranks, statuses, (reports / str(rank) for rank in job.ranks))
        first = min(filter(None, found), default=None)
        if first is not None and not first.consequence:
            return first
        try:
            if store.check(["failure"]):
                return Failure(True, time.time(), 1, store.get("failure").decode())
            if not finished and all(status == 0 for status in statuses):
                finished = True
                store.add("finished", len(job.ranks))
            if finished and (job.ranks.start or store.add("finished", 0) == job.size):
                return None
        except RuntimeError:
            gone = Failure(True, time.time(), 1, f"the launcher on {job.host} has ended", is_final=True)
            return None if finished else gone
        # The rank that the others lost touch with may still be on its way out.
        if first is not None and time.time() > (suspected := suspected or time.time()) + _GRACE_SECONDS:
            return first
        time.sleep(_POLL_SECONDS)


def _tell_the_others(job: Job, store: dist.Store, failure: Failure) -> None:
    with contextlib.suppress(RuntimeError):
        store.compare_set("failure", "", failure.message)
        store.add("told", len(job.ranks))
        end = time.monotonic() + _GRACE_SECONDS
        while not job.ranks.start and store.add("told", 0) < job.size and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)


def _run(job: Job, store: dist.Store, port: int, attempt: int, reports: Path) -> Failure | None:
    # These take a third of a second to import, which no other command should pay.
    from torch.distributed.elastic import multiprocessing as elastic
    from torch.distributed.elastic.multiprocessing.tail_log import TailLog

    logging.getLogger("torch.distributed.elastic").setLevel(logging.ERROR)
    commands = [(*_LOGGED, job.logs[rank], *job.command) if job.logs else job.command for rank in job.ranks]
    context: Any = elastic.start_processes(
        "rank",
        str(commands[0][0]),
        {at: tuple(command[1:]) for at, command in enumerate(commands)},
        {at: _environment(job, rank, port, attempt, reports) for at, rank in enumerate(job.ranks)},
        elastic.DefaultLogsSpecs(os.devnull),
    )
    processes = [handler.proc for handler in context.subprocess_handlers.values()]
    tails = TailLog("rank ", {rank: str(job.logs[rank]) for rank in job.shown}, sys.stdout)
    try:
        tails.start()
        return _watch(job, processes, store, reports)
    except elastic.SignalException as signalled:
        cause = f"the launcher of ranks {list(job.ranks)} got {signalled.sigval.name}"
        return Failure(False, time.time(), 128 + signalled.sigval, cause, is_final=True)
    finally:
        context.close(timeout=_GRACE_SECONDS)
        # Each rank led a process group, in which its data workers may still be.
        for process in processes:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        tails.stop()


def launch(name: str, job: Job) -> int:
    """Runs this machine's ranks, and gives the exit status of the command called `name`."""
    if rendezvous.is_loopback(job.host) or len(job.ranks) == job.size:
        rendezvous.stay_on_loopback()
    try:
        store = rendezvous.open_store(job.host, job.port, job.ranks.start == 0, job.timeout)
    except (OSError, RuntimeError) as error:
        sys.exit(f"{name}: the ranks cannot meet at {job.host}:{job.port}: {error}")
    attempt = 0
    while True:
        own = dist.PrefixStore(f"launch {attempt}", store)
        with tempfile.TemporaryDirectory(prefix="zoospore-") as reports:
            failure = _run(job, own, store.port, attempt, Path(reports))
        if failure is None:
            return 0
        _tell_the_others(job, own, failure)
        if failure.is_final or attempt == job.restarts:
            break
        print(f"{name}: the job starts again because {failure.message}", file=sys.stderr)
        attempt += 1
    print(f"{name}: the job has ended because {failure.message}", file=sys.stderr)
    return failure.status


def dry_run(command: Sequence[str], rank: int, size: int, level: int = 1) -> int:
    """Runs the command alone, as one that only plans this rank of the job. Gives its exit status."""
    place = {"RANK": rank, "RANK_ID": rank, "WORLD_SIZE": size, "RANK_SIZE": size, "MS_WORKER_NUM": size}
    variables = place | {"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1, "MS_SIMULATION_LEVEL": level}
    return subprocess.call(command, env=os.environ | {name: str(value) for name, value in variables.items()})
