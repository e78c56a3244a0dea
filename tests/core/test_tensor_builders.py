"""The private names with which a library builds tensors, generators and files of its own."""

import pickle

import numpy as np
import pytest
from helpers import assert_close, normal
from zoospore._c_expression import ParamInfo, TensorPy
from zoospore._c_expression.amp import AmpLevel, pop_amp_strategy, push_amp_strategy
from zoospore.ops.auto_generate import gen_ops_prim as generated
from zoospore.ops.operations import _grad_ops, _inner_ops

import zoospore as ms
from zoospore import Tensor, mint, ops
from zoospore._compat.internal import refused
from zoospore.train import amp, serialization


def test_the_base_class_keeps_what_a_program_replaces(monkeypatch):
    x = Tensor([[1, 2, 3]])
    text = repr(x)
    monkeypatch.setattr(Tensor, "__repr__", lambda self: TensorPy.__repr__(self) + "!", raising=False)
    monkeypatch.setattr(Tensor, "shape", property(lambda self: list(self._shape)))
    bare = pickle.loads(pickle.dumps(TensorPy(x)))
    assert repr(bare) == text and repr(x).endswith("!") and (x.shape, bare.shape) == ([1, 3], (1, 3))
    assert isinstance(x, TensorPy) and not isinstance(bare, Tensor)
    assert (bare._size, bare._itemsize, bare._dtype, Tensor(bare).sum()._item()) == (3, 8, ms.int64, 6)


def test_the_private_address_is_that_of_adjacent_elements():
    x = Tensor([1.0]).broadcast_to((4,))
    x.data_sync(True)
    assert x._data_ptr() == x.data_ptr() and x.is_contiguous() and x.tolist() == [1] * 4


def test_param_info_freezes_a_tensor(mode):
    free, frozen = Tensor(2.0), Tensor(3.0)
    assert free.param_info is None
    free.param_info, frozen.param_info = ParamInfo(), ParamInfo()
    frozen.param_info.requires_grad = False
    assert_close(mode(ms.grad(lambda: free * frozen, None, (free, frozen)))(), (3, 0))


def test_assign_value_passes_the_gradient_on(mode):
    kept = Tensor([5.0])

    def square(x, y):
        (result := x * 2).assign_value(y * 3)
        kept.assign_value(result)
        return result * kept

    for _ in range(2):
        assert_close(mode(ms.grad(square, (0, 1)))(Tensor([1.0]), Tensor([1.0])), ([0], [18]))
    assert kept.tolist() == [3] and not kept._data.requires_grad


def test_what_a_program_puts_on_tensors_comes_through(monkeypatch):
    def tagged(x, tag):
        x.tag = tag
        return x

    outputs = ms.value_and_grad(lambda x: (tagged(x * 2, 1), tagged(x * 3, 2)), has_aux=True)(Tensor(1.0))[0]
    assert [output.tag for output in outputs] == [1, 2]
    monkeypatch.setattr(Tensor, "to", lambda x, dtype: tagged(ops.cast(x, dtype), dtype), raising=False)
    assert Tensor(1.0).astype("int32").tag is ms.int32


def test_a_generator_in_two_tensors_is_like_a_generator():
    step, reseed, get_state, set_state, manual_seed, initial_seed = range(6)
    run, place, model = _inner_ops.Generator(), (Tensor(0), Tensor(0)), ms.Generator().manual_seed(7)
    run(manual_seed, (*place, Tensor(7)))
    for _ in range(2):
        assert_close(run(step, (*place, 12))[:2], model._step(12))
    state = run(get_state, place)[2]
    assert_close(state, model.get_state())
    assert run(reseed, place)[0] == place[0] != 7
    run(set_state, (*place, state))
    assert (run(initial_seed, place)[0], place[1]) == (7, 24)
    with pytest.raises(ValueError, match="cmd"):
        run(6, place)


def test_a_strategy_applies_between_push_and_pop():
    lists = [
        [(kind.__name__, amp.AMP_PRIM_ARG_TABLE[kind]) for kind in kinds]
        for kinds in (amp.AMP_AUTO_WHITE_LIST, amp.AMP_AUTO_BLACK_LIST)
    ]
    x, seen = normal(2, 2), []
    for level in (AmpLevel.AmpAuto, AmpLevel.AmpO0):
        push_amp_strategy(level, ms.bfloat16, *lists)
        seen.append((x @ x).dtype)
    for _ in range(2):
        pop_amp_strategy()
        seen.append((x @ x).dtype)
    assert seen == [ms.bfloat16, ms.float32, ms.bfloat16, ms.float32]
    with pytest.raises(RuntimeError, match="no strategy"):
        pop_amp_strategy()


def test_the_steps_of_a_checkpoint(monkeypatch):
    # A program may change how a dtype prints, which must not reach the file.
    monkeypatch.setattr(ms.Type, "__str__", ms.Type.__repr__)
    entries = {"w": [[2, 3], "Int32", np.arange(6, dtype=np.int32)], "lr": [[0], "Float64", np.array([0.5])]}
    serialization._exec_save("a.ckpt", entries)
    loaded = ms.load_checkpoint("a.ckpt")
    assert (loaded["w"].tolist(), loaded["lr"].tolist()) == ([[0, 1, 2], [3, 4, 5]], 0.5)
    first = serialization._parse_ckpt_proto("a.ckpt", None, None, None).value[0]
    kind = first.tensor.tensor_type
    assert (first.tag, first.tensor.dims, serialization.tensor_to_ms_type[kind]) == ("w", [2, 3], ms.int32)
    assert np.frombuffer(first.tensor.tensor_content, serialization.tensor_to_np_type[kind])[5] == 5


def test_a_star_gives_the_private_primitives():
    exec(f"from {generated.__name__} import *", names := {})
    for name in ("AdamW", "DistCommBarrier", "Generator", "ReluGrad", "Scan", "SilentCheckV2"):
        assert names[name]().set_device("CPU").name == name


@pytest.mark.parametrize("name", refused.__all__)
def test_a_part_of_mindspores_machinery_refuses_a_call(name):
    with pytest.raises(NotImplementedError, match=f"cannot run '{name}'"):
        getattr(ops.operations, name)()(Tensor(1))


def test_draws_at_a_place():
    x, place = normal(4, 8), (Tensor(3), Tensor(12))
    mask = generated.DropoutGenMaskExt()(x.shape, 0.25, *place, x.dtype)
    assert_close(generated.DropoutDoMaskExt()(x, mask, 0.25), generated.DropoutExt()(x, 0.25, *place)[0])
    expected = mint.zeros(5).exponential_(2.0, generator=ms.Generator().manual_seed(3))
    assert_close(generated.InplaceExponential()(mint.zeros(5), 2.0, 3, 0), expected)


def test_fused_attention_and_its_gradient_drop_the_same_scores():
    q, k, v, dy = (normal(1, 2, 4, 8, seed=seed) for seed in range(4))
    place, before = (Tensor(5), Tensor(24)), ms.get_rng_state()

    def attend(q, k, v):
        return generated.SpeedFusionAttention()(q, k, v, 2, "BNSD", *place, scale=0.3, keep_prob=0.5)[0]

    found = generated.SpeedFusionAttentionGrad()(
        q, k, v, dy, 2, "BNSD", scale_value=0.3, keep_prob=0.5, seed=place[0], offset=place[1]
    )
    assert_close(found[:3], ms.vjp(attend, q, k, v)[1](dy))
    assert_close(ms.get_rng_state(), before)
    whole = generated.SpeedFusionAttention()(q, k, v, 2, "BNSD", *place, None, None, None, 0.3)[0]
    assert_close(whole, ops.softmax(q @ k.mT * 0.3) @ v)
    assert not np.allclose(attend(q, k, v), whole)


@pytest.mark.parametrize("version", ["Gmm", "GmmV2"])
def test_grouped_products(version):
    x, w, dy, ends = normal(3, 4), normal(2, 4, 5), normal(3, 5), Tensor([1, 3])
    y, pull = ms.vjp(lambda x, w: ops.cat([x[:1] @ w[0], x[1:] @ w[1]]), x, w)
    forward, backward, fused = (
        getattr(generated, version + end)() for end in ("", "Backward", "BackwardFusion")
    )
    assert_close(forward([x], [w], None, ends)[0], y)
    assert_close([each[0] for each in backward([dy], [x], [w], ends)[:2]], pull(dy))
    assert_close(fused([dy], [w], ends)[0][0], pull(dy)[0])
    assert_close(generated.InplaceGroupedMatmulAdd()(x, dy, ends, w.copy()), w + pull(dy)[1])


def test_the_gradients_of_a_cells_weights_and_of_a_map():
    x, h, dgate = normal(3, 2), normal(3, 1), normal(3, 4)
    expected = ms.vjp(lambda w, b: ops.cat([x, h], 1) @ w + b, normal(3, 4), normal(4))[1](dgate)
    assert_close(_grad_ops.BasicLSTMCellWeightGrad()(x, h, dgate), expected)
    table, keys = ms.experimental.MapParameter(value_shape=4), Tensor([7, 9, 7], ms.int32)
    assert_close(_grad_ops.MapTensorGetGrad()(table, keys, 0.0, dgate).get_data(), (keys, dgate))
