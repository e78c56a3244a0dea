"""Runs under MindSpore's own Python: `run_records.py POSITIONS.pickle RESULTS.pickle`.

Each spelling gets a process, since an error there can crash it or poison later calls.
"""

import os
import pickle
import signal
import sys
from pathlib import Path

import mindspore as ms
from operators.record import flat, records, weighted_total


def plain(results):
    """NumPy 1 and 2 cannot read each other's pickles."""
    return [
        (str(r.dtype), r.shape, r.asnumpy().tolist()) if isinstance(r, ms.Tensor) else r
        for r in flat(results)
    ]


def answer(record, name, pipe):
    function = record.function(ms, name)
    pipe.write(pickle.dumps(plain(function(*record.tensors(ms)))))
    if record.float_positions:
        gradient = ms.grad(lambda *tensors: weighted_total(ms, function(*tensors)), record.float_positions)
        pipe.write(pickle.dumps(plain(gradient(*record.tensors(ms)))))


def in_child(record, name):
    """The values and then the gradients, as far as MindSpore gets."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.alarm(30)
            answer(record, name, os.fdopen(writer, "wb", buffering=0))
        finally:
            os._exit(0)
    os.close(writer)
    stages = []
    with os.fdopen(reader, "rb") as pipe:
        while pipe.peek():
            stages.append(pickle.load(pipe))
    os.waitpid(child, 0)
    return stages


if __name__ == "__main__":
    known = records()
    results = {
        (at, name): in_child(known[at], name)
        for at in pickle.loads(Path(sys.argv[1]).read_bytes())
        for name in known[at].names.split()
    }
    Path(sys.argv[2]).write_bytes(pickle.dumps(results))
