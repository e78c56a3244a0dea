"""A recomputed block gives what the same block gives when it is simply called, and its Python runs once."""

import numpy as np
import pytest
import torch
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import mint, nn, ops
from zoospore._core.torch_private import DispatchMode

# Larger than what the log copies at once.
X = normal(20, 8)


def directly(block, *args, **kwargs):
    return block(*args, **kwargs)


class Scaled(nn.Cell):
    def __init__(self):
        super().__init__()
        self.factor, self.calls, self.carried = 2.0, 0, normal(20, 8, seed=1)
        self.level = ms.Parameter(normal(20, 8, seed=2), "level", requires_grad=False)

    def construct(self, x):
        return (x * self.factor + self.level + self.carried).sin()


def attribute_changes(call, cell, x):
    y = call(cell, x)
    cell.factor = 5.0
    return y


def parameter_is_written(call, cell, x):
    y = call(cell, x)
    ops.assign_add(cell.level, x)
    return y


def parameter_is_replaced(call, cell, x):
    y = call(cell, x)
    cell.level.set_data(x * 3)
    return y


def state_is_carried(call, cell, x):
    def step(v):
        cell.carried = cell(v) * cell.carried
        return cell.carried

    y = call(step, x) + call(step, x * 2)
    cell.carried = ops.stop_gradient(cell.carried)
    return y


def block_updates_what_it_reads(call, cell, x):
    def step(v):
        before = cell(v)
        ops.assign_add(cell.level, ops.stop_gradient(before))
        return before * cell(v)

    return call(step, x)


def block_counts(call, cell, x):
    def step(v):
        cell.calls += 1
        return cell(v * cell.calls)

    return call(step, x) * call(step, x)


def block_grows_a_list(call, cell, x):
    def step(kept):
        kept.append(cell(kept[-1]))
        return kept[-1] * len(kept)

    kept = [x]
    return call(step, kept) * call(step, kept) * len(kept)


def block_closes_over_a_loop(call, cell, x):
    for power in (1, 2, 3):
        x = call(lambda v: cell(v * power), x)  # noqa: B023
    return x


def block_draws(call, cell, x):
    def step(v):
        return ops.dropout(v + cell.uniform(v.shape), 0.3) * v

    y = call(step, x)
    return y * ops.dropout(x, 0.5)


def block_writes_in_place(call, cell, x):
    def step(v):
        y = v.exp()
        z = y * v
        y[2:5] = v[:3].sin()
        y.T[1].mul_(z[:, 0])
        v += 1
        return y.cos() * z * v

    given = x * 1
    return call(step, given) * given


def result_is_written_later(call, cell, x):
    y = call(lambda v: v.tanh(), x)
    y *= 3
    return y * y


def blocks_nest(call, cell, x):
    y = call(lambda v: call(cell, call(cell, v).exp()) * v, x)
    ops.assign(cell.level, x)
    return y


def block_takes_a_gradient(call, cell, x):
    return call(lambda v: ms.grad(lambda u: call(cell, u) * u)(v.sin()).sin(), x)


def block_branches_and_loops(call, cell, x):
    def step(v):
        for _ in range((v[0, 0] * 0 + 2).long()):
            v = cell(v) if v.sum() > 0 else v.cos()
        return v.sin()

    return call(step, x)


def block_changes_dtypes(call, cell, x):
    def step(v):
        z = ops.Complex()(v, v.sin())
        return (z.conj() * z.exp()).imag() * v.double().exp().float()

    return call(step, x)


def block_attends_and_recurs(call, cell, x):
    def step(v):
        v = v.sin().reshape(1, 1, 20, 8)
        attended = ops.flash_attention_score(v, v, v, 1, input_layout="BNSD")
        return cell.rnn(mint.nn.functional.layer_norm(attended[0], [8]))[0][0]

    return call(step, x)


def outcome(program, call, transform):
    ms.set_seed(3)
    cell = Scaled()
    cell.uniform, cell.rnn = ops.UniformReal(seed=7), nn.LSTM(8, 8, batch_first=True)
    results = transform(lambda x: program(call, cell, x))(X)
    return results, cell.level, cell.carried, cell.calls, ops.rand(2)


@pytest.mark.parametrize(
    "program",
    [
        attribute_changes,
        parameter_is_written,
        parameter_is_replaced,
        state_is_carried,
        block_updates_what_it_reads,
        block_counts,
        block_grows_a_list,
        block_closes_over_a_loop,
        block_draws,
        block_writes_in_place,
        result_is_written_later,
        blocks_nest,
        block_takes_a_gradient,
        block_branches_and_loops,
        block_changes_dtypes,
        block_attends_and_recurs,
    ],
)
def test_the_gradient_is_that_of_the_pass_that_ran(program, mode, monkeypatch):
    monkeypatch.setenv("ZOOSPORE_FUSE", "0")
    expected = outcome(program, directly, ms.value_and_grad)
    assert_close(outcome(program, ms.recompute, lambda f: mode(ms.value_and_grad(f))), expected, 1e-4)


@pytest.mark.parametrize("program", [block_updates_what_it_reads, block_draws, blocks_nest])
def test_at_second_order(program, mode, monkeypatch):
    monkeypatch.setenv("ZOOSPORE_FUSE", "0")

    def second(f):
        return lambda x: (ms.grad(ms.grad(f))(x), ms.jvp(f, x, x))

    expected = outcome(program, directly, second)
    assert_close(outcome(program, ms.recompute, lambda f: mode(second(f))), expected, 1e-4)


def test_a_vjp_holds_after_the_state_has_changed():
    cell = Scaled()
    expected = ms.grad(cell)(X)
    cell.recompute()
    pull = ms.vjp(cell, X)[1]
    for _ in range(2):
        cell.level.mul_(2)
        assert_close(pull(ops.ones_like(X))[0], expected)


def test_values_from_numpy_are_those_that_were_used():
    generator, noise = np.random.default_rng(0), np.empty(X.shape, np.float32)

    def block(v):
        generator.random(out=noise, dtype=np.float32)
        ones = ops.ones_like(v)
        ones.asnumpy()[0] = 5
        return ((v + ms.from_numpy(noise)) + ones).exp()

    y, gradient = ms.value_and_grad(lambda x: ms.recompute(block, x) + ms.recompute(block, x))(X)
    assert_close(gradient, y)


def test_a_python_operator_is_called_once(mode):
    calls = []

    def doubled(array):
        calls.append(1)
        return array * 2

    operator = ops.Custom(doubled, lambda shape: shape, lambda dtype: dtype, "pyfunc")
    gradient = mode(ms.grad(lambda x: ms.recompute(lambda v: v * operator(X * 1).exp(), x)))(X)
    assert_close(gradient, (X * 2).exp())
    assert len(calls) == 1


@pytest.mark.parametrize("outer", ["eager", "graph"])
def test_a_compiled_function_in_a_block_prints_and_writes_once(outer, capsys):
    total = ms.Parameter(ops.ones_like(X), "total", requires_grad=False)

    @ms.jit(fullgraph=True)
    def inner(v):
        if v.sum() < 1e9:
            print("ran")
            v = v + total
        ops.assign_add(total, ops.ones_like(v))
        return v.exp()

    def loss(x):
        return ms.recompute(lambda v: inner(v * 0.5) * inner(X * 0), x)

    y, gradient = (ms.jit if outer == "graph" else lambda f: f)(ms.value_and_grad(loss))(X)
    assert_close((y, gradient, total), ((X * 0.5 + 3).exp(), y * 0.5, ops.ones_like(X) * 3))
    assert capsys.readouterr().out == "ran\nran\n"


class Steep(nn.Cell):
    def construct(self, x):
        return x.tanh()

    def bprop(self, x, out, dout):
        return (dout * out * x,)


def test_bprop_hooks_and_precision_inside_a_block(context_mode, capsys):
    def run(recomputed):
        ms.set_seed(1)
        block = nn.SequentialCell(nn.Dense(8, 8).to_float(ms.float16), Steep(), nn.Tanh())
        block[1].register_forward_hook(lambda cell, args, output: print("forward") or output * 2)
        block[2].register_backward_hook(lambda cell, inputs, outputs: print("backward") or (inputs[0] + 1,))
        if recomputed:
            block.recompute()
        return ms.grad(block, 0, block.trainable_params())(X), capsys.readouterr().out

    assert_close(run(True), run(False))


def test_a_hook_sees_the_whole_gradient_when_a_compiled_gradient_is_differentiated():
    def second(call):
        def block(v):
            return ops.InsertGradientOf(lambda g: g * g)(v.exp()).sin()

        first = ms.jit(ms.value_and_grad(lambda x: call(block, x)), fullgraph=True)
        return ms.grad(lambda x: first(x))(floats(0.5, 1))

    assert_close(second(ms.recompute), second(directly))


class HeldMemory(DispatchMode):
    """Notes the memory that operators make."""

    def __init__(self):
        super().__init__()
        self.made = torch.utils.weak.WeakIdKeyDictionary()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.made[result.untyped_storage()] = result.untyped_storage().nbytes()
        return result


def test_eager_mode_holds_only_what_a_block_reads():
    def held_bytes(call):
        def block(v):
            for _ in range(6):
                v = ops.dropout(v.tanh() * v, 0.1)
            return v

        with HeldMemory() as memory:
            pull = ms.vjp(lambda x: call(block, call(block, x)), X)[1]
        held = sum(memory.made.values())
        assert pull(X)[0].shape == X.shape
        return held

    assert held_bytes(ms.recompute) < 3.5 * X.nbytes < held_bytes(directly) / 6
