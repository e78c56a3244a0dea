"""Starts jobs of real processes, on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).with_name("distributed") / "programs"


def start(*arguments, module="zoospore"):
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1", "ZOOSPORE_STRICT": "1"},
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.terminate()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def assert_passes(program, ranks, *arguments):
    result = finish(start("run", "--ranks", ranks, PROGRAMS / program, *arguments))
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("passed") == ranks


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
