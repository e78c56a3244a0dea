import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, normal, run_python
from zoospore._profiler import ms_profile

import zoospore as ms
from zoospore import nn, ops, profiler


def traces(folder):
    files = sorted(Path(folder).rglob("trace_view.json"))
    return [json.loads(file.read_text())["traceEvents"] for file in files]


def counts(events):
    return Counter((event["cat"], event["name"]) for event in events if event["ph"] == "X")


def test_eager_mode(capsys):
    net = nn.SequentialCell(nn.Dense(3, 4), nn.Tanh())

    @ms_profile
    def loss(x):
        return ops.ReduceSum()(ops.matmul(net(x), normal(4, 5)))

    data = ms.dataset.GeneratorDataset([(np.ones(3, np.float32),)] * 4, ["x"], shuffle=False).batch(2)
    session = ms.Profiler(output_path="out", record_shapes=True, profile_memory=True)
    for (x,) in data:
        ms.grad(loss)(x)
    session.stop()
    ops.sin(x)
    session.analyse()
    (events,) = traces("out")
    found = counts(events)
    for key in ("matmul", "ReduceSum", "tanh gradient"):
        assert found["operator", key] == 2
    assert found["cell", "0.Dense"] == found["user", "loss"] == 2 and found["data", "next batch"] >= 2
    assert ("operator", "sin") not in found and sys.getprofile() is None
    product = next(event["args"] for event in events if event["name"] == "matmul")
    assert (product["shapes"], product["bytes"]) == ([[2, 4], [4, 5]], 40)
    assert json.loads(session.op_analyse("MatMul"))["MatMul"][0]["op_occurrences"] == 2
    assert "tanh gradient" in capsys.readouterr().out


def test_a_graph_shows_its_kernels_and_gives_the_same_results():
    weight, x = ms.Parameter(normal(3, 3)), normal(2, 3)

    @ms.jit(fullgraph=True)
    @ms_profile
    def step(x):
        ops.assign_add(weight, ops.ones_like(weight))
        return ops.matmul(x, weight).exp().sum() * 2

    with profiler.profile():
        results = [step(x), step(x)]
    results.append(step(x))
    assert_close(results, [ops.matmul(x, normal(3, 3) + n).exp().sum() * 2 for n in (1, 2, 3)], 1e-4)
    found = counts(*traces("data"))
    assert found["compilation", "trace"] == found["compilation", "compile"] == 1
    assert [count for (kind, name), count in found.items() if kind == "kernel" and "exp" in name] == [2]
    assert not any(name == "exp" for _, name in found)


def test_a_layers_own_kernel_is_named_after_it(context_mode):
    with profiler.profile():
        ms.grad(nn.Conv2d(1, 1, 1))(normal(1, 1, 2, 2))
    assert any("Conv2d gradient" in name for _, name in counts(*traces("data")))


def test_a_graph_shows_its_selections():
    step, x = ms.jit(lambda x: x[x > 0].exp().sum(), fullgraph=True), normal(4, 3)
    with profiler.profile():
        result = step(x)
    assert_close(result, x[x > 0].exp().sum())
    names = [name for kind, name in counts(*traces("data")) if kind in ("operator", "kernel")]
    assert "getitem" in names
    assert any("exp" in name for name in names)


def test_a_schedule(capsys):
    plan = profiler.schedule(wait=1, warmup=1, active=2, skip_first=1)
    handler = profiler.tensorboard_trace_handler("cycles", "worker", analyse_flag=False)
    config = profiler._ExperimentalConfig(mstx=True, mstx_domain_exclude=["noise"])
    with profiler.profile(schedule=plan, on_trace_ready=handler, experimental_config=config) as session:
        for step in range(11):
            profiler.mstx.mark("unwanted", domain="noise")
            span = profiler.mstx.range_start(f"work {step}")
            (ops.sin if step % 2 else ops.cos)(normal(2))
            profiler.mstx.range_end(span)
            session.step()
    ranges = [[name for kind, name in counts(events) if kind == "range"] for events in traces("cycles")]
    assert ranges == [["work 3", "work 4"], ["work 7", "work 8"]]
    assert not capsys.readouterr().out
    ms.Profiler.offline_analyse("cycles", step_list=[3])
    shown = capsys.readouterr().out
    assert "\nsin " in shown and "\ncos " not in shown


def test_nested_profilers_and_an_error():
    with profiler.profile(with_stack=True, on_trace_ready=profiler.tensorboard_trace_handler("outer")):
        with pytest.raises(ValueError, match="broadcast"), profiler.profile():
            normal(2) + normal(3)
        ops.sin(normal(2))
    inner, outer = counts(*traces("data")), counts(*traces("outer"))
    assert inner["operator", "add"] == outer["operator", "sin"] == outer["python", "normal"] == 1
    assert sys.getprofile() is None


def test_the_monitor_follows_its_file():
    monitor = profiler.DynamicProfilerMonitor("settings", "out", poll_interval=0)
    for step in range(1, 7):
        monitor.step()
        profiler.mstx.mark(str(step))
        Path("settings/profiler_config.json").write_text('{"start_step": 3, "stop_step": 4}')
    assert [name for kind, name in counts(*traces("out")) if kind == "range"] == ["3", "4"]


@pytest.mark.slow
def test_the_command_profiles_an_unchanged_script():
    Path("script.py").write_text("import sys, mindspore as ms\nms.ops.sin(ms.ops.ones(2))\nsys.exit(3)")
    done = run_python("-m", "zoospore", "run", "--profile", "script.py")
    assert done.returncode == 3 and "\nsin " in done.stdout
    assert counts(*traces("profile"))["operator", "sin"] == 1
