"""The `zoospore` command."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version

from zoospore.cli import check, checkpoints, info, msrun, run


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="zoospore", description="Runs MindSpore programs on zoospore.")
    parser.add_argument("--version", action="version", version=f"zoospore {version('zoospore')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (run, msrun, check, checkpoints, info):
        command.add_command(commands)
    options = parser.parse_args(arguments)
    options.command(options)
