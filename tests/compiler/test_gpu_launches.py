"""How many launches a GPU's program takes, and the kernels that several nodes share."""

import pytest
import torch
from compiler import simulated_gpu
from compiler.test_gpu_back_end import kernels, to_compile  # noqa: F401
from helpers import assert_close, normal
from operators.meta_device import Operators

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops
from zoospore._core.composites import normalization
from zoospore._core.torch_private import decomposition_of
from zoospore._eager.operators.optim.updates import moments
from zoospore._graph.schedule import gathering


def updating(compile, shapes, dtype=ms.float32):
    """An optimizer's step, and its weights."""
    weights = [Parameter(normal(*shape, seed=at).astype(dtype), f"w{at}") for at, shape in enumerate(shapes)]
    optimizer = nn.AdamWeightDecay(weights, 0.1, eps=1e-3)
    gradients = tuple(normal(*shape, seed=99).astype(dtype) for shape in shapes)
    step = compile(lambda gradients: optimizer(gradients))
    return lambda: step(gradients), weights


def updates_among(launched):
    return [each for each in launched if "sqrt" in each[0]]


def test_the_updates_of_all_weights_are_a_few_launches(monkeypatch):
    launched = simulated_gpu.without_launches(monkeypatch)
    updating(ms.jit, [(16 + at, 3) for at in range(19)])[0]()
    assert len(updates_among(launched)) == 2


def check_shared_updates():
    def run(compile):
        shapes = [(3,), (1,), (130, 9), (7, 5), (1000, 40), (2, 2, 2), *[(n,) for n in range(10, 25)]]
        step, weights = updating(compile, shapes)
        step(), step()
        return weights

    assert_close(run(ms.jit), run(lambda f: f), 1e-4)


@pytest.mark.triton
@pytest.mark.usefixtures("kernels")
def test_shared_updates_give_eager_modes_weights():
    check_shared_updates()


@pytest.mark.triton
def test_shared_updates_load_whole_vectors_and_spill_nothing(monkeypatch, tmp_path):
    launched = simulated_gpu.without_launches(monkeypatch)
    updating(ms.jit, [(256 + at, 1024) for at in range(16)])[0]()
    (used,) = simulated_gpu.compiled(updates_among(launched), tmp_path)
    assert used["spilled"] == 0 and used["registers"] <= 64 and "ld.global.v4.b32" in used["loads"]


@pytest.mark.parametrize(("held", "launches"), [(2**26, 1), (2**12, 3)])
def test_kernels_wait_for_one_another_within_a_budget(monkeypatch, held, launches):
    launched = simulated_gpu.without_launches(monkeypatch)
    monkeypatch.setattr(gathering, "_MOST_HELD_BYTES", held)

    def chain(x, *weights):
        for weight in weights:
            x = x @ weight.tanh()
        return x

    ms.jit(chain)(normal(2, 32), *(normal(32, 32, seed=at) for at in range(3)))
    assert len(launched) == launches


def dependent_kernels(x):
    """They have the same code, and a view keeps them apart."""
    return ops.tanh(ops.tanh(ops.tanh(x).reshape(-1)[1:])[2:])


@pytest.mark.triton
@pytest.mark.usefixtures("kernels")
def test_a_kernel_shares_no_launch_with_one_that_it_reads():
    assert_close(ms.jit(dependent_kernels)(normal(40, 50)), dependent_kernels(normal(40, 50)))


class Generating(nn.Cell):
    """One token's way through a layer of attention with a cache."""

    def __init__(self, dtype):
        super().__init__()
        self.q, self.k, self.v = (nn.Dense(256, count, dtype=dtype) for count in (1024, 512, 512))
        self.keys, self.values = (Parameter(normal(1, 8, 6, 64, seed=at).astype(dtype)) for at in range(2))

    def construct(self, x, position):
        q, k, v = (layer(x).reshape(1, -1, 1, 64) for layer in (self.q, self.k, self.v))
        self.keys[:, :, position], self.values[:, :, position] = k, v
        later = (ops.arange(6) > ops.where(position < 0, position + 6, position)).reshape(1, 6)
        return ops.flash_attention_score(
            q, self.keys, self.values, 16, attn_mask=later, scalar_value=0.125, input_layout="BNSD"
        )


def check_generation():
    def run(compile):
        ms.set_seed(0)
        net = Generating(ms.bfloat16)
        step = compile(lambda *given: net(*given))
        found = [step(normal(1, 256, seed=at % 6).astype(ms.bfloat16), Tensor([at])) for at in (2, -1)]
        with pytest.raises(IndexError, match="out of range"):
            step(normal(1, 256, seed=9).astype(ms.bfloat16), Tensor([6]))
        return found, net.keys, net.values

    assert_close(run(ms.jit), run(lambda f: f), 2e-2)


@pytest.mark.triton
@pytest.mark.usefixtures("kernels")
def test_generation_gives_eager_modes_results():
    check_generation()


def test_a_tokens_projections_are_one_launch_and_so_are_its_writes(monkeypatch):
    launched, net = simulated_gpu.without_launches(monkeypatch), Generating(ms.bfloat16)
    monkeypatch.setattr(
        torch.Tensor, "item", lambda x, item=torch.Tensor.item: x.dtype is torch.bool or item(x)
    )
    step, given = ms.jit(lambda *given: net(*given)), (normal(1, 256).astype(ms.bfloat16), Tensor([2]))
    step(*given)
    launched.clear()
    with Operators() as library:
        step(*given)
    bodies = [source.partition("def kernel")[2] for source, *_ in launched]
    assert sum("tl.sum(" in body and "tl.dot(" not in body for body in bodies) == 1
    assert sum(" >= 0) & " in body for body in bodies) == sum("tl.dot(" in body for body in bodies) == 1
    assert set(library.names) <= {"empty_strided", "as_strided"}


def test_a_loop_reads_its_weight_in_16_bits(monkeypatch):
    simulated_gpu.without_launches(monkeypatch)

    def repeated(x, weight):
        while x.sum() < 100:
            x = ops.dense(x, weight)
        return x

    simulated_gpu.as_if_off_the_cpu(monkeypatch)
    text = ms.explain(repeated, *(normal(rows, 512).astype(ms.bfloat16) for rows in (1, 512)))
    assert "mm(" not in text and not any(
        "= fused(" in x and "Float32[512, 512]" in x for x in text.splitlines()
    )


def convolving():
    ms.set_seed(0)
    layers = nn.Conv2d(3, 8, 3, has_bias=True), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2, 2)
    net = nn.SequentialCell(*layers, nn.Conv2d(8, 8, 1), nn.Conv2dTranspose(8, 4, 3, 2), nn.Flatten())
    net = ms.amp.auto_mixed_precision(net.set_train(), "O2", ms.float16)
    return ms.value_and_grad(lambda x: net(x).sin().mean(), 0, net.trainable_params())


def check_convolutions():
    x = normal(2, 3, 6, 6)
    assert_close(ms.jit(convolving(), fullgraph=True)(x), convolving()(x), 5e-3)


@pytest.mark.triton
@pytest.mark.usefixtures("kernels")
def test_convolutions_give_eager_modes_results(monkeypatch):
    simulated_gpu.as_if_off_the_cpu(monkeypatch)
    check_convolutions()


def test_convolutions_in_16_bits_run_with_the_channels_innermost(monkeypatch):
    simulated_gpu.without_launches(monkeypatch)
    simulated_gpu.as_if_off_the_cpu(monkeypatch)
    step, images = ms.jit(convolving()), []

    class Noting(Operators):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if "convolution" in str(op):
                images.extend(x for x in args if isinstance(x, torch.Tensor) and x.ndim == 4)
            return op(*args, **kwargs or {})

    step(x := normal(2, 3, 6, 6))
    with Noting():
        step(x)
    assert len(images) == 15 and all(x.is_contiguous(memory_format=torch.channels_last) for x in images)


@pytest.mark.triton
@pytest.mark.parametrize("decay", [0, 0.1])
@pytest.mark.parametrize("held", [(), (0,), (0, 1, 2, 3, 4)])
def test_eager_adam_is_one_kernel(kernels, monkeypatch, held, decay):  # noqa: F811
    """The settings at the positions `held` lie on the device."""
    simulated_gpu.as_if_off_the_cpu(monkeypatch)
    dtypes = torch.float64, *[torch.float32] * 4
    numbers = enumerate(zip((0.1, 0.9, 0.999, 1e-6, decay), dtypes, strict=True))
    settings = [torch.tensor(x, dtype=dtype) if at in held else x for at, (x, dtype) in numbers]
    found, wanted = ([normal(50, 30, seed=at)._data.abs() for at in range(4)] for _ in range(2))
    found[1] = found[1].T.contiguous().T
    moments.adam_weight_decay(*found, *settings)
    moments.adam_weight_decay.__wrapped__(*wanted, *settings)
    torch.testing.assert_close(found, wanted)
    assert len(kernels) == 1 and found[0]._version


@pytest.mark.slow
def test_the_gpus_gradient_of_rms_norm_gets_16_bits(monkeypatch):
    backward = torch.ops.aten._fused_rms_norm_backward.default

    class Decomposing(Operators):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            self.names.append(op)
            return (decomposition_of(op) if op is backward else op)(*args, **kwargs or {})

    cotangent, x, gamma = (
        normal(*shape, seed=at)._data.half() for at, shape in enumerate([(3, 8), (3, 8), (8,)])
    )
    operands = cotangent, x, gamma, normalization.RMS_NORM(x, gamma, epsilon=1e-6)[1]
    monkeypatch.setattr(torch.Tensor, "is_cuda", property(lambda x: True))
    with Decomposing() as library:
        found = normalization._backward_kernel(*operands)
    torch.testing.assert_close(found, normalization.RMS_NORM_BACKWARD.reference(*operands))
    assert library.names == [backward]


@pytest.mark.triton
@pytest.mark.parametrize("shape", [(2, 20, 5, 7), (1, 150, 13, 11), (3, 40, 1, 17)])
@pytest.mark.parametrize("dynamic", [0, 1])
def test_a_change_of_the_innermost_axis_goes_by_tiles(kernels, shape, dynamic):  # noqa: F811
    def run(compile):
        state = Parameter(normal(*shape))

        def mixed(x, scale):
            ops.assign_add(state, x.permute(0, 3, 1, 2) * scale)
            return (state.permute(0, 2, 3, 1) + x).contiguous()

        return compile(mixed)(normal(shape[0], *shape[2:], shape[1]), normal(shape[1], 1, 1)), state

    assert_close(run(lambda f: ms.jit(f, dynamic=dynamic, fullgraph=True)), run(lambda f: f))
    assert any("has_r" in source for source, *_ in kernels)


def encoder_gradient():
    """The heads come from one projection, and the norm widens its input."""
    norm = nn.LayerNorm((128,))

    def loss(x, weight):
        q, k, v = ops.unstack((x @ weight).reshape(2, 256, 3, 2, 64).transpose(2, 0, 3, 1, 4))
        h = (ops.softmax(q @ k.swapaxes(2, 3) / 8) @ v).swapaxes(1, 2).reshape(x.shape)
        return (norm(x + h).astype(x.dtype) @ weight).float().sin().sum()

    operands = normal(2, 256, 128), normal(128, 384) / 16
    return ms.grad(loss, (0, 1)), *(x.astype(ms.float16) for x in operands)


def test_an_encoder_stores_no_widened_input_and_copies_no_heads(monkeypatch):
    simulated_gpu.without_launches(monkeypatch)
    lines = ms.explain(*encoder_gradient()).splitlines()
    assert not any("Float32[2, 256, 128]" in line for line in lines if "= fused(" in line)
    assert not any("= copy(" in line and "Float16" in line for line in lines)


@pytest.mark.triton
@pytest.mark.usefixtures("kernels")
def test_an_encoder_gives_eager_modes_gradients():
    gradient, *operands = encoder_gradient()
    for found, wanted in zip(ms.jit(gradient)(*operands), gradient(*operands), strict=True):
        assert (found - wanted).abs().max() < 0.01 * wanted.abs().max()


@pytest.mark.parametrize("is_watched", [False, True])
def test_eager_batch_norm_in_mixed_precision_takes_16_bits(monkeypatch, is_watched):
    """A hook of the program's has to see float32."""

    def run():
        norm, seen = nn.BatchNorm2d(3), []
        if is_watched:
            norm.register_forward_hook(lambda cell, inputs, output: seen.append(output.dtype))
        net = ms.amp.auto_mixed_precision(nn.SequentialCell(norm).set_train(), "O2", ms.bfloat16)
        with Operators() as library:
            found = ms.value_and_grad(lambda x: net(x).sin().sum(), 0, net.trainable_params())(
                normal(2, 3, 4, 4)
            )
        assert seen == [ms.float32] * is_watched
        return (found, norm.moving_variance), library.names.count("_to_copy")

    wanted, casts = run()
    simulated_gpu.as_if_off_the_cpu(monkeypatch)
    found, fewer = run()
    assert_close(found, wanted, 1e-2)
    assert casts - fewer == (0 if is_watched else 4)
