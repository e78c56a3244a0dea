import io
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, floats, normal
from PIL import Image

import zoospore as ms
from zoospore import cli, nn, ops


def read(folder):
    """By TensorBoard's own reader, which verifies the checksums."""
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    return reader.EventAccumulator(folder, {"histograms": 0, "tensors": 0}).Reload()


def make_ndarray(message):
    return pytest.importorskip("tensorboard.util.tensor_util").make_ndarray(message)


def test_assert(mode, capsys):
    @mode
    def checked(x):
        ops.Assert(2)(x > 0, [x])
        return x * 2

    assert_close(checked(floats(1, 2, 3)), floats(2, 4, 6))
    with pytest.raises(RuntimeError, match="assert failed"):
        checked(floats(1, -2, 3))
    assert capsys.readouterr().out == "For 'Assert' condition is false.\ninput data: [ 1. -2.]\n"


def test_each_call_dumps_the_values_of_that_moment(mode):
    @mode
    def run(x):
        y = x * 2
        ops.tensordump("dumps/y.npy", y)
        y[0] = 0
        if y.sum() > 5:
            ops.TensorDump("in")("dumps/large", y.astype(ms.bfloat16))
        return y

    run(floats(1, 2)), run(floats(3, 4))
    files = sorted(Path("dumps").iterdir(), key=lambda file: int(file.stem.rpartition("_")[2]))
    assert [file.stem.rpartition("_")[0] for file in files] == ["y_float32", "y_float32", "large_in_bfloat16"]
    assert [np.load(file).tolist() for file in files] == [[2, 4], [6, 8], [0, 8]]


@pytest.mark.parametrize(
    "order", [lambda f: ms.grad(f), lambda f: ms.jit(ms.grad(f)), lambda f: ms.grad(ms.jit(f))]
)
def test_dump_gradient(order):
    gradient = order(lambda x: ops.DumpGradient()("slope", x * 2, "out") ** 2)
    for x in (floats(1, 2), floats(3, 4)):
        assert_close([gradient(x), np.load("slope.npy")], [8 * x, 4 * x.asnumpy()])


def test_summary_operators(mode):
    @mode
    def run(x):
        ops.ScalarSummary()("mean", x.mean())
        ops.HistogramSummary()("spread", ops.cat([x.flatten(), floats(np.nan)]))
        ops.ImageSummary()("pictures", x.sigmoid())
        ops.TensorSummary()("all/x", x)

    x = normal(2, 3, 20, 21)
    run(x)
    with ms.SummaryRecord("logs", export_options={"tensor_format": "npy"}) as record:
        for step in (1, 2):
            run(x * step)
            assert record.record(step)
        record.set_mode("eval")
        run(x)
        record.add_value("scalar", "mean", floats(7))
        record.record(300)
    assert not record.record(4)
    events, values = read("logs"), x.asnumpy()
    assert_close(
        [(e.step, e.value) for e in events.Scalars("mean")],
        [(1, values.mean()), (2, 2 * values.mean()), (300, 7)],
    )
    histogram = events.Histograms("spread")[0].histogram_value
    assert (histogram.min, histogram.max, sum(histogram.bucket)) == (values.min(), values.max(), x.size)
    picture = Image.open(io.BytesIO(events.Images("pictures")[0].encoded_image_string))
    assert (
        np.abs(np.asarray(picture) - np.hstack(x.sigmoid().asnumpy().transpose(0, 2, 3, 1)) * 255).max()
        < 0.51
    )
    assert_close([make_ndarray(e.tensor_proto) for e in events.Tensors("all/x")], [values, 2 * values])
    assert_close(np.load("logs/export/tensor/all_x_2.npy"), 2 * values)


def test_what_a_record_refuses():
    with pytest.raises(ValueError, match="one element"):
        ops.ScalarSummary()("x", floats(1, 2))
    with pytest.raises(ValueError, match="must not name folders"):
        ms.SummaryRecord("logs", "../elsewhere")
    with ms.SummaryRecord("logs", max_file_size=200) as record:
        record.add_value("tensor", "x", normal(100))
        with pytest.warns(ms.ZoosporeWarning, match="max_file_size"):
            assert not record.record(1)
        assert not os.listdir("logs")


def test_summary_collector(context_mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.dense, self.summary = nn.Dense(4, 1), ops.TensorSummary()

        def construct(self, x):
            self.summary("input", x)
            return self.dense(x.flatten(start_dim=1))

    rows = [(normal(1, 2, 2, seed=seed).asnumpy(), np.ones(1, np.float32)) for seed in range(5)]
    data, net = ms.dataset.GeneratorDataset(rows, ["x", "y"], shuffle=False).batch(1), Net()
    model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()), {"mae"})
    chosen, losses = {"histogram_regular": ".*bias"}, []
    collector = ms.SummaryCollector(
        "logs", 2, 1, chosen, custom_lineage_data={"run": 3}, collect_tensor_freq=5
    )
    watcher = ms.LambdaCallback(on_train_step_end=lambda run: losses.append(run.original_args().net_outputs))
    model.train(1, data, [collector, watcher])
    model.eval(data, collector)
    events = read("logs")
    assert_close(
        [(e.step, e.value) for e in events.Scalars("loss/auto")],
        [(n, float(losses[n - 1])) for n in (1, 2, 4)],
    )
    assert [e.step for e in events.Tensors("input")] == [1, 5]
    assert (events.Tags()["histograms"], events.Tags()["images"]) == (
        ["dense.bias/auto"],
        ["input_data/auto"],
    )
    texts = {
        "network": b"Dense",
        "train_lineage": b"SGD",
        "eval_lineage": b"mae",
        "custom_lineage_data": b"run: 3",
    }
    for tag, text in texts.items():
        assert text in make_ndarray(events.Tensors(tag)[0].tensor_proto).item()


def test_save_graphs():
    ms.set_context(save_graphs=True, save_graphs_path="graphs")
    try:
        ms.jit(lambda x: x.exp() + 1)(floats(1, 2))
    finally:
        ms.set_context(save_graphs=False, save_graphs_path=".")
    first, *_, last = sorted(Path("graphs/graph_0").iterdir())
    assert first.name == "00_traced.ir" and "aten.exp(" in first.read_text()
    assert "fused(" in last.read_text()


def test_info(capsys):
    cli.main(["info"])
    shown = capsys.readouterr().out
    assert f"numpy         {np.__version__}" in shown and os.environ["ZOOSPORE_CACHE_DIR"] in shown
