"""An error inside the compiler costs a warning, and not the result."""

import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import Parameter, ops

X = floats(1, -2, 3)
STAGES = [
    "zoospore._jit.frontend.tracer._conclude",
    "zoospore._jit.frontend.guards.Guard.compile",
    "zoospore._jit.cache.entry_of",
    "zoospore._graph.runtime.program.optimise",
    "zoospore._graph.backends.listing.Listing.finish",
]


def spoil(monkeypatch, stage):
    """Gives the list of its calls."""
    scope = {"calls": []}
    exec(compile("def fail(*a, **k): calls.append(0); raise KeyError('lost')", "<zoospore>", "exec"), scope)
    monkeypatch.setattr(stage, scope["fail"])
    return scope["calls"]


@pytest.mark.parametrize("stage", STAGES)
def test_the_call_runs_eagerly(stage, monkeypatch):
    weight, calls = Parameter(floats(0)), spoil(monkeypatch, stage)

    def function(x):
        ops.assign_add(weight, 1)
        return x * weight

    monkeypatch.delenv("ZOOSPORE_VERIFY")
    compiled = ms.jit(function)
    with pytest.warns(ms.FallbackWarning, match="KeyError: 'lost'. The fault is zoospore's") as caught:
        assert_close([compiled(X) for _ in range(4)], [X, X * 2, X * 3, X * 4])
    assert len(caught) == len(calls) == 1


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("setting", ["ZOOSPORE_VERIFY", "ZOOSPORE_STRICT"])
def test_a_setting_makes_it_an_error(stage, setting, monkeypatch):
    spoil(monkeypatch, stage)
    monkeypatch.delenv("ZOOSPORE_VERIFY")
    monkeypatch.setenv(setting, "1")
    with pytest.raises((KeyError, ms.FallbackError), match="lost"):
        ms.jit(lambda x: x * 2)(X)


def test_a_backward_pass_is_too_late_for_eager_mode(monkeypatch):
    compiled = ms.jit(lambda x: ops.sin(x) * x)
    _, pull = ms.vjp(lambda x: compiled(x), X)
    spoil(monkeypatch, STAGES[3])
    monkeypatch.delenv("ZOOSPORE_VERIFY")
    with pytest.warns(UserWarning, match="The fault is zoospore's"):
        assert_close(pull(ops.ones(3)), [ops.cos(X) * X + ops.sin(X)])
