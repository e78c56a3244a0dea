import os
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, assert_close, floats, run_python
from training import after_step, dataset, losses_of, model
from zoospore.train.callback import _InternalCallbackParam

import zoospore as ms
from zoospore.train._callbacks import saving


def files(folder="."):
    return sorted(os.listdir(folder))


def test_what_the_monitors_print(capsys):
    history = ms.History()
    model(metrics={"acc"}).fit(
        1, dataset(2), dataset(1), callbacks=[ms.LossMonitor(2), ms.TimeMonitor(), history]
    )
    times = r"epoch time: \d+\.\d{3} ms, per step time: \d+\.\d{3} ms\n"
    assert re.fullmatch(
        rf"epoch: 1 step: 2, loss is 1\.08986\d+\nEval {times}"
        rf"Eval result: epoch 1, metrics: {{'acc': 1.0}}\nTrain {times}",
        capsys.readouterr().out,
    )
    assert history.epoch == {"epoch": [1]}
    assert_close(history.history, {"net_output": [1.0898663], "acc": [1.0]})


def test_a_loss_that_is_not_finite_is_an_error_unless_it_is_scaled(capsys):
    state = _InternalCallbackParam(cur_step_num=1, batch_num=1, net_outputs=floats(np.inf))
    with pytest.raises(ValueError, match="the loss is inf"):
        ms.LossMonitor().step_end(ms.RunContext(state))
    state.net_outputs = floats(np.inf), True
    ms.LossMonitor().step_end(ms.RunContext(state))
    assert capsys.readouterr().out == "epoch: 1 step: 1, loss is inf\n"


class Scripted(ms.Metric):
    def __init__(self, *results):
        self.results = list(results)

    def clear(self):
        self.result = self.results.pop(0)

    def update(self, *inputs):
        pass

    def eval(self):
        return self.result


def test_early_stopping_restores_the_best_weights():
    trainer, weights = model(metrics={"score": Scripted(1, 3, 2, 3.05, 9)}), []
    stopper = ms.EarlyStopping("score", min_delta=0.1, patience=2, restore_best_weights=True)
    keep = after_step(lambda state: weights.append(state.network.weight.value()))
    trainer.fit(5, dataset(1), dataset(1), callbacks=[stopper, keep])
    assert stopper.stopped_epoch == len(weights) == 4
    assert_close(trainer.predict_network.weight, weights[1], 0)


def test_a_monitor_that_does_not_exist_is_named():
    with pytest.warns(ms.ZoosporeWarning, match="eval_loss"):
        model().train(1, dataset(1), ms.EarlyStopping())


def test_the_rate_falls_on_a_plateau():
    rates = []
    reducer = ms.ReduceLROnPlateau("mae", factor=0.5, patience=1, cooldown=2, min_lr=0.03)
    keep = after_step(lambda state: rates.append(float(state.optimizer.learning_rate)))
    model(metrics={"mae": Scripted(2, 1, 1, 1, 1, 1)}).fit(
        6, dataset(1), dataset(1), callbacks=[reducer, keep]
    )
    assert_close(rates, [0.1, 0.1, 0.1, 0.05, 0.05, 0.03])


def test_a_scheduled_rate_reaches_the_step(context_mode):
    losses = losses_of(model(), 3, dataset(1), callbacks=[ms.LearningRateScheduler(lambda rate, step: 0)])
    assert losses[0] > losses[1] == losses[2]


@pytest.mark.parametrize(("suffix", "background"), [("ckpt", False), ("safetensors", True)])
def test_checkpoints_are_named_and_rotated(suffix, background):
    appended = ["epoch_num", {"step_num": 100, "rate": 0.5}]
    config = ms.CheckpointConfig(
        2, keep_checkpoint_max=2, append_info=appended, format=suffix, async_save=background
    )
    saver = ms.ModelCheckpoint("net", "a/b", config)
    model().train(3, dataset(), saver)
    assert files("a/b") == [f"net-3_2.{suffix}", f"net-3_3.{suffix}"]
    saved = ms.load_checkpoint(saver.latest_ckpt_file_name)
    assert [saved[name].item() for name in ("epoch_num", "step_num", "rate", "global_step")] == [
        3,
        109,
        0.5,
        9,
    ]


def test_later_runs_keep_the_files_of_earlier_ones():
    for _ in range(3):
        model().train(1, dataset(1), ms.ModelCheckpoint())
    assert files() == ["CKP-1_1.ckpt", "CKP_1-1_1.ckpt", "CKP_2-1_1.ckpt"]


def test_checkpoints_by_the_clock(monkeypatch):
    clock = SimpleNamespace(time=lambda: 0)
    monkeypatch.setattr(saving, "time", clock)
    tick = after_step(lambda state: setattr(clock, "time", lambda: 20 * state.cur_step_num))
    model().train(1, dataset(9), [tick, ms.ModelCheckpoint(config=ms.CheckpointConfig(0, 30, 0, 2))])
    assert files() == ["CKP-1_4.ckpt", "CKP-1_9.ckpt"]


def test_functions_may_name_checkpoints():
    model().train(1, dataset(2), ms.ModelCheckpoint(lambda state: f"s{state.cur_step_num}", lambda _: "here"))
    assert files("here") == ["s1.ckpt", "s2.ckpt"]


def test_an_exception_saves_a_checkpoint():
    saver = ms.ModelCheckpoint(config=ms.CheckpointConfig(5, exception_save=True))
    with pytest.raises(ZeroDivisionError):
        model().train(1, dataset(), [saver, after_step(lambda state: 1 / (state.cur_step_num - 2))])
    assert files() == ["CKP-1_2_breakpoint.ckpt"]


def test_a_backup_continues_a_run():
    expected = losses_of(model(), 2, dataset())
    with pytest.raises(ZeroDivisionError):
        model().train(
            2, dataset(), [ms.BackupAndRestore("b"), after_step(lambda s: 1 / (s.cur_step_num - 5))]
        )
    assert (
        losses_of(model(), 2, dataset(), callbacks=[ms.BackupAndRestore("b")], initial_epoch=1)
        == expected[3:]
    )
    assert files("b") == []


KILLED = """
import os, signal
import zoospore as ms
from training import after_step, dataset, model
saver = ms.ModelCheckpoint(config=ms.CheckpointConfig(3, append_info=["epoch_num"]))
kill = after_step(lambda state: state.cur_step_num == 8 and os.kill(os.getpid(), signal.SIGKILL))
model().train(4, dataset(), [saver, kill])
"""


@pytest.mark.slow
def test_a_killed_run_resumes_with_the_same_losses():
    assert run_python("-c", KILLED, PYTHONPATH=str(ROOT / "tests")).returncode == -signal.SIGKILL
    resumed = model()
    saved = ms.load_checkpoint(files()[-1], resumed.train_network)
    losses = losses_of(resumed, 4, dataset(), initial_epoch=int(saved["epoch_num"]))
    assert losses == losses_of(model(), 4, dataset())[6:]


@pytest.mark.parametrize(
    "ask",
    [lambda _: signal.raise_signal(signal.SIGUSR1), lambda _: Path("exit").write_text('{"GracefulExit": 1}')],
)
def test_a_request_ends_the_run_with_a_checkpoint(ask):
    before = signal.getsignal(signal.SIGUSR1)
    listener = ms.OnRequestExit(save_mindir=False, config_file="exit", sig=signal.SIGUSR1)
    model().train(2, dataset(), [after_step(ask), listener])
    assert int(ms.load_checkpoint("rank_0/Net_train.ckpt")["global_step"]) == 1
    assert signal.getsignal(signal.SIGUSR1) == before


def test_flops_are_counted(capsys):
    network = ms.nn.SequentialCell(ms.nn.Conv2d(1, 2, 3), ms.nn.Conv2d(2, 1, 1))
    images = ms.dataset.NumpySlicesDataset((np.ones((2, 1, 1, 4, 4), np.float32),) * 2)
    collector = ms.FlopsUtilizationCollector(2, 1e6)
    ms.Model(network, ms.nn.MSELoss(), ms.nn.SGD(network.trainable_params())).train(1, images, collector)
    # The first layer needs no gradient by its input.
    assert collector.flops == 2 * (2 * 32 * 9) + 3 * (2 * 16 * 2)
    assert re.search(r"\nTrain per step time: [\d.]+ ms mfu:[\d.]+% hfu:[\d.]+%\n$", capsys.readouterr().out)


def test_early_stopping_needs_no_loss_to_watch_a_metric():
    stopping, state = ms.train.EarlyStopping(patience=1), ms.train.callback._InternalCallbackParam()
    context = ms.train.RunContext(state)
    for epoch, loss in enumerate([1.0, 2.0], 1):
        assert not context.get_stop_requested()
        state.update(cur_epoch_num=epoch, eval_results={"eval_loss": loss})
        stopping.on_train_epoch_end(context)
    assert context.get_stop_requested()
