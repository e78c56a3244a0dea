"""`zoospore run`: a script or a module, with `import mindspore` giving zoospore."""

import argparse
import importlib.util
import os
import runpy
import sys
import traceback
from typing import Any

from zoospore._compat.alias import install
from zoospore.cli.failures import Rank
from zoospore.cli.launch import Job, dry_run, launch
from zoospore.profiler import EnvProfiler, profile, tensorboard_trace_handler


def add_command(commands: Any) -> None:
    parser = commands.add_parser("run", help="run a MindSpore program", description=__doc__)
    parser.add_argument("--ranks", type=int, metavar="N", help="run N processes on this machine")
    parser.add_argument(
        "--max-restarts", type=int, default=0, metavar="N", help="start all ranks again if one fails, N times"
    )
    parser.add_argument(
        "--dry-run", type=int, metavar="RANK", help="only plan this one of the ranks: its memory and traffic"
    )
    parser.add_argument(
        "-m", dest="as_module", action="store_true", help="PROGRAM is a module, as in python -m"
    )
    parser.add_argument(
        "--profile", action="store_true", help="print where time and memory went; a trace goes to ./profile"
    )
    parser.add_argument(
        "program", metavar="PROGRAM", nargs=argparse.PARSER, help="a script, and then its arguments"
    )
    parser.set_defaults(command=_run)


def _is_module(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:
        return False


def _run_ranks(options: argparse.Namespace) -> None:
    if options.ranks is None or options.ranks < 1 or options.max_restarts < 0:
        sys.exit("zoospore run: --ranks must be at least 1, and --max-restarts at least 0")
    flags = ["--profile"] * options.profile + ["-m"] * options.as_module
    command = [sys.executable, "-m", "zoospore", "run", *flags, *options.program]
    if options.dry_run is None:
        job = Job(command, options.ranks, range(options.ranks), restarts=options.max_restarts)
        sys.exit(launch("zoospore run", job))
    if not 0 <= options.dry_run < options.ranks:
        sys.exit(f"zoospore run: --dry-run must be one of the {options.ranks} ranks")
    sys.exit(dry_run(command, options.dry_run, options.ranks))


def _profiler() -> profile:
    return profile(profile_memory=True, on_trace_ready=tensorboard_trace_handler("profile"))


def _run(options: argparse.Namespace) -> None:
    sys.argv, target = options.program, options.program[0]
    # As under `python`, the program can import its neighbours.
    sys.path[0] = os.getcwd() if options.as_module else os.path.dirname(os.path.realpath(target))
    install()
    if not (_is_module(target) if options.as_module else os.path.exists(target)):
        print(
            f"zoospore run: there is no {'module' if options.as_module else 'file'} {target!r}",
            file=sys.stderr,
        )
        sys.exit(2)
    if options.ranks is not None or options.dry_run is not None or options.max_restarts:
        _run_ranks(options)
    rank = Rank()
    try:
        with _profiler() if options.profile else EnvProfiler():
            if options.as_module:
                runpy.run_module(target, run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(os.path.abspath(target), run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        text = "".join(traceback.format_exception(type(error), error, frames))
        print(text, end="", file=sys.stderr, flush=True)
        rank.report(error, text)
        sys.exit(1)
