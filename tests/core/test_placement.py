"""Where a Tensor's or a Cell's values lie."""

import array
import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import mint, nn, ops, runtime


@pytest.mark.slow
def test_a_network_is_made_without_values_and_then_given_memory():
    with ms.DeviceCtx("meta"):
        net = nn.SequentialCell(nn.Dense(2**20, 2**20), nn.BatchNorm1d(3), mint.nn.Linear(2, 2))
        assert ops.rand(3).is_meta and all(weight.device == "meta" for weight in net.get_parameters())
    drawn = ops.rand(3).tolist()
    ms.set_seed(0)
    assert drawn == ops.rand(3).tolist()
    with pytest.raises(RuntimeError, match="to_empty"):
        net.to("CPU")
    small, source = net[2].to_empty(device="CPU"), mint.nn.Linear(2, 2)
    small.load_state_dict(source.state_dict())
    assert_close(small(floats([1, 2])), source(floats([1, 2])))


def test_a_cell_casts_its_floats_in_place():
    net = nn.Dense(2, 2)
    net.register_buffer("count", ms.Tensor([1]))
    weight = net.weight
    assert (net.to(ms.float16).weight is weight, weight.dtype, net.count.dtype) == (
        True,
        ms.float16,
        ms.int64,
    )
    assert net.to(ms.Tensor(np.ones(1))).bias.dtype == ms.float64
    assert net.to("CPU", ms.float32, True).bias.dtype == ms.float32
    with pytest.raises(TypeError, match="float"):
        net.to(ms.int32)


def test_set_makes_a_view():
    source, view = floats(0, 1, 2, 3, 4, 5), floats(9)
    view.set_(source, 1, (2, 2), (2, 1))[0, 0] = 7
    assert (view.tolist(), source[1]) == ([[7, 2], [3, 4]], 7)
    assert isinstance(source.untyped_storage(), ms.UntypedStorage) and not source.is_shared()
    assert (view.set_(source.untyped_storage()).shape, view.set_(source[:2]).shape) == ((6,), (2,))
    assert view.set_().shape == (0,)
    with pytest.raises(ValueError, match="set_"):
        view.set_(source, 4, (3,))


def test_a_tensor_is_moved_and_deleted_in_place():
    x = mint.rand(1000, device="CPU")
    assert x.delete_().untyped_storage().nbytes() == 4 and x.shape == (1000,) and not x.any()
    assert x.to_("meta").is_meta and ms.tensor([1], device="meta").is_meta


def test_frombuffer_shares_what_can_be_written():
    numbers = array.array("i", [1, 2, 3])
    ms.frombuffer(numbers, ms.int32, 1, 4)[0] = 5
    assert (list(numbers), ms.frombuffer(b"\x01\x02", ms.uint8).tolist()) == ([1, 5, 3], [1, 2])
    with pytest.raises(RuntimeError, match="frombuffer"):
        ms.frombuffer(b"abc", ms.int16)


def test_swapped_tensors_keep_their_identities():
    x, weight = floats(1), ms.Parameter(floats(2, 3), "w")
    ms.swap_tensors(x, weight)
    assert (type(x), x.name, x.tolist(), type(weight), weight.tolist()) == (
        ms.Parameter,
        "w",
        [2, 3],
        ms.Tensor,
        [1],
    )


def test_fused_adamw_is_adamw_also_in_one_block():
    def trained(kind):
        weights = [ms.Parameter(floats(1, 2), "a"), ms.Parameter(floats(3), "b")]
        optimizer = kind(weights, 0.1, amsgrad=True)
        if kind is mint.optim.FusedAdamW:
            optimizer.contiguous_params(0, 2, optimizer.param_groups[0])
            assert weights[1].data_ptr() == weights[0].data_ptr() + 8
            with pytest.raises(ValueError, match="amsgrad"):
                optimizer.add_param_group({"params": [ms.Parameter(floats(1), "c")], "amsgrad": False})
        for _ in range(2):
            optimizer([weight * weight for weight in weights])
        return weights

    assert_close(trained(mint.optim.FusedAdamW), trained(mint.optim.AdamW))


def test_a_stream_has_the_limits_of_its_device_until_it_gets_its_own():
    stream = runtime.Stream()
    runtime.set_device_limit(0, 8, 16)
    with runtime.StreamLimitCtx(stream, cube_num=2):
        assert runtime.get_stream_limit(stream) == {"cube_core_num": 2, "vector_core_num": 16}
    assert runtime.get_stream_limit(stream) == runtime.get_device_limit(0)
    with pytest.raises(TypeError, match="Stream"):
        runtime.reset_stream_limit(0)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_cores_come_from_a_file(monkeypatch):
    core, bound = min(os.sched_getaffinity(0)), []
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cores: bound.extend(cores))
    Path("cores.json").write_text(json.dumps({"bind_cpu": {"device0": {"main": str(core)}}}))
    runtime.set_cpu_affinity(True, bind_file="cores.json")
    assert bound == [core]
