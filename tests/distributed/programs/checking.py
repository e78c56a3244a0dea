"""What the programs that run on each rank share."""

import sys

import mindspore as ms
import numpy as np
from mindspore.communication import get_group_size, get_rank, init

init()
RANK, SIZE = get_rank(), get_group_size()


def close(actual, expected, tolerance=1e-5):
    actual = actual.asnumpy() if isinstance(actual, ms.Tensor) else np.asarray(actual)
    assert actual.shape == np.shape(expected), (actual.shape, np.shape(expected))
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def eagerly(function, *args):
    """What a single process computes."""
    mode = ms.get_auto_parallel_context("parallel_mode")
    ms.set_context(mode=ms.PYNATIVE_MODE)
    ms.set_auto_parallel_context(parallel_mode="stand_alone")
    try:
        return function(*args)
    finally:
        ms.set_context(mode=ms.GRAPH_MODE)
        ms.set_auto_parallel_context(parallel_mode=mode)


def run_checks(names):
    """Calls every `check_` function, or those that the arguments name; the ranks go through them in step."""
    for name, check in list(names.items()):
        if name.startswith("check_") and name in (sys.argv[1:] or [name]):
            check()
    print(f"rank {RANK} passed")
