"""Output, and NumPy on a tensor's values, stay in one graph."""

import io
import logging
import sys
import warnings

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats, normal

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops

X, Y = floats(1, -2, 3), floats(4, 0.5, -6)
logger = logging.getLogger(__name__)
quietly = pytest.mark.filterwarnings("ignore::zoospore.FallbackWarning")


def test_output_comes_in_program_order_from_the_programs_lines(capsys, caplog):
    stream = io.StringIO()

    def function(x):
        y = x * 2
        print("first", y.asnumpy(), y.tolist())
        logger.warning("%s and %.2f of %s", y, float(y.asnumpy().max()), {"shape": y.shape})
        if y.sum() > 0:
            logging.getLogger("other").error(f"{np.linalg.norm(y.asnumpy()):.1f}")
        y += 1
        sys.stdout.write("second %.3f\n" % round(y[0].item(), 1))  # noqa: UP031
        stream.writelines([str(y.asnumpy()[::-1]), "\n"])
        logger.debug("hidden %s", y)
        return y

    def outcome(run):
        caplog.clear()
        start, results = stream.tell(), [run(X), run(Y)]
        records = [(each.getMessage(), each.pathname, each.lineno, each.funcName) for each in caplog.records]
        return results[1].tolist(), capsys.readouterr().out, records, stream.getvalue()[start:]

    before = ms.compile_count()
    assert outcome(ms.jit(function, fullgraph=True)) == outcome(function)
    assert ms.compile_count() == before + 1


def test_a_warning_is_given_on_each_call_and_may_be_an_error():
    weight = Parameter(floats(0))

    def check(x):
        warnings.warn(f"got {x.sum()}", RuntimeWarning, stacklevel=2)

    @ms.jit(fullgraph=True)
    def function(x):
        check(x)
        ops.assign_add(weight, 1)

    with pytest.warns(RuntimeWarning) as caught:
        function(X), function(Y)
    line = function.function.__code__.co_firstlineno + 2
    assert [(str(each.message), each.lineno) for each in caught] == [("got 2.0", line), ("got -1.5", line)]
    with pytest.raises(RuntimeWarning):
        function(X)
    assert weight.item() == 2


def test_sizes_are_shown_without_a_graph_for_each(capsys):
    def function(x):
        print(x.shape, f"{x.shape[0]:3}")
        return x * 2

    compiled, before = ms.jit(function, fullgraph=True), ms.compile_count()
    for size in range(2, 6):
        compiled(ops.ones(size))
    assert capsys.readouterr().out == "".join(f"({size},)   {size}\n" for size in range(2, 6))
    assert ms.compile_count() == before + 2


def test_a_history_is_no_break():
    history = []

    def function(x):
        history.append(x.sum())
        return x * 2

    assert_compiles_alike(function, X, Y, X)
    assert [each.item() for each in history] == [2, 2, -1.5, -1.5, 2, 2]


def test_a_list_that_is_read_has_what_was_appended():
    history = [X]

    def function(x):
        history.append(x * 2)
        return history.pop() + history[0]

    assert_compiles_alike(function, X, Y)
    assert len(history) == 1


IN_ONE_GRAPH = [
    lambda x: Tensor(np.sort(x.asnumpy())) * x,
    lambda x: x / np.abs(x.asnumpy()).max(),
    lambda x: x * max(float(x.asnumpy()[0]), 2.5),
    lambda x: x * Tensor.from_numpy((x.asnumpy() > 0).astype(np.float32)),
    lambda x: x * float(np.asarray(x, np.float64).std()),
    lambda x: ops.mul(x, sorted(x.tolist())[1]),
    lambda x: x * 2 if np.isfinite(x.asnumpy()).all() and x.tolist()[0] > 2 else x * 3,
]


@pytest.mark.parametrize("function", IN_ONE_GRAPH)
def test_numpy_between_operators_is_a_break_inside_the_graph(function):
    both = ms.value_and_grad(function)
    compiled, before = ms.jit(both), ms.compile_count()
    calls = [X, Y, normal(4), normal(5), normal(6)]
    with pytest.warns(ms.FallbackWarning, match="has a break") as caught:
        assert_close([compiled(x) for x in calls], [both(x) for x in calls])
    assert (len(caught), ms.compile_count() - before) == (1, 2)
    with pytest.raises(ms.FallbackError, match=r"test_deferred\.py"):
        ms.jit(both, fullgraph=True)(X)


def written_through_the_array(x):
    y = x * 1
    y.asnumpy()[0] = 9
    y.asnumpy().sort()
    return y


def written_after_the_read(x):
    y = x * 1
    array = y.asnumpy()[1:]
    y.mul_(2)
    return Tensor(array)


def shared_with_a_new_tensor(x):
    y = x * 1
    Tensor.from_numpy(y.asnumpy()).add_(1)
    return y


def added_in_place(x):
    y = x * 1
    array = y.asnumpy()
    array += 1
    return y


@quietly
@pytest.mark.parametrize(
    "function",
    [
        *(written_through_the_array, written_after_the_read, shared_with_a_new_tensor, added_in_place),
        lambda x: Tensor(np.flatnonzero(x.asnumpy() > 0.7)) * 2,
        lambda x: x * isinstance(x.asnumpy().sum(), np.float32),
        lambda x: x * len({value for value in x.tolist() if value > 0.7}),
        lambda x: (x.asnumpy().mean(), x.tolist(), x.asnumpy()[1:]),
    ],
)
def test_an_array_behaves_as_in_eager_mode(function):
    compiled = ms.jit(function)
    assert_close([compiled(x) for x in (X, Y, X)], [function(x) for x in (X, Y, X)])


@quietly
def test_an_array_that_is_returned_shares_its_tensors_memory():
    y, array = ms.jit(lambda x: (y := x * 2, y.asnumpy()[1:]))(X)
    y.add_(1)
    assert array.tolist() == [-3, 7]


@quietly
def test_an_error_of_numpys_comes_before_the_later_writes():
    weight, kept = Parameter(floats(0)), []

    @ms.jit
    def function(x):
        kept.append(np.linalg.inv(x.asnumpy()))
        ops.assign_add(weight, 1)

    function(ops.eye(2))
    with pytest.raises(np.linalg.LinAlgError):
        function(ops.zeros((2, 2)))
    assert (weight.item(), len(kept)) == (1, 1)


def test_export_refuses_a_break():
    class Detour(nn.Cell):
        def construct(self, x):
            return Tensor(x.asnumpy() * 2)

    with pytest.raises(RuntimeError, match=r"converted to NumPy(.|\n)*x.asnumpy\(\)"):
        ms.export(Detour(), X, file_name="detour", file_format="ONNX")
