"""The Primitives behind `mint.distributed`, on three ranks, in a group whose positions are not its ranks."""

from zoospore.ops.auto_generate import gen_ops_prim

from zoospore import Tensor, communication, float32, mint, ops

communication.init()
GROUP = "last two"


def run(name, *arguments):
    result, handle = getattr(gen_ops_prim, name)()(*arguments)
    handle.wait()
    return result


def expect(actual, expected):
    values = [each.tolist() for each in actual] if isinstance(actual, list) else actual.tolist()
    assert values == expected, (values, expected)


def blanks(*sizes):
    return [mint.zeros(size) for size in sizes]


def exchange(me):
    def x():
        """[1, 2] on the first member, and [3, 4] on the second."""
        return Tensor([1.0, 2.0]) + 2 * me

    theirs = [3 - 2 * me, 4 - 2 * me]
    expect(run("DistCommAllGather", blanks(2, 2), x(), 2, GROUP), [[1, 2], [3, 4]])
    expect(run("DistCommAllGatherIntoTensor", mint.zeros(4), x(), 2, GROUP), [1, 2, 3, 4])
    expect(run("InnerCommAllGather", x(), 2, GROUP), [1, 2, 3, 4])
    for name in ("DistCommAllReduce", "InnerCommAllReduce"):
        expect(run(name, x(), "sum", GROUP), [4, 6])
    expect(run("DistCommAllToAllV", blanks(1, 1), x(), GROUP, [1, 1], [1, 1], 2), [[1 + me], [3 + me]])
    counts = GROUP, [1, 1], [1, 1], 2, True
    expect(run("DistCommAllToAllVSingle", mint.zeros((2, 1)), x(), *counts), [[1 + me], [3 + me]])
    expect(run("InnerCommAllToAllV", x(), *counts), [1 + me, 3 + me])
    run("DistCommBarrier", GROUP)
    expect(run("DistCommBatchIsendIrecv", [x(), mint.zeros(2)], GROUP, [0, 1], [1 - me] * 2)[1], theirs)
    expect(run("DistCommBroadcast", x(), 1, me, GROUP), [3, 4])
    run("DistCommGather", x(), parts := blanks(2, 2), 2, 1, me, GROUP)
    expect(parts, [[1, 2], [3, 4]] if me else [[0, 0], [0, 0]])
    expect(run("DistCommGatherIntoTensor", mint.zeros(4), x(), 2, 1, me, GROUP), [me, 2 * me, 3 * me, 4 * me])
    expect(run("DistCommReduce", x(), "sum", 2, GROUP), [4, 6] if me else [1, 2])
    expect(run("DistCommReduceScatter", mint.zeros(1), list(x().split(1)), 2, "sum", GROUP), [4 + 2 * me])
    expect(run("DistCommReduceScatterTensor", mint.zeros(1), x(), 2, "sum", GROUP), [4 + 2 * me])
    expect(run("InnerCommReduceScatter", x(), 2, "sum", GROUP), [4 + 2 * me])
    expect(run("DistCommScatter", mint.zeros(1), list(x().split(1)), 2, 1, me, GROUP), [3 + me])
    expect(run("DistCommScatterTensor", mint.zeros(1), x(), 2, 1, me, GROUP), [3 + me])
    if me:
        expect(run("DistCommIrecv", mint.zeros(2), 5, 0, GROUP), theirs)
        run("InnerCommIsend", x(), 0, GROUP, 6)
    else:
        run("DistCommIsend", x(), 1, GROUP, 5)
        expect(run("InnerCommIrecv", 6, 1, (2,), GROUP, float32), theirs)
    ones = mint.ones((1, 1, 2))
    total, normalised = gen_ops_prim.MatmulAllReduceAddRmsNorm()(
        x()[None], mint.eye(2), None, ones, ones[0, 0], 1e-6, GROUP
    )
    expect(total, [[[5, 7]]])
    expect(normalised, ops.rms_norm(total, ones[0, 0], 1e-6)[0].tolist())


if rank := communication.get_rank():
    communication.create_group(GROUP, [1, 2])
    exchange(rank - 1)
print("passed")
