"""Rank 1 ends as the argument says, while the others wait for it. Each notes its process and its child."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from checking import RANK
from mindspore import ops

child = subprocess.Popen(["sleep", "300"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
Path(f"{RANK}.pids").write_text(f"{os.getpid()} {child.pid}")
signal.signal(signal.SIGTERM, signal.SIG_IGN)
ops.Barrier()()
if RANK == 1:
    Path("time").write_text(str(time.time()))
    if sys.argv[1] == "raises":
        raise KeyError("the reason")
    os.kill(os.getppid() if sys.argv[1] == "kills its launcher" else os.getpid(), signal.SIGKILL)
if sys.argv[1] == "raises":
    ops.Barrier()()
time.sleep(300)
