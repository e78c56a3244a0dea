import io
import sys
import threading
import time

import numpy as np
import pytest

import zoospore as ms
from zoospore import _progress, mindrecord, nn


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def screen(self):
        """The lines that are left to see, if the bars kept to one."""
        lines = []
        for line in self.getvalue().split("\n"):
            shown = ""
            for part in line.split("\r"):
                shown = part + shown[len(part) :]
            lines.append(shown.rstrip())
        return lines


@pytest.fixture
def attach(monkeypatch):
    """Makes a stream the standard output and error, on which a bar draws each of its steps."""
    tqdm = _progress._tqdm()
    monkeypatch.setattr(_progress, "_tqdm", lambda: lambda **options: tqdm(mininterval=0, **options))
    monkeypatch.setattr(_progress, "DELAY", 0)

    def to(stream):
        monkeypatch.setattr(sys, "stdout", stream)
        monkeypatch.setattr(sys, "stderr", stream)
        return stream

    return to


def rows():
    return ms.dataset.NumpySlicesDataset((np.ones((6, 2), np.float32),) * 2, ["x", "y"])


def model():
    net = nn.Dense(2, 2)
    return ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()), metrics={"mae"})


def test_training_counts_the_steps_of_the_whole_run(attach):
    terminal = attach(Terminal())
    model().train(3, rows().batch(2), initial_epoch=1)
    frames = terminal.getvalue().split("\r")
    assert "3/9" in frames[1]
    assert any("Epoch 3/3" in frame and "9/9" in frame for frame in frames)


def test_evaluation_counts_batches(attach):
    terminal = attach(Terminal())
    model().eval(rows().batch(2))
    assert "Evaluating: 100%" in terminal.getvalue()


def test_what_callbacks_print_is_all_that_stays(attach):
    terminal = attach(Terminal())
    said = ms.LambdaCallback(on_train_step_end=lambda run: print(run.original_args().cur_step_num))
    model().train(1, rows().batch(2), said)
    assert terminal.screen() == ["1", "2", "3", ""]


def test_writing_datasets_and_converting_checkpoints(attach, tmp_path):
    ms.save_checkpoint(nn.Dense(2, 2), "net.ckpt")
    (tmp_path / "table.csv").write_text("a\n1\n2\n")
    terminal = attach(Terminal())
    rows().save("rows.mindrecord")
    mindrecord.CsvToMR("table.csv", "table.mindrecord").transform()
    ms.ckpt_to_safetensors("net.ckpt")
    for text in (
        "rows.mindrecord: 6row",
        "table.mindrecord: 2row",
        "net.safetensors: 100%",
        "Converting: 100%",
    ):
        assert text in terminal.getvalue()


def test_a_long_compilation_says_its_phase_and_leaves_nothing(attach, monkeypatch):
    monkeypatch.setattr(_progress, "COMPILING_DELAY", 0)
    monkeypatch.setattr(_progress, "_TICK_SECONDS", 0.001)
    terminal, threads = attach(Terminal()), threading.active_count()

    @ms.constexpr
    def once_reported():
        deadline = time.monotonic() + 60
        while "Compiling: tracing" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.001)
        return 2

    assert ms.jit(lambda x: x * once_reported(), fullgraph=True)(ms.ops.ones(1)).item() == 2
    assert "Compiling: tracing" in terminal.getvalue()
    assert terminal.screen() == [""]
    assert not [thread for thread in threading.enumerate()[threads:] if "_count_seconds" in thread.name]


def test_nothing_is_drawn_into_a_pipe_or_by_a_later_rank(attach, monkeypatch):
    pipe = attach(io.StringIO())
    model().fit(1, rows().batch(2), rows().batch(2))
    terminal = attach(Terminal())
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    rows().save("rows.mindrecord")
    assert pipe.getvalue() == terminal.getvalue() == ""
