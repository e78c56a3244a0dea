"""The Python that model libraries are written in."""

import argparse
import contextlib
import contextvars
import copy
import dataclasses
import enum
import functools
import gc
import importlib
import inspect
import logging
import os
import weakref
from collections import ChainMap, OrderedDict, UserDict
from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import mint, nn, ops

X = floats(-1, 2)


def test_a_slice_of_layers_compiles_once_and_follows_the_list():
    layers = nn.CellList([nn.Tanh(), nn.ReLU(), nn.Sigmoid()])

    def tail(x):
        for layer in layers[1:]:
            x = layer(x)
        return x

    compiled, before = ms.jit(tail, fullgraph=True), ms.compile_count()
    assert_close([compiled(X), compiled(X)], [tail(X)] * 2)
    assert ms.compile_count() == before + 1
    layers[2] = nn.Tanh()
    assert_close(compiled(X), tail(X))


@dataclass
class Output(OrderedDict):
    logits: object = None
    loss: object = None

    def __post_init__(self):
        self["logits"] = self.logits


def test_a_result_may_be_a_dataclass_and_a_dict_at_once():
    compiled = ms.jit(lambda x: (Output(y := x * 3), y), fullgraph=True)
    (first, y), (second, _) = compiled(X), compiled(X * 2)
    assert type(first) is Output and list(first) == ["logits"] and first.loss is None
    assert first.logits is first["logits"] is y
    assert_close([first.logits, second.logits], [X * 3, X * 6])


def test_a_range_serves_as_a_tuple():
    assert ms.jit(lambda x: ops.tuple_to_array(range(len(x))), fullgraph=True)(X).tolist() == [0, 1]


LOG = logging.getLogger("library")


def never_called(x):
    LOG.warning("%s", open(__file__).read())  # noqa: SIM115


class Config:
    """Its methods lead to code that no trace could follow, as a real configuration's do."""

    def __init__(self, scale=3.0):
        super().__init__()
        self.scale, self.names = scale, {"layers": ["a", "b"]}

    def __getattribute__(self, name):
        return super().__getattribute__({"factor": "scale"}.get(name, name))

    def __eq__(self, other):
        return isinstance(other, Config) and self.__dict__ == other.__dict__

    def __repr__(self):
        return never_called(self)

    @property
    def deprecated(self):
        return never_called(self)


class Registry(MutableMapping):
    def __init__(self, **entries):
        self._entries = entries

    def __getitem__(self, key):
        return self._entries[key]

    def __setitem__(self, key, value):
        self._entries[key] = value

    def __delitem__(self, key):
        del self._entries[key]

    def __iter__(self):
        return iter(self._entries)

    def __len__(self):
        return len(self._entries)


@dataclass
class Hooked(OrderedDict):
    logits: object = None

    def __post_init__(self):
        self["logits"] = self.logits

    def __setattr__(self, name, value):
        if name in self.keys():
            super().__setitem__(name, value)
        super().__setattr__(name, value)

    def __reduce__(self):
        return never_called(self)


@dataclass(frozen=True)
class Settings:
    config: object
    shift: float = 0.0


class Mode(enum.Enum):
    FAST = "fast"


class Scaler:
    def __init__(self, config):
        self.config = config

    def times(self, factor, x):
        return x * factor * self.config.scale if x.sum() > 0 else never_called

    twice = functools.partialmethod(times, 2)

    @functools.singledispatchmethod
    def apply(self, x):
        return x * self.config.scale


SCALE = contextvars.ContextVar("scale", default=1.0)


@contextlib.contextmanager
def scaled_by(scale):
    token = SCALE.set(scale)
    try:
        yield
    finally:
        SCALE.reset(token)


def in_contexts(x, config):
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyError):
        stack.enter_context(scaled_by(config.scale))
        x = x * SCALE.get()
        config.names["absent"]
    return x * SCALE.get()


def under_a_decorator(x, config):
    return scaled_by(config.scale)(lambda: x * SCALE.get() if x.sum() > 0 else x)()


def by_signature(x, config):
    bound = inspect.signature(Scaler.times).bind(config, x=x, factor=config.scale)
    bound.apply_defaults()
    return bound.arguments["x"] * bound.arguments["factor"] * len(inspect.signature(Config).parameters)


def by_changing_copies(x, config):
    deep, shallow = copy.deepcopy(config), copy.copy(config)
    deep.names["layers"].append("c")
    shallow.scale += 1
    return x * deep.scale * len(deep.names["layers"]) * len(shallow.names["layers"]) * shallow.factor


class Instantiating(OrderedDict):
    def __getitem__(self, key):
        return super().__getitem__(key)()


class Options(dict):
    def __init__(self, **entries):
        super().__init__(**entries)
        self.__dict__ = self


class Box(Generic[TypeVar("Item")]):
    def __init__(self, item):
        self.item = item

    @functools.cached_property
    def doubled(self):
        return self.item * 2


ACTIVATIONS, LAYER = Instantiating(relu=nn.ReLU), nn.Tanh()
PROXY = weakref.proxy(LAYER)
KERNELS = Registry(old=never_called, new=lambda x, config: x * config.scale)
OTHER = Config()
IDIOMS = {
    "equality": lambda x, c: x * (c == OTHER) + 2 * (c != OTHER) + Config(2).factor,
    "registry": lambda x, c: KERNELS.get("new")(x, c) * ("old" in KERNELS) * len(list(KERNELS.items())),
    "registry's keys": lambda x, c: x * c.scale * ("new" in KERNELS.keys()),  # noqa: SIM118
    "registry of classes": lambda x, c: ACTIVATIONS["relu"](x) * c.scale,
    "generic class": lambda x, c: Box[int](x).doubled * c.scale,
    "namespace": lambda x, c: argparse.Namespace(config=c).config.scale * x,
    "weak proxy": lambda x, c: PROXY(x) * c.scale,
    "chain": lambda x, c: ChainMap({}, UserDict(KERNELS))["new"](x, c),
    "output": lambda x, c: Hooked(x * c.scale)["logits"],
    "replace": lambda x, c: x * dataclasses.replace(Settings(c), shift=1).config.scale,
    "asdict": lambda x, c: dataclasses.asdict(Settings(x, c.scale))["config"] * c.scale,
    "partialmethod": lambda x, c: Scaler(c).twice(ops.ones(2)) * x,
    "singledispatchmethod": lambda x, c: Scaler(c).apply(x),
    "enum": lambda x, c: x * c.scale * (Mode("fast") is Mode["FAST"]),
    "environment": lambda x, c: x * c.scale * (os.getenv("NO_SUCH_SWITCH", "No").lower() == "no"),
    "level": lambda x, c: x * c.scale + logging.getLogger("library").isEnabledFor(logging.ERROR),
    "import": lambda x, c: x * c.scale * importlib.import_module("math").pi,
    "weak reference": lambda x, c: x * weakref.ref(c)().scale,
    "text": lambda x, c: x * c.scale * len(f"{type(c).__name__}{type(c)}{c.__class__}"),
    **{f.__name__: f for f in (in_contexts, under_a_decorator, by_signature, by_changing_copies)},
}


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_compiles_once_and_follows_the_configuration(name):
    config, idiom = Config(), IDIOMS[name]
    compiled, before = ms.jit(lambda x: idiom(x, config), fullgraph=True), ms.compile_count()
    for config.scale in (3.0, 3.0, 5.0):
        assert_close(compiled(X), idiom(X, config))
    assert ms.compile_count() == before + 2 and SCALE.get() == 1


def test_a_result_may_be_a_dict_whose_entries_are_its_attributes():
    options = ms.jit(lambda x: Options(doubled=x * 2), fullgraph=True)(X)
    options.added = 1
    assert_close(dict(options), {"doubled": X * 2, "added": 1})


def test_a_context_variable_that_is_left_set():
    variable = contextvars.ContextVar("last")

    def remember(x):
        variable.set(x * 2)

    def run():
        ms.explain(remember, X)
        assert variable.get(None) is None
        ms.jit(remember, fullgraph=True)(X)
        assert_close(variable.get(), X * 2)

    contextvars.copy_context().run(run)


def test_weak_tables_are_looked_up_on_each_call():
    key, table = nn.ReLU(), weakref.WeakKeyDictionary()
    compiled = ms.jit(lambda x: x * (table[key] if key in table else table.get(key, 7)), fullgraph=True)
    assert_close(compiled(X), X * 7)
    table[key] = 2
    assert_close(compiled(X), X * 2)


@pytest.mark.parametrize(("reuse", "expected"), [(True, [2]), (False, [2, 2])])
def test_a_constexpr_runs_while_the_graph_is_traced_and_never_again(reuse, expected):
    calls = []

    @ops.constexpr(reuse_result=reuse)
    def draw(size):
        calls.append(size)
        return ms.Tensor(np.random.default_rng().random(size))

    def shifted(x):
        first = draw(len(x))
        first += x
        return first, draw(len(x))

    compiled = ms.jit(shifted, fullgraph=True)
    assert_close(compiled(X), compiled(X))
    assert calls == expected


def test_a_constexpr_reads_constant_tensors_and_traces_others():
    class Net(nn.Cell):
        total = ops.constexpr(lambda values: float(values.asnumpy().sum()))
        doubled = ops.constexpr(lambda values: values * 2)
        table = floats(1, 2)

        def construct(self, x):
            return self.doubled(x) + self.total(self.table) + self.total(ms.Tensor([4.0]))

    net = Net()
    compiled = ms.jit(net, fullgraph=True)
    assert_close([compiled(X), compiled(X + 1), net(X)], [X * 2 + 7, X * 2 + 9, X * 2 + 7])
    net.table = floats(5, 5)
    assert_close(compiled(X), X * 2 + 14)


@pytest.mark.parametrize("by_mode", [True, False])
def test_a_phase_keeps_the_flags_of_its_first_graph(by_mode):
    class Net(nn.Cell):
        def construct(self, x):
            return x + 100 if self.is_prefill else x + 1

    ms.set_context(mode=ms.GRAPH_MODE if by_mode else ms.PYNATIVE_MODE)
    net, got = (Net if by_mode else ms.jit(Net))(), []
    for request in range(2):
        for net.phase in ("prefill", "increment"):
            if request == 0:
                net.add_flags(is_prefill=net.phase == "prefill")
            got.append(net(ops.zeros(request + 1))[0].item())
    assert got == [100, 1, 100, 1] and not net.is_prefill
    assert net.set_train(False).phase == "predict"
    assert [net.add_flags(is_prefill=flag)(X * 0)[0].item() for flag in (True, False)] == [100, 1]


class Scaled(nn.Dense):
    def tripled(self, x):
        return self(x) * 3


def weighted(net, x):
    return net(x).sum()


def closing_over(net, x):
    shift = x * 2
    return ms.jit(lambda y: net(y) + shift)(x)


@pytest.fixture
def quick_collections():
    """The collector then looks at new objects alone."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.usefixtures("quick_collections")
@pytest.mark.parametrize(
    ("call", "graphs"),
    [
        (lambda net, x: ms.jit(Scaled.tripled)(net, x), 1),
        (lambda net, x: ms.jit(net.tripled)(x), 1),
        (lambda net, x: ms.jit(net)(x), 1),
        (lambda net, x: ms.jit(weighted)(net, x), 1),
        (lambda net, x: ms.jit(lambda cell, y: cell(y))(net, x), 1),
        (lambda net, x: ms.jit(ms.grad(net))(x), 1),
        (closing_over, 2),
        (lambda net, x: ms.jit(functools.partial(weighted, net))(x), 2),
    ],
)
def test_a_function_that_is_wrapped_anew_finds_its_graph_and_keeps_nothing_alive(call, graphs, monkeypatch):
    net, before = Scaled(2, 2), ms.compile_count()
    results = [call(net, X + step) for step in range(5)]
    assert ms.compile_count() == before + graphs
    monkeypatch.setattr(ms, "jit", lambda function: function)
    assert_close(results, [call(net, X + step) for step in range(5)])
    reference = weakref.ref(net)
    del net
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("chance", [0.0, 0.5])
def test_layers_that_are_skipped_at_random(chance):
    def forward(x):
        for _ in range(3):
            if mint.rand([]) < chance:
                continue
            x = x * 2
        return x, ops.rand(2)

    def after(function):
        ms.set_seed(1)
        return [function(X) for _ in range(4)]

    assert_close(after(ms.jit(forward, fullgraph=True)), after(forward))
    assert (" cond(" in ms.explain(forward, X)) == bool(chance)


def test_a_constexpr_leaves_sizes_open_unless_it_has_to_run_for_real():
    draws = []

    @ops.constexpr
    def halved(shape):
        assert len(shape) == 1
        return shape[0] // 2

    @ops.constexpr
    def noise(size):
        draws.append(size)
        return ms.Tensor(np.random.default_rng().random(size))

    ramp = functools.cache(ops.arange)
    pure, impure = (
        ms.jit(function, fullgraph=True, dynamic=1)
        for function in (lambda x: x[: halved(x.shape)], lambda x: noise(len(x)) * 0 + ramp(len(x)))
    )
    before = ms.compile_count()
    assert [len(pure(ops.ones(size))) for size in (4, 7, 10)] == [2, 3, 5]
    assert ms.compile_count() == before + 1
    assert [impure(ops.ones(size)).tolist() for size in (2, 3, 2)] == [[0, 1], [0, 1, 2], [0, 1]]
    assert draws == [2, 3] and {*map(type, draws)} == {int}


class Release(NamedTuple):
    major: int


def test_code_without_source_may_make_a_named_tuple():
    major = eval("lambda: Release(3).major")
    assert_close(ms.jit(lambda x: x * major(), fullgraph=True)(X), X * 3)


class RenamedOutput(Output):
    def __init__(self, *args, **kwargs):
        if "scores" in kwargs:
            raise TypeError(f"{inspect.currentframe()} got an old keyword")
        super().__init__(*args, **kwargs)


def test_a_subclass_may_call_the_init_of_a_dataclass():
    made = ms.jit(lambda x: RenamedOutput(x * 2), fullgraph=True)(X)
    assert type(made) is RenamedOutput and made.loss is None and made["logits"] is made.logits
    assert_close(made.logits, X * 2)
