"""`zoospore msrun`: this machine's ranks of a job, with the flags of MindSpore's launcher."""

import argparse
import os
import re
import shutil
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

from zoospore._compat.alias import install
from zoospore.cli.launch import Job, dry_run, launch

_RUN = (sys.executable, "-m", "zoospore", "run")
_PASSED_ON = """
    worker_num local_worker_num master_addr master_port node_rank log_dir cluster_time_out worker_log_name
    max_restarts
"""


def add_command(commands: Any) -> None:
    parser = commands.add_parser("msrun", help="run a program on several machines", description=__doc__)
    add = parser.add_argument
    add("--worker_num", type=int, default=8, help="ranks of the whole job")
    add("--local_worker_num", type=int, default=8, help="ranks on each machine")
    add("--master_addr", default="127.0.0.1", help="the address of the machine with node_rank 0")
    add("--master_port", type=int, default=8118, help="a free port there")
    add("--node_rank", type=int, default=-1, help="the number of this machine, if there are several")
    add("--log_dir", type=Path, default=Path(), help="the folder for each rank's worker_RANK.log")
    add("--join", choices=("True", "False"), default="False", help="wait for the job, and show its logs")
    add("--cluster_time_out", type=int, default=600, help="seconds to wait for the first machine")
    add("--worker_log_name", default="worker", help="the start of the logs' names; may hold {hostname}")
    add("--tail_worker_log", default="-1", help="the ranks whose logs --join shows, as 0,1; -1 is all")
    add("--max_restarts", type=int, default=0, help="how often all ranks start again if one fails")
    add("--sim_level", type=int, choices=range(4), help="a dry run: only plan each rank's memory and traffic")
    add("--sim_rank_id", type=int, default=-1, help="the one rank that a dry run plans")
    add("--bind_core", help="accepted and ignored")
    add("--rank_table_file", help="accepted and ignored")
    add("program", metavar="PROGRAM", nargs=argparse.PARSER, help="a script or a command, and its arguments")
    parser.set_defaults(command=_msrun, parser=parser)


def _command(program: list[str], parser: argparse.ArgumentParser) -> list[str]:
    """Python programs go through `zoospore run`, which reports their errors to the launcher."""
    first, *rest = program
    if re.fullmatch(r"python[\d.]*", first) and rest and (rest[0] == "-m" or not rest[0].startswith("-")):
        return [*_RUN, *rest]
    if first.endswith(".py") and os.path.exists(first):
        return [*_RUN, *program]
    if shutil.which(first) is None:
        parser.error(f"there is no script or command {first!r}")
    install()
    return program


def _job(options: argparse.Namespace) -> Job:
    size, here, error = (
        options.worker_num,
        min(options.local_worker_num, options.worker_num),
        options.parser.error,
    )
    if here < 1:
        error("--worker_num and --local_worker_num must be at least 1")
    if options.node_rank < 0 and here < size:
        error("a job on several machines needs --node_rank")
    first = max(options.node_rank, 0) * here
    if first >= size:
        error(f"--node_rank {options.node_rank} has none of the {size} ranks")
    if not re.fullmatch(r"-1|\d+(,\d+)*", options.tail_worker_log):
        error("--tail_worker_log must be -1, or ranks with commas between them")
    ranks, tailed = range(first, min(first + here, size)), options.tail_worker_log.split(",")
    stem = options.worker_log_name.replace("{hostname}", socket.gethostname())
    return Job(
        _command(options.program, options.parser),
        size,
        ranks,
        options.master_addr,
        options.master_port,
        timedelta(seconds=options.cluster_time_out),
        {rank: options.log_dir / f"{stem}_{rank}.log" for rank in ranks},
        [rank for rank in ranks if tailed == ["-1"] or str(rank) in tailed],
        max(options.max_restarts, 0),
    )


def _detach(options: argparse.Namespace) -> None:
    """Leaves the job to a second launcher, which joins it."""
    flags = [f"--{name}={getattr(options, name)}" for name in _PASSED_ON.split()]
    # No rank has this number, so no log is shown.
    flags += ["--join=True", f"--tail_worker_log={options.worker_num}"]
    with (options.log_dir / "scheduler.log").open("w") as log:
        launcher = subprocess.Popen(
            [sys.executable, "-m", "zoospore", "msrun", *flags, *options.program],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    print(f"The job runs under process {launcher.pid}. Its logs are in {options.log_dir.resolve()}.")


def _plan(options: argparse.Namespace) -> None:
    """One rank after another, on the console."""
    size, chosen = options.worker_num, options.sim_rank_id
    if chosen >= size:
        options.parser.error(f"--sim_rank_id {chosen} is none of the {size} ranks")
    command = _command(options.program, options.parser)
    ranks = [chosen] if chosen >= 0 else range(min(size, options.local_worker_num))
    sys.exit(next(filter(None, (dry_run(command, rank, size, options.sim_level) for rank in ranks)), 0))


def _msrun(options: argparse.Namespace) -> None:
    if options.sim_level is not None:
        _plan(options)
    job = _job(options)
    options.log_dir.mkdir(parents=True, exist_ok=True)
    for log in job.logs.values():
        log.write_text("")
    if options.join == "True":
        sys.exit(launch("zoospore msrun", job))
    _detach(options)
