"""The command line of a program that runs several jobs: FOLDER {torch,reference,eager,graph} JOB..."""

import sys
import traceback
from pathlib import Path

import numpy as np


def main(with_torch, with_mindspore):
    """Saves the arrays that each job returns as JOB.STAGE.npz, or its error as JOB.STAGE.txt."""
    folder, stage, *jobs = sys.argv[1:]
    if stage == "graph":
        import mindspore

        mindspore.set_context(mode=mindspore.GRAPH_MODE)
    for job in jobs:
        try:
            results = (with_torch if stage == "torch" else with_mindspore)(Path(folder), job)
            np.savez(Path(folder, f"{job}.{stage}.npz"), **results)
        except Exception:
            Path(folder, f"{job}.{stage}.txt").write_text(traceback.format_exc())
