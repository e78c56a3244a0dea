import numpy as np
import pytest
from helpers import assert_close, floats
from training import after_step, batches, dataset, losses_of, model, parts

import zoospore as ms
from zoospore import nn
from zoospore._core import devices
from zoospore.train import _model

#: What MindSpore 2.7.1 gives for two epochs of `model()` on `dataset()`.
LOSSES = [1.0986123, 1.0898663, 1.0332607, 0.9258021, 0.6910336, 0.7126845]


class Events(ms.Callback):
    def __init__(self):
        self.seen = []

    def note(self, event, run):
        state = run.original_args()
        self.seen.append(f"{state.mode[0]}{event}{state.cur_step_num}")

    def begin(self, run):
        self.note("(", run)

    def epoch_begin(self, run):
        self.note("[", run)

    def step_end(self, run):
        self.note(".", run)

    def epoch_end(self, run):
        self.note("]", run)

    def end(self, run):
        self.note(")", run)

    def __str__(self):
        return " ".join(self.seen)


def test_training_gives_mindspores_losses(context_mode):
    before = ms.compile_count()
    assert_close(losses_of(model(), 2, dataset()), LOSSES)
    assert ms.compile_count() - before <= 1


def test_a_network_may_hold_its_loss_and_its_optimizer():
    network, loss, optimizer = parts()
    step = nn.TrainOneStepCell(nn.WithLossCell(network, loss), optimizer)
    assert_close(losses_of(ms.Model(step), 2, dataset()), LOSSES)
    assert [p.name for p in network.get_parameters()] == ["weight", "bias"]


def test_the_order_of_events():
    trainer, events = model(metrics={"acc"}), Events()
    trainer.train(3, dataset(2), events, initial_epoch=1)
    trainer.eval(dataset(1), events)
    assert str(events) == "t(0 t[0 t.1 t.2 t]2 t[2 t.3 t.4 t]4 t)4 e(0 e[0 e.1 e]1 e)1"


def test_a_stop_still_ends_the_epoch_and_the_run():
    events = Events()
    model().train(2, dataset(), [ms.LambdaCallback(on_train_step_end=ms.RunContext.request_stop), events])
    assert str(events) == "t(0 t[0 t.1 t]1 t)1"


def test_eval_and_predict(context_mode):
    trainer = model(metrics={"acc", "loss"})
    trainer.train(1, dataset(2))
    assert_close(trainer.eval(dataset(2)), {"acc": 1.0, "loss": 0.9670656})
    assert trainer.predict(floats(1, 2, 3, 4)).shape == (3,)
    assert not trainer.predict_network.training


def test_eval_indexes_choose_what_the_metrics_get():
    class Outputs(nn.Cell):
        def construct(self, x, y):
            return y, x[:, :2], x.sum()

    metrics = {"loss": nn.Loss(), "acc": nn.Accuracy()}
    ((x, y),) = batches(1)
    expected = {"loss": x.sum(), "acc": (x[:, :2].argmax(1) == y).mean()}
    evaluator = ms.Model(nn.Identity(), metrics=metrics, eval_network=Outputs(), eval_indexes=[2, 1, 0])
    assert_close(evaluator.eval(dataset(1)), expected)
    evaluator = ms.Model(
        nn.Identity(), metrics={"acc": nn.Accuracy().set_indexes([1, 0])}, eval_network=Outputs()
    )
    assert evaluator.eval(dataset(1)) == {"acc": expected["acc"]}


def test_training_mode_returns_after_a_callback_evaluates():
    trainer, modes = model(metrics={"acc"}), []
    trainer.predict_network.register_forward_pre_hook(lambda cell, _: modes.append(cell.training))
    trainer.train(1, dataset(2), after_step(lambda _: trainer.eval(dataset(1))))
    assert modes == [True, False, True, False]


@pytest.mark.parametrize(("frequency", "epochs"), [(2, [2]), ([1, 3], [1, 3])])
def test_fit_validates_when_asked(frequency, epochs):
    validated, events = [], Events()
    note = ms.LambdaCallback(on_eval_end=lambda run: validated.append(run.original_args().cur_epoch_num))
    model(metrics={"acc"}).fit(3, dataset(1), dataset(2), frequency, [note, events])
    assert validated == epochs
    assert str(events) == "t(0 t[0 t.1 t]1 t[1 t.2 t]2 t[2 t.3 t]3 t)3"


def test_a_cpu_takes_whole_epochs_whatever_the_sink_size():
    with pytest.warns(ms.ZoosporeWarning, match="sink_size"):
        assert_close(losses_of(model(), 2, dataset(), dataset_sink_mode=True, sink_size=2), LOSSES)


def test_a_program_for_an_absent_accelerator_keeps_its_number_of_steps(monkeypatch):
    monkeypatch.setattr(devices, "_asked_target", "Ascend")
    assert_close(losses_of(model(), 3, dataset(), dataset_sink_mode=True, sink_size=2), LOSSES)


def test_an_accelerator_sinks(context_mode, monkeypatch):
    monkeypatch.setattr(_model, "_device_sinks", lambda: True)
    losses = losses_of(model(), 3, dataset(), dataset_sink_mode=True, sink_size=2)
    assert_close(losses, LOSSES[1::2] if ms.get_context("mode") == ms.GRAPH_MODE else LOSSES)


def test_build_compiles_without_training():
    ms.set_context(mode=ms.GRAPH_MODE)
    trainer = model()
    trainer.build(dataset())
    before = ms.compile_count()
    assert_close(losses_of(trainer, 1, dataset()), LOSSES[:3])
    assert ms.compile_count() == before


@pytest.mark.parametrize("jit_config", [None, ms.JitConfig()])
def test_data_sink_goes_round_the_dataset(jit_config):
    sink = ms.data_sink(lambda x, y: x.sum(), dataset(), 2, jit_config)
    assert_close([sink(), sink()], [batches()[1][0].sum(), batches()[0][0].sum()])
    with pytest.raises(TypeError, match="input_signature"):
        ms.data_sink(lambda x, y: x, dataset(), input_signature=(floats(1), floats(1)))()


def test_dataset_helper():
    helper = ms.DatasetHelper(dataset(), False)
    assert [len(list(helper)), len(list(helper))] == [3, 3]
    assert helper.types_shapes() == ([ms.float32, ms.int32], [(2, 4), (2,)])
    with pytest.raises(RuntimeError, match="dataset_sink_mode"):
        ms.connect_network_with_dataset(nn.Identity(), helper)


@pytest.mark.parametrize(
    ("error", "text", "mistake"),
    [
        (ValueError, "metrics", lambda: model().eval(dataset())),
        (ValueError, "loss_fn", lambda: ms.Model(nn.Identity(), metrics={"acc"})),
        (ValueError, "keyword", lambda: model(loss_scale=8)),
        (ValueError, "initial_epoch", lambda: model().train(1, dataset(), initial_epoch=1)),
        (ValueError, "sink_size", lambda: model().train(1, dataset(), sink_size=0)),
        (TypeError, "Callbacks", lambda: model().train(1, dataset(), [print])),
        (ValueError, "boost_level", lambda: model(boost_level="O3")),
        (ValueError, "two columns", lambda: model().train(1, ms.dataset.NumpySlicesDataset(np.ones((2, 4))))),
    ],
)
def test_mistakes(error, text, mistake):
    with pytest.raises(error, match=text):
        mistake()
