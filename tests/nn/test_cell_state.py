import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Parameter, nn, ops


class Tied(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(3, 3)
        self.frozen = Parameter(normal(3, 3), requires_grad=False)
        self.calls = Parameter(floats(0), requires_grad=False)
        self.register_buffer("shift", normal(3, 3, seed=1))
        self.register_buffer("scratch", floats(1), persistent=False)

    def construct(self, x):
        self.calls += 1
        return ops.matmul(ops.matmul(self.fc(x), self.fc.weight), self.frozen) @ self.shift


@pytest.mark.parametrize("recomputed", [False, True])
def test_to_float_computes_in_half_and_keeps_float32_weights(context_mode, recomputed):
    net, x = Tied(), normal(2, 3)
    step = ms.value_and_grad(net, None, net.trainable_params())
    exact, exact_gradients = step(x)
    net.to_float(ms.float16)
    if recomputed:
        net.fc.recompute()
    assert net.fc._has_config_recompute is recomputed
    for _ in range(2):
        value, gradients = step(x)
    assert value.dtype is ms.float16 and {p.dtype for p in net.get_parameters()} == {ms.float32}
    assert_close([value.float(), gradients], [exact, exact_gradients], 1e-2)
    assert net.calls.item() == 3
    assert net.to_float(ms.float32)(x.half()).dtype is ms.float32
    with pytest.raises(ValueError, match="dst_type"):
        net.to_float(ms.int32)


def test_state_dict_round_trip():
    source, target = (nn.CellDict({"a": Tied()}) for _ in range(2))
    source["a"].shift = normal(3, 3, seed=2)
    state = source.state_dict()
    assert list(state) == ["a.frozen", "a.calls", "a.shift", "a.fc.weight", "a.fc.bias"]
    assert [name for name, _ in source.named_buffers()] == ["a.shift", "a.scratch"]
    assert target.load_state_dict(state) == ([], [])
    assert_close(target["a"](normal(2, 3)), source["a"](normal(2, 3)))
    assert target.get_buffer("a.shift") is not source.get_buffer("a.shift")
    state["a.fc.other"] = state.pop("a.calls")
    assert target.load_state_dict(state, strict=False) == (["a.calls"], ["a.fc.other"])
    with pytest.raises(RuntimeError, match=r"'a.shift' has shape \(1,\).*Missing keys: \['a.calls'\]"):
        target.load_state_dict(state | {"a.shift": floats(1)})


def test_state_hooks_and_extra_state():
    class Counted(nn.Dense):
        count = 0

        def get_extra_state(self):
            return self.count

        def set_extra_state(self, state):
            self.count = state

    net = Counted(1, 1)
    net.register_state_dict_post_hook(lambda cell, state, prefix, _: state.update(b=state.pop("bias")))
    net.register_load_state_dict_pre_hook(lambda cell, state, *_: state.update(bias=state.pop("b")))
    net.load_state_dict(net.state_dict() | {"_extra_state": 7, "b": floats(5)})
    assert (net.count, net.bias.item()) == (7, 5)


def test_compile_runs_nothing():
    net, x = Tied(), normal(2, 3)
    net.compile(x)
    before = ms.compile_count()
    assert net.compiled and net.calls.item() == 0
    assert_close(net.compile_and_run(x), net(x))
    assert ms.compile_count() == before


def test_cell_dict(mode):
    cells = nn.CellDict([("a", nn.Dense(2, 2)), ("b", nn.ReLU())])
    assert [p.name for p in cells.get_parameters()] == ["a.weight", "a.bias"]
    x = normal(1, 2)
    assert_close(mode(lambda x: [cells[key](x) for key in cells])(x), [cell(x) for cell in cells.values()])
    assert isinstance(cells.pop("a"), nn.Dense) and list(cells.keys()) == ["b"] and "a" not in cells
    with pytest.raises(KeyError, match="attribute"):
        cells["keys"] = nn.ReLU()


def test_dtype_classes():
    assert ms.Int(32) is ms.int32 and ms.Int() is ms.int_ and isinstance(ms.float16, ms.dtype.Float)
    assert ms.get_py_obj_dtype(floats(1)) == ms.TensorType(ms.float32)
    assert (str(ms.QuantDtype.UINT2), ms.QuantDtype.UINT2.value()) == ("UINT2", 101)
    small = floats(1.06, 300).astype(ms.float8_e4m3fn)
    assert ms.Tensor(small.asnumpy()).asnumpy().astype(np.float32).tolist() == [1, 288]
    with pytest.raises(TypeError, match="cannot have the dtype HiFloat8"):
        ms.Tensor([1], ms.hifloat8)


def test_to_float_leaves_running_statistics_their_digits(context_mode):
    norm = nn.BatchNorm1d(1).set_train().to_float(ms.float16)
    norm.moving_mean.set_data(floats(1.0001))
    assert norm(floats(0, 2)[:, None]).dtype is ms.float16
    assert_close(norm.moving_mean, floats(1.00009), 1e-6)
