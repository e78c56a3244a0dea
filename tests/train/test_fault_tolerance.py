from pathlib import Path

import pytest
from helpers import assert_close, graph_is_slow
from training import dataset, model, parts

import zoospore as ms
from zoospore import nn


def failing_before(step):
    def check(run):
        if run.original_args().cur_step_num == step:
            raise OSError("the device is gone")

    return ms.LambdaCallback(on_train_step_begin=check)


@graph_is_slow
@pytest.mark.parametrize(("step", "name"), [(6, "2_2"), (4, "1_3")])
def test_a_failed_run_goes_on_from_its_last_step(step, name, context_mode):
    def wrapped():
        network, loss, optimizer = parts()
        return ms.Model(network, loss, nn.OptTFTWrapper(optimizer))

    whole, resumed = model(), wrapped()
    whole.train(2, dataset())
    with pytest.raises(OSError, match="gone"):
        wrapped().train(2, dataset(), [ms.TrainFaultTolerance("saved"), failing_before(step)])
    path = f"saved/ttp_saved_checkpoints-step_{step - 1}/rank_0/ttp_rank_0-{name}.ckpt"
    assert ms.load_checkpoint(path, resumed.train_network)["step_num"] == step - 1
    resumed.train(2, dataset(), initial_epoch=1)
    assert_close(resumed.predict_network.weight, whole.predict_network.weight)


class Torn(nn.Optimizer):
    """It fails between two weights, and counts no steps."""

    calls = 0

    def construct(self, gradients):
        self.calls += 1
        self.parameters[0].sub_(gradients[0])
        self.parameters[1].sub_(gradients[self.calls])


def test_half_an_update_is_not_saved():
    network, loss, _ = parts()
    optimizer = ms.TrainFaultTolerance.get_optimizer_wrapper(Torn)(0.1, network.trainable_params())
    with pytest.warns(ms.ZoosporeWarning, match="between two steps"), pytest.raises(IndexError):
        ms.Model(network, loss, optimizer).train(1, dataset(), ms.TrainFaultTolerance("saved"))
    model().train(1, dataset(), ms.TrainFaultTolerance("saved"))
    assert not Path("saved").exists()
