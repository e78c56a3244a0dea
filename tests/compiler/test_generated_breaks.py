"""A seeded property test: with breaks anywhere, results, gradients and effects are eager mode's."""

import numpy as np
import pytest
from compiler import broken_programs, programs
from helpers import assert_close, seeds

import zoospore as ms
from zoospore import Tensor


def outcome(seed, path, compile, capsys):
    program, rng = programs.load(broken_programs.source_of(seed), path), np.random.default_rng(seed)
    run = compile(ms.value_and_grad(program, (0, 1)) if seed % 2 else program)
    results = [
        run(Tensor(rng.normal(size=3)), Tensor(rng.normal(size=3)), Tensor(iterations))
        for iterations in (0, 1, 3, 2, 1, 2)
    ]
    names = program.__globals__
    return results, names["events"], names["state"].calls, names["draws"].random(), capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::zoospore.FallbackWarning")
@seeds(2, 200, costly=[0])
def test_breaks_anywhere(seed, tmp_path, capsys):
    expected = outcome(seed, tmp_path / f"eager{seed}.py", lambda function: function, capsys)
    assert_close(outcome(seed, tmp_path / f"compiled{seed}.py", ms.jit, capsys), expected, 1e-9)
