"""A program written for several ranks, in a single process."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from zoospore.communication.management import GlobalComm, get_group_size, get_rank, init
from zoospore.parallel._auto_parallel_context import auto_parallel_context

import zoospore as ms
from zoospore import Tensor, communication, ops
from zoospore.mint import distributed
from zoospore.parallel import _utils


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    for name in ("WORLD_SIZE", "RANK_SIZE", "OMPI_COMM_WORLD_SIZE", "MASTER_ADDR"):
        monkeypatch.delenv(name, raising=False)
    yield
    communication.release()
    ms.reset_auto_parallel_context()
    ms.reset_algo_parameters()
    ms.reset_ps_context()


def test_a_process_without_a_launcher_is_a_job_of_one():
    assert distributed.is_available() and not distributed.is_initialized()
    init()
    assert (get_rank(), get_group_size(), communication.get_local_rank_size()) == (0, 1, 1)
    assert GlobalComm.INITED and distributed.is_initialized() and distributed.get_backend() == "mccl"
    assert get_group_size(GlobalComm.WORLD_COMM_GROUP) == 1
    distributed.destroy_process_group()
    assert not GlobalComm.INITED and not distributed.is_initialized()


def test_settings_are_kept_checked_and_reset():
    ms.context.set_auto_parallel_context(
        parallel_mode="semi_auto_parallel", gradients_mean=True, device_num=8
    )
    ms.set_auto_parallel_context(auto_parallel_search_mode="sharding_propagation", full_batch=True)
    auto_parallel_context().set_all_reduce_fusion_split_indices([85, 160])
    assert (_utils._get_parallel_mode(), _utils._get_device_num()) == (ms.ParallelMode.SEMI_AUTO_PARALLEL, 8)
    assert _utils._get_gradients_mean() and _utils._is_sharding_propagation()
    assert auto_parallel_context().get_dataset_strategy() == "full_batch"
    assert ms.get_auto_parallel_context("all_reduce_fusion_config") == [85, 160]
    for wrong, error in [
        ({"parallel_mode": "x"}, ValueError),
        ({"y": 1}, ValueError),
        ({"full_batch": 1}, TypeError),
        ({"dataset_strategy": "half"}, ValueError),
        ({"dataset_strategy": (2, 1)}, TypeError),
        ({"parallel_optimizer_config": {"threshold": 1}}, ValueError),
    ]:
        with pytest.raises(error, match=next(iter(wrong))):
            ms.set_auto_parallel_context(**wrong)
    ms.set_auto_parallel_context(dataset_strategy=((2, 1),))
    assert not ms.get_auto_parallel_context("full_batch")
    ms.reset_auto_parallel_context()
    assert (_utils._get_parallel_mode(), _utils._get_device_num()) == ("stand_alone", 1)
    ms.set_algo_parameters(fully_use_devices=True)
    ms.set_ps_context(enable_ps=True)
    assert ms.get_algo_parameters("fully_use_devices") and ms.get_ps_context("enable_ps")


def test_a_setting_that_would_dump_norms_says_that_it_does_not():
    with pytest.warns(ms.ZoosporeWarning, match="dumps no norms"):
        ms.set_auto_parallel_context(dump_local_norm=True)


def test_what_several_ranks_cannot_do_is_refused(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(NotImplementedError, match="pipeline"):
        ms.set_auto_parallel_context(pipeline_stages=2, auto_pipeline=True)
    with pytest.raises(NotImplementedError, match="parameter servers"):
        ms.set_ps_context(enable_ps=True)
    assert ms.get_auto_parallel_context("pipeline_stages") == 1
    with pytest.raises(RuntimeError, match=r"init\(\) first"):
        ops.AllReduce()(Tensor([1.0]))
    with pytest.raises(RuntimeError, match="zoospore run --ranks 2"):
        init()


def test_collectives_give_their_input(mode):
    def exchanged(x):
        x = ops.AllGather()(ops.ReduceScatter()(ops.AllReduce(ops.ReduceOp.MAX)(x)))
        return ops.AlltoAll(1, 0, 1)(ops.Broadcast(0)((x,))[0]) * x

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_array_equal(mode(exchanged)(Tensor(x)).asnumpy(), x * x)
    assert_array_equal(mode(ms.grad(exchanged))(Tensor(x)).asnumpy(), 2 * x)


def test_a_graph_keeps_each_exchange_even_of_a_constant():
    def unused(x):
        for _ in range(2):
            ops.AllReduce()(ops.ones(2))
        return x + 1

    assert str(ms.explain(unused, Tensor([1.0]))).count("all_reduce") >= 2


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: ops.AllReduce("mean"), ValueError),
        (lambda x: ops.AllReduce(group=1), TypeError),
        (lambda x: ops.AllReduce(group="nobody")(x), RuntimeError),
        (lambda x: ops.Broadcast(1)((x,)), ValueError),
        (lambda x: ops.AllGatherV()(x, [3]), ValueError),
        (lambda x: ops.AlltoAll(2, 0, 0)(x), ValueError),
        (lambda x: distributed.all_gather_into_tensor(ops.zeros(3), x), ValueError),
        (lambda x: distributed.send(x, 0), ValueError),
        (lambda x: communication.create_group("twice", [0, 0]), ValueError),
        (lambda x: communication.destroy_group(GlobalComm.WORLD_COMM_GROUP), ValueError),
    ],
)
def test_misuse(call, error):
    with pytest.raises(error):
        call(ops.ones(2))


def test_a_store_holds_values():
    master = distributed.TCPStore("127.0.0.1", 0, 1, True)
    client = ops.TCPStore("127.0.0.1", master.port)
    client.set("key", "value")
    assert (master.get("key"), client.add("count", 2), master.add("count", 3)) == (b"value", 2, 5)
    assert master.delete_key("key") and not master.delete_key("key")
