"""How a rank tells its launcher why it ended, and how the launcher finds the one that failed first."""

import json
import os
import signal
import threading
import time
from pathlib import Path
from typing import NamedTuple

from zoospore._distributed.transport import CommunicationError

#: Set by our launcher: the file for this rank's error, and the launcher's process id.
REPORT, LAUNCHER = "ZOOSPORE_ERROR_FILE", "ZOOSPORE_LAUNCHER"


class Failure(NamedTuple):
    """The least is the cause. A rank that only lost touch with another is a `consequence`."""

    consequence: bool
    time: float
    status: int
    message: str
    #: Whether it is a launcher's own end, after which the job is not started again.
    is_final: bool = False


class Rank:
    """The side of a process that our launcher started; in any other it does nothing."""

    def __init__(self) -> None:
        # The rank's own children are no ranks.
        self._report, launcher = os.environ.pop(REPORT, None), os.environ.pop(LAUNCHER, None)
        if launcher is not None:
            threading.Thread(target=_end_with, args=(int(launcher),), daemon=True).start()

    def report(self, error: BaseException, traceback: str) -> None:
        if self._report is not None:
            draft = Path(self._report + ".draft")
            draft.write_text(json.dumps([isinstance(error, CommunicationError), time.time(), traceback]))
            draft.replace(self._report)


def _end_with(launcher: int) -> None:
    """A launcher that is killed outright cannot end its ranks. Each leads a process group of its own."""
    while os.getppid() == launcher:
        time.sleep(0.5)
    os.kill(-os.getpid() if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)


def failure_of(rank: int, status: int | None, report: Path) -> Failure | None:
    """`status` is None while the process runs."""
    if report.exists():
        consequence, when, traceback = json.loads(report.read_text())
        return Failure(consequence, when, 1, f"rank {rank} raised an error:\n{traceback.rstrip()}")
    if not status:
        return None
    if status < 0:
        cause = f"signal {-status} ({signal.strsignal(-status)})"
        return Failure(False, time.time(), 128 - status, f"rank {rank} was killed by {cause}")
    return Failure(False, time.time(), status, f"rank {rank} exited with status {status}")
