"""What published libraries rely on beyond MindSpore's documentation."""

import copy
import inspect
import json
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_close, normal

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops
from zoospore import dataset as ds
from zoospore._compat import numpy_names
from zoospore.common import initializer as initializers


class Slotted(nn.Cell):
    __slots__ = ("factor", "inner", "label")

    def __init__(self):
        super().__init__()
        self.factor, self.inner, self.label = Parameter(Tensor([3.0])), nn.ReLU(), "a"
        self.frozen = Parameter(Tensor([1.0]), requires_grad=False)

    def construct(self, x):
        return self.inner(x * self.factor * self.frozen)


def test_a_cell_with_slots(mode):
    net = copy.deepcopy(Slotted())
    assert mode(net)(Tensor([-1.0, 2.0])).tolist() == [0, 6]
    assert (net.label, [each.name for each in net.trainable_params()]) == ("a", ["factor"])


def test_gradients_by_weights_that_are_not_listed(mode):
    net, by_weights = Slotted(), ops.GradOperation(get_by_list=True)
    for function, expected in ((net, 4), (lambda x: net(x) * 2, 8)):
        assert [each.tolist() for each in mode(by_weights(function))(Tensor([4.0]))] == [[expected]]


def test_gradients_of_all_inputs_with_a_mask(mode):
    fill = ops.GradOperation(get_all=True)(lambda x, mask: ops.masked_fill(x, mask, 0.0))
    found = mode(fill)(Tensor([1.0, 2.0]), Tensor([False, True]))
    assert [each.tolist() for each in found] == [[1, 0], [False, False]]


def test_datasets_are_joined_by_their_classes():
    a, b, c = (ds.NumpySlicesDataset([n, n + 1], [name], shuffle=False) for n, name in enumerate("xxy"))
    for joined, rows in (
        (ds.ConcatDataset([a, b]), [[0], [1], [1], [2]]),
        (ds.ZipDataset([a, c]), [[0, 2], [1, 3]]),
    ):
        assert [list(map(int, row)) for row in joined] == rows and joined.dataset_size == len(rows)


def test_a_sized_type_name_matches_a_number():
    scale = ops.MultitypeFuncGraph("scale")
    scale.register("Float32")(lambda _: "float")
    scale.register("Int64")(lambda _: "int")
    assert (scale(0.5), scale(2)) == ("float", "int")


def test_a_tensor_equals_no_list(mode):
    assert mode(lambda x: (x == [], x != (), x == [1, 1]))(ops.ones(2)) == (False, True, False)


def test_state_takes_the_name_and_flags_of_its_weight():
    weight, state = Parameter([1.0], "w", parallel_optimizer=False), Parameter([0.0])
    state.param_info = weight.param_info.clone()
    state.param_info.name = "moment." + state.name
    assert (weight.name, state.name, state.parallel_optimizer) == ("w", "moment.w", False)


def test_an_initialiser_is_registered_by_name(monkeypatch):
    monkeypatch.setitem(initializers._INITIALIZER_ALIAS, "two_to_three", None)
    monkeypatch.setitem(initializers._INITIALIZER_ALIAS, "between", None)
    del initializers._INITIALIZER_ALIAS["two_to_three"]

    @initializers._register("two_to_three", "zeros")
    class Between(initializers.Initializer):
        def _initialize(self, arr):
            initializers._assignment(arr, initializers._init_random_uniform(2, 3, arr.shape))

    values = initializers.initializer("two_to_three", 100).asnumpy()
    assert 2 <= values.min() < 2.2 and 2.8 < values.max() <= 3
    assert not initializers.initializer("zeros", 2).any()


def test_warnings_of_the_first_call_alone_are_logged(request):
    seen = []
    logger = SimpleNamespace(warning=seen.append)
    warn = ms.log._LogActionOnce(logger, request.node.name)(lambda text: logger.warning(text))
    warn("first"), warn("second"), logger.warning("outside")
    assert seen == ["first", "outside"]


def test_the_rate_after_the_last_step_can_be_logged(mode):
    optimizer = nn.SGD([Parameter([1.0])], [0.5, 0.25])
    assert [float(mode(optimizer.learning_rate)(Tensor(step))) for step in range(3)] == [0.5, 0.25, 0.25]


def test_what_a_callback_gets_as_the_loss():
    from zoospore.train.callback._callback import _handle_loss

    loss = Tensor([1.0, 2.0])
    assert _handle_loss((loss, False)) is loss and _handle_loss(loss) == 1.5


def test_a_registered_optimizer_hides_its_signature():
    from zoospore.nn.optim.optimizer import opt_init_args_register

    initialise = opt_init_args_register(lambda self, params, clip=False: None)
    assert list(inspect.signature(initialise).parameters) == ["self", "args", "kwargs"]


def test_a_cell_tells_its_level_of_mixed_precision():
    levels = [ms.amp.auto_mixed_precision(nn.Dense(1, 1), level)._amp_level for level in ("O0", "O2")]
    assert levels == ["", "O2"]


def test_eigenvalues_from_one_triangle():
    from zoospore.ops.operations.linalg_ops import Eigh

    a = Tensor([[2.0, 0], [1, 2]])
    assert_close((Eigh()(a)[0], Eigh(False, lower=False)(a)), ([1, 3], [2, 2]))


def test_older_keywords():
    assert ops.transpose(ops.ones((1, 2)), input_perm=(1, 0)).shape == (2, 1)
    assert Tensor([[1, 2]]).repeat(2, axis=1).tolist() == [[1, 1, 2, 2]]
    assert Tensor([[[1]], [[2]]]).repeat(2, 0).tolist() == [[[1]], [[1]], [[2]], [[2]]]


def test_a_subclass_of_adam_prepares_its_own_step(mode):
    class Ascent(nn.Adam):
        def construct(self, gradients):
            self.beta1_power *= self.beta1
            self.beta2_power *= self.beta2
            state = self.beta1_power, self.beta2_power, self.moment1, self.moment2
            return self._apply_adam(self._parameters, *state, self.get_lr(), (-gradients[0],))

    weight = ms.Parameter(ops.ones(2), "weight")
    optimizer = Ascent([weight], 0.1)
    for _ in range(2):
        optimizer((Tensor([3.0, -2.0]),))
    assert_close(weight, [1.2, 0.8])


def test_numbers_become_narrow_tensors():
    from zoospore.numpy.utils import _to_tensor

    assert [x.dtype for x in _to_tensor(1, [0.5], Tensor(1))] == [ms.int32, ms.float32, ms.int64]
    with pytest.raises(TypeError, match="but got str"):
        _to_tensor("a")


def test_the_names_of_numpy_1():
    numpy_names.restore()
    assert (np.product([2, 3]), np.Inf, np.float, np.float_) == (6, np.inf, float, np.float64)
    assert np.asfarray([1, 2]).dtype == np.float64


def test_the_attention_of_the_private_transformer(mode):
    from zoospore.parallel._transformer.transformer import MultiHeadAttention

    layer = MultiHeadAttention(2, 3, 3, 8, 2, compute_dtype=ms.float32)
    public = nn.MultiheadAttention(8, 2, batch_first=True)
    for dense, rows in zip(
        (layer.dense1, layer.dense2, layer.dense3), public.in_proj_weight.chunk(3), strict=True
    ):
        dense.weight.set_data(rows)
    layer.projection.weight.set_data(public.out_proj.weight.T)
    layer.projection.bias.set_data(public.out_proj.bias)
    x, seen = Tensor(normal(2, 3, 8)), ops.ones((3, 3)).tril()
    rows = x.reshape(6, 8)
    found = mode(layer)(rows, rows, rows, seen.tile((2, 1, 1)))[0]
    assert_close(found.reshape(2, 3, 8), public(x, x, x, attn_mask=seen == 0)[0].asnumpy())


def test_json_writes_a_sum_of_losses_as_with_numpy_1():
    numpy_names.restore()
    assert json.dumps({"loss": 0.0 + ms.Tensor(0.5).asnumpy()}) == '{"loss": 0.5}'
    with pytest.raises(TypeError, match="ndarray"):
        json.dumps(np.ones(2))


@pytest.mark.parametrize(
    ("layer", "name"),
    [
        (nn.ReLU(), "relu"),
        (nn.Sigmoid(), "sigmoid"),
        (nn.Tanh(), "tanh"),
        (nn.Softmax(0), "softmax"),
        (nn.LogSoftmax(0), "log_softmax"),
    ],
)
def test_an_activation_keeps_its_primitive(layer, name):
    x = ops.arange(-2.0, 2.0).reshape(2, 2)
    assert getattr(layer, name).shard(((1, 1),))(x).tolist() == layer(x).tolist()


def test_dropout_keeps_its_primitive():
    assert nn.Dropout(p=0.25).dropout.keep_prob == nn.Dropout(0.75).dropout.keep_prob == 0.75


def test_a_cell_flags_its_weights_for_the_parallel_optimizer():
    layer = nn.Dense(2, 2)
    layer._parallel_optimizer_comm_recompute(True)
    assert layer.weight.parallel_optimizer_comm_recompute
