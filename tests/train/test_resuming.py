"""A resumed run ends with exactly the Parameters of one that was never stopped."""

import random
import secrets
from pathlib import Path

import numpy as np
import pytest
from training import after_step

import zoospore as ms
from zoospore import dataset, nn, ops
from zoospore._core import random as streams
from zoospore.experimental import optim
from zoospore.train import _model

ROWS = np.random.default_rng(0).standard_normal((6, 4)).astype(np.float32)
STEPS = 3


@pytest.fixture
def new_process(monkeypatch):
    """Leaves nothing of the random state, and then sets `seed`."""

    def start(seed=0):
        monkeypatch.setattr(streams, "_entropy", secrets.randbits(63))
        monkeypatch.setattr(streams, "_seeded_streams", {})
        streams.take_over_seeds(None, None)
        ms.manual_seed(streams._entropy)
        np.random.seed(None)
        random.seed()
        if seed is not None:
            ms.set_seed(seed)

    return start


class Noisy(nn.Cell):
    """Draws from the main stream, a Primitive's, a Generator's and that of a `seed` argument."""

    def __init__(self):
        super().__init__()
        self.dense, self.dropout = nn.Dense(4, 4), nn.Dropout(p=0.5)
        self.normal, self.generator = ops.StandardNormal(seed=5), ms.Generator().manual_seed(7)

    def construct(self, x):
        noise = self.normal((4,)) + ms.mint.rand(4, generator=self.generator) + ops.randn(4, seed=3)
        return self.dropout(self.dense(x)) + noise


class Counting(nn.Dense):
    def __init__(self):
        super().__init__(4, 4)
        self.register_buffer("calls", ms.Tensor(np.zeros(2, np.float32)))

    def construct(self, x):
        self.calls += 1
        return super().construct(x) / self.calls[0]


def jitter(x):
    return x + np.float32(np.random.rand() + random.random())


def permuted():
    for at in np.random.permutation(len(ROWS)):
        yield jitter(ROWS[at]), ROWS[at]


def shuffled():
    return dataset.NumpySlicesDataset((ROWS, ROWS), ["x", "y"]).batch(2)


PIPELINES = {
    "sampler": shuffled,
    "buffer": lambda: dataset.NumpySlicesDataset((ROWS, ROWS), shuffle=False).shuffle(4).batch(2),
    "map": lambda: dataset.NumpySlicesDataset((ROWS, ROWS), ["x", "y"]).map(jitter, "x").batch(2),
    "generator": lambda: dataset.GeneratorDataset(permuted, ["x", "y"]).batch(2),
    "repeat": lambda: dataset.NumpySlicesDataset((ROWS[:3], ROWS[:3])).repeat(2).batch(2),
    "shard": lambda: dataset.NumpySlicesDataset((ROWS, ROWS), num_shards=2, shard_id=1).batch(1),
}


def model_of(network, **options):
    optimizer = nn.Momentum(network.trainable_params(), 0.1, 0.9)
    return ms.Model(network, nn.MSELoss(), optimizer, metrics={"mae"}, **options)


def saver(steps=1, **options):
    config = ms.CheckpointConfig(
        steps, keep_checkpoint_max=99, append_info=["epoch_num", "step_num"], **options
    )
    return ms.ModelCheckpoint("net", "runs", config)


def values(*cells):
    return {each.name: each.asnumpy().tolist() for cell in cells for each in cell.get_parameters()}


def assert_resumes(start, files, network=Noisy, data=shuffled, callbacks=lambda: [saver()], **options):
    def run(file):
        start()
        model, done = model_of(network()), 0
        if file:
            saved = ms.load_checkpoint(f"runs/net-{file}")
            ms.load_param_into_net(model.train_network, saved)
            done = int(saved["epoch_num"])
        model.fit(3, data(), callbacks=callbacks(), initial_epoch=done, **options)
        return values(model.train_network)

    whole = run(None)
    for file in files:
        assert run(file) == whole, file


@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize(
    "pipeline",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in ("map", "generator"))) for name in PIPELINES],
)
def test_from_the_end_or_the_middle_of_an_epoch(new_process, pipeline, seed):
    files = ["1_3.ckpt", "2_1.ckpt", "3_2.ckpt"]
    assert_resumes(lambda: new_process(seed), files, data=PIPELINES[pipeline])


def test_in_graph_mode_and_from_safetensors(new_process):
    ms.set_context(mode=ms.GRAPH_MODE)
    assert_resumes(
        new_process, ["2_2.safetensors"], callbacks=lambda: [saver(format="safetensors", async_save=True)]
    )


@pytest.mark.parametrize("sink_size", [2, *(pytest.param(size, marks=pytest.mark.slow) for size in (-1, 4))])
def test_with_a_sink_that_goes_on_across_passes(new_process, monkeypatch, sink_size):
    monkeypatch.setattr(_model, "_device_sinks", lambda: True)
    files = ["1_1.ckpt", "1_2.ckpt", "2_1.ckpt", "2_2.ckpt"]
    assert_resumes(new_process, files, dataset_sink_mode=True, sink_size=sink_size)


def test_with_a_buffer(new_process):
    assert_resumes(new_process, ["2_1.ckpt"], Counting)


def halve_rate(run):
    rate = run.original_args().optimizer.learning_rate
    ops.assign(rate, rate * (0.5 + np.random.rand() / 10))


CALLBACKS = {
    "scheduler": lambda: ms.LearningRateScheduler(lambda rate, step: rate / 2 if step % 4 == 0 else rate),
    "plateau": lambda: ms.ReduceLROnPlateau("loss", patience=2, min_delta=1e3),
    "early_stop": lambda: ms.EarlyStopping("loss", min_delta=1e3, patience=2, restore_best_weights=True),
    "epoch_end": lambda: ms.LambdaCallback(on_train_epoch_end=halve_rate),
    "epoch_begin": lambda: ms.LambdaCallback(on_train_epoch_begin=halve_rate),
}


@pytest.mark.parametrize("name", CALLBACKS)
def test_with_a_callback_that_acts_after_the_save(new_process, name):
    files = ["1_3.ckpt", "2_1.ckpt", "2_3.ckpt"]
    assert_resumes(new_process, files, callbacks=lambda: [saver(), CALLBACKS[name]()])


def test_with_a_validation_that_draws(new_process):
    valid = dataset.NumpySlicesDataset((ROWS, ROWS), shuffle=False).batch(3)
    assert_resumes(new_process, ["1_3.ckpt", "2_2.ckpt"], valid_dataset=valid)


class Stepping(ms.Callback):
    def __init__(self, optimizer):
        self.scheduler = optim.lr_scheduler.StepLR(optimizer, 2, 0.5)

    def on_train_step_end(self, run_context):
        self.scheduler.step()


def test_with_a_scheduler_that_a_callback_holds(new_process):
    ends = []
    for done in (0, 2):
        new_process()
        network = Noisy()
        optimizer = optim.Adam(network.trainable_params(), 0.1)
        model = ms.Model(network, nn.MSELoss(), optimizer)
        if done:
            ms.load_checkpoint("runs/net-2_2.ckpt", model.train_network)
        model.train(3, shuffled(), [saver(), Stepping(optimizer)], initial_epoch=done)
        ends.append(values(model.train_network))
    assert ends[0] == ends[1]


def test_the_loss_scale_goes_on():
    scales = []
    for done in (0, 1):
        manager = ms.amp.DynamicLossScaleManager(4, 2, 2)
        model = model_of(Noisy(), loss_scale_manager=manager)
        if done:
            ms.load_checkpoint("runs/net-1_3.ckpt", model.train_network)
        model.train(2, shuffled(), saver(STEPS), initial_epoch=done)
        scales.append((manager.get_loss_scale(), model.train_network.scale_sense.item()))
    assert scales[0] == scales[1] and min(scales[0]) > 4


def test_twice_and_through_a_conversion(new_process):
    ends = []
    for file, done in [(None, 0), ("net-1_2.ckpt", 0), ("net_1-2_3.safetensors", 2)]:
        new_process(None)
        model = model_of(Noisy())
        if file:
            ms.ckpt_to_safetensors("runs")
            ms.load_checkpoint(f"runs/{file}", model.train_network)
        model.train(3, shuffled(), saver(), initial_epoch=done)
        ends.append(values(model.train_network))
    assert ends[0] == ends[1] == ends[2]


def test_with_an_init_step(new_process):
    whole = model_of(Noisy())
    whole.train(3, shuffled(), saver())
    new_process()
    model, data = model_of(Noisy()), shuffled()
    data.set_init_step(int(ms.load_checkpoint("runs/net-2_2.ckpt", model.train_network)["step_num"]))
    model.train(3, data, initial_epoch=data.get_init_step() // STEPS)
    assert values(model.train_network) == values(whole.train_network)


def test_after_a_run_that_ended(new_process):
    whole = model_of(Noisy())
    whole.train(3, shuffled())
    new_process()
    first = model_of(Noisy())
    first.train(1, shuffled())
    ms.save_checkpoint(first.train_network, "net.ckpt")
    new_process()
    second = model_of(Noisy())
    ms.load_checkpoint("net.ckpt", second.train_network)
    second.train(3, shuffled(), initial_epoch=1)
    assert values(second.train_network) == values(whole.train_network)


def test_from_a_backup(new_process):
    def crash(state):
        if state.cur_step_num == 5:
            raise MemoryError

    whole = model_of(Noisy())
    whole.train(3, shuffled())
    new_process()
    with pytest.raises(MemoryError):
        model_of(Noisy()).train(3, shuffled(), [ms.BackupAndRestore("backup"), after_step(crash)])
    new_process()
    again = model_of(Noisy())
    again.train(3, shuffled(), ms.BackupAndRestore("backup"))
    assert values(again.train_network) == values(whole.train_network)


@pytest.mark.parametrize("hook", ["on_train_step_begin", "on_train_step_end"])
def test_from_the_checkpoint_of_an_exception(new_process, hook):
    def crash(run):
        if run.original_args().cur_step_num == 5:
            raise MemoryError

    whole = model_of(Noisy())
    whole.train(3, shuffled())
    new_process()
    with pytest.raises(MemoryError):
        callbacks = [saver(99, exception_save=True), ms.LambdaCallback(**{hook: crash})]
        model_of(Noisy()).train(3, shuffled(), callbacks)
    new_process()
    again = model_of(Noisy())
    saved = ms.load_checkpoint("runs/net-2_2_breakpoint.ckpt", again.train_network)
    again.train(3, shuffled(), initial_epoch=int(saved["epoch_num"]))
    assert values(again.train_network) == values(whole.train_network)


@pytest.mark.parametrize("experimental", [False, True])
def test_a_loop_of_the_programs_own(new_process, mode, experimental):
    def run(done):
        new_process()
        network, data = Noisy(), shuffled()
        optimizer = (optim.SGD if experimental else nn.Momentum)(network.trainable_params(), 0.1, 0.9)
        gradients = ms.grad(lambda x, y: ops.mse_loss(network(x), y), None, optimizer.parameters)
        step = mode(lambda x, y: optimizer(gradients(x, y)))
        if done:
            ms.load_checkpoint("network.ckpt", network)
            ms.load_checkpoint("optimizer.ckpt", optimizer)
            data.set_init_step(done)
        for _ in range(done // STEPS, 3):
            for x, y in data:
                step(x, y)
                if (done := done + 1) == 4:
                    ms.save_checkpoint(network, "network.ckpt")
                    ms.save_checkpoint(optimizer, "optimizer.ckpt")
        return values(network, optimizer)

    assert run(0) == run(4)


def test_a_seed_for_each_epoch_fixes_its_order():
    def order(data, epoch):
        dataset.config.set_seed(epoch)
        return [x.asnumpy().tolist() for x, _ in data]

    data = shuffled()
    first, second = order(data, 1), order(data, 2)
    assert first != second == order(shuffled(), 2)


def test_weights_alone_or_another_seed_leave_the_draws_alone():
    model = model_of(Noisy())
    model.train(1, shuffled(), saver())
    for seed, target in [(0, model.predict_network), (1, model.train_network)]:
        ms.set_seed(seed)
        before = ms.get_rng_state().asnumpy()
        ms.load_checkpoint("runs/net-1_3.ckpt", target)
        assert np.array_equal(ms.get_rng_state().asnumpy(), before)


def test_the_last_epoch_is_not_run_again():
    model = model_of(Noisy())
    model.train(1, shuffled(), saver())
    ms.load_checkpoint("runs/net-1_3.ckpt", model.train_network)
    with pytest.raises(ValueError, match="'initial_epoch' must be below"):
        model.train(1, shuffled(), initial_epoch=1)


def test_best_weights_that_are_gone_are_an_error():
    model = model_of(Noisy())
    model.train(3, shuffled(), [saver(), CALLBACKS["early_stop"]()])
    Path("runs/net-1_3.ckpt").unlink()
    ms.load_checkpoint("runs/net-2_3.ckpt", model.train_network)
    with pytest.raises(RuntimeError, match="best weights are those after epoch 1"):
        model.train(3, shuffled(), CALLBACKS["early_stop"](), initial_epoch=2)


def test_a_second_run_overwrites_no_checkpoint():
    model, callback = model_of(Noisy()), ms.ModelCheckpoint("net", lambda _: "runs")
    model.train(1, shuffled(), saver())
    first = Path("runs/net-1_3.ckpt").read_bytes()
    model.train(1, shuffled(), callback)
    assert Path("runs/net-1_3.ckpt").read_bytes() == first and Path("runs/net_1-1_3.ckpt").exists()


def test_a_generator_is_appended_as_its_state():
    generator = ms.Generator().manual_seed(3)
    ms.mint.rand(2, generator=generator)
    ms.save_checkpoint(nn.Dense(2, 2), "net.ckpt", append_dict={"generator": generator})
    resumed = ms.Generator()
    resumed.set_state(ms.load_checkpoint("net.ckpt")["generator"])
    assert ms.mint.rand(4, generator=resumed).tolist() == ms.mint.rand(4, generator=generator).tolist()
