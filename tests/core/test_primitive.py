import pytest
from helpers import assert_close, normal

from zoospore import ops


def test_a_subclass_runs_the_built_in_operator_of_its_name(mode):
    class ReduceSum(ops.PrimitiveWithCheck):
        @ops.prim_attr_register
        def __init__(self, keep_dims=False, note="mine"):
            self.init_prim_io_names(["x", "axis"], ["y"])

        def check_shape(self, x, axis):
            if len(x) != 2:
                raise ValueError("a matrix, please")

    total, x = ReduceSum(True), normal(2, 3)
    assert (total.name, total.attrs["note"], total.output_names) == ("ReduceSum", "mine", ["y"])
    assert_close(mode(total)(x, 1), x.sum(1, True))
    assert_close(mode(ops.Primitive("Add"))(x, x), x + x)
    with pytest.raises(ValueError, match="a matrix"):
        mode(total)(x[0], 0)


def test_an_unknown_primitive_needs_a_meaning():
    class Halve(ops.PrimitiveWithInfer):
        @ops.prim_arg_register
        def __init__(self):
            pass

        def infer_value(self, n):
            return n // 2 if isinstance(n, int) else None

    assert Halve()(9) == 4
    with pytest.raises(NotImplementedError, match="no built-in operator 'Halve'"):
        Halve()(normal(1))


def test_attributes():
    add = ops.Add().set_device("CPU").set_stage(1).add_prim_attr("k", 2).del_prim_attr("stage")
    assert repr(add) == "Prim[Add]<primitive_target=CPU, k=2>"
    assert ops.add_flags(lambda: 1, core=True)._func_graph_flags == {"core": True}
