"""Places for a value that code leads to: scopes, modules, methods, caches and settings."""

import builtins
import collections
import contextlib
import contextvars
import dataclasses
import enum
import functools
import io
import itertools
import math
import os
import queue
import sys
import types
import weakref
from functools import partial

import numpy as np
from compiler.containers import CLEAN_UPS, Box, boxed, family, first_by_unpacking, holder

import zoospore as ms
from zoospore import ops

_names = (f"held_{number}" for number in itertools.count())


def module_with(value):
    module = types.ModuleType(next(_names))
    module.value, sys.modules[module.__name__] = value, module
    CLEAN_UPS.append(partial(sys.modules.pop, module.__name__))
    return module, partial(setattr, module, "value")


def set_global(value):
    globals()["SETTING"] = value


def special_methods(value):
    """Each special method reads state that the object itself does not hold."""
    box = Box(value)

    class Special:
        def __radd__(self, other):
            return box.value

        def __neg__(self):
            return box.value

        def __iadd__(self, other):
            return box.value

        def __lt__(self, other):
            return box.value

        def __enter__(self):
            return box.value

        def __exit__(self, *error):
            return False

        def __getattr__(self, name):
            if name != "made_up":
                raise AttributeError(name)
            return box.value * 1

        def __iter__(self):
            yield box.value

        def __get__(self, owner, kind):
            return box.value * 1

    return Special(), partial(setattr, box, "value")


def by_with(thing):
    with thing as found:
        return found


def by_augmenting(thing):
    thing += 1
    return thing


def by_descriptor(thing):
    class Owner:
        field = thing

    return Owner().field


family(
    "special",
    special_methods,
    [
        *(lambda s: 0 + s, lambda s: -s, lambda s: s < 1, lambda s: s.made_up, lambda s: sum([s])),
        *(
            lambda s: sum(each for each in [s]),
            lambda s: 0 + type(s)(),
            lambda s: next(zip(s, "a", strict=True))[0],
        ),
        *(by_with, by_augmenting, by_descriptor, first_by_unpacking),
    ],
)


class Convertible(Box):
    def __float__(self):
        return self.value

    def __index__(self):
        return int(self.value)

    def __str__(self):
        return str(self.value)

    def __bool__(self):
        return self.value > 3

    def __array__(self, dtype=None, copy=None):
        return np.array(self.value)

    def __contains__(self, item):
        return item == self.value


family(
    "converted",
    boxed(lambda: Convertible(0)),
    [
        *(
            float,
            lambda c: math.exp(c),
            lambda c: math.ceil(c),
            lambda c: len(range(c)),
            lambda c: float(f"{c}"),
        ),
        *(lambda c: list(range(9))[c], lambda c: len("abcdefghi"[:c]), lambda c: 1 if c else 2),
        *(lambda c: len([0 for _ in "a" if c]), lambda c: float(np.asarray(c)), lambda c: 3 in c),
        *(lambda c: len(list(filter(None, [c]))), lambda c: float(np.fromiter(iter([c]), float)[0])),
    ],
    tensors=False,
)


@holder()
def enum_member(value):
    member = enum.Enum("Mode", "FAST").FAST
    member.scale = value
    return lambda: member.scale, partial(setattr, member, "scale")


@holder()
def closure(value):
    def change(new):
        nonlocal value
        value = new

    return lambda: value, change


@holder()
def global_variable(value):
    set_global(value)
    return lambda: SETTING, set_global  # noqa: F821


@holder()
def globals_by_name(value):
    globals()[name := next(_names)] = value
    return lambda: globals()[name], partial(globals().__setitem__, name)


@holder()
def built_in_name(value):
    builtins.PROGRAM_SETTING = value
    CLEAN_UPS.append(partial(vars(builtins).pop, "PROGRAM_SETTING", None))
    return lambda: PROGRAM_SETTING, partial(setattr, builtins, "PROGRAM_SETTING")  # noqa: F821


@holder()
def attribute_of_numpy(value):
    np.program_setting = value
    CLEAN_UPS.append(partial(vars(np).pop, "program_setting", None))
    return lambda: np.program_setting, partial(setattr, np, "program_setting")


@holder()
def imported_name(value):
    def read():
        from compiler.holders import IMPORTED

        return IMPORTED

    globals()["IMPORTED"] = value
    return read, partial(globals().__setitem__, "IMPORTED")


@holder()
def imported_module(value):
    def read():
        import compiler.holders as here

        return here.OF_MODULE

    globals()["OF_MODULE"] = value
    return read, partial(globals().__setitem__, "OF_MODULE")


@holder()
def listed_module(value):
    module, change = module_with(value)
    name = module.__name__
    return lambda: sys.modules[name].value, change


@holder()
def default(value):
    def read(given=value):
        return given

    return read, lambda new: setattr(read, "__defaults__", (new,))


@holder()
def keyword_default(value):
    def read(*, given=value):
        return given

    return read, partial(read.__kwdefaults__.__setitem__, "given")


@holder()
def changeable_default(value):
    def read(given=[value]):  # noqa: B006
        return given[0]

    return read, partial(read.__defaults__[0].__setitem__, 0)


@holder(tensors=False)
def code(value):
    def read():
        return 1

    def change(new):
        read.__code__ = (lambda: 1, lambda: 2)[new > 3].__code__

    return read, change


def hierarchy(first):
    class Base:
        value = first

        @property
        def computed(self):
            return self.own

        def get(self):
            return Base.value

    class Derived(Base):
        def of_class(self):
            return super().value

        def of_property(self):
            return super().computed

        def of_method(self):
            return super().get()

    def change(new):
        Base.value = derived.own = new

    derived = Derived()
    derived.own = first
    return derived, change


family(
    "inherited",
    hierarchy,
    [lambda d: d.of_class(), lambda d: d.of_property(), lambda d: d.of_method(), lambda d: type(d)().value],
)


def replaced(name, wrap=lambda method: method):
    def make(value):
        class Base:
            pass

        class Derived(Base):
            def inherited(self):
                return super().method()

        def change(new):
            setattr(Base, name, wrap(lambda *_: new))

        change(value)
        return Derived(), change

    return make


family(
    "new_method",
    replaced("method"),
    [lambda d: d.method(), lambda d: d.inherited(), lambda d: type(d)().method()],
)
family("new_property", replaced("computed", property), [lambda d: d.computed])
family("new_call", replaced("__call__"), [lambda d: d()])
family("new_item", replaced("__getitem__"), [lambda d: d[0]])
family("new_operator", replaced("__mul__"), [lambda d: d * 2])


@holder(tensors=False)
def class_of_an_instance(value):
    small, large = (type(name, (), {}) for name in "SL")
    thing = small()
    return lambda: 1 + isinstance(thing, large), lambda new: setattr(
        thing, "__class__", (small, large)[new > 3]
    )


@holder()
def method_of_tensor(value):
    def change(new):
        ms.Tensor.program_method = lambda _: new

    change(value)
    CLEAN_UPS.append(lambda: hasattr(ms.Tensor, "program_method") and delattr(ms.Tensor, "program_method"))
    return lambda: ops.zeros(1).program_method(), change


@holder()
def attribute_hooks(value):
    class Config:
        def __getattribute__(self, name):
            return super().__getattribute__({"alias": "value"}.get(name, name))

        def __setattr__(self, name, new):
            super().__setattr__(name, new * 1)

    config, change = boxed(Config)(value)
    return lambda: config.alias, change


@holder()
def attribute_dict(value):
    class Options(dict):
        __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__

    options, change = boxed(Options)(value)
    return lambda: options.value, change


@holder()
def missing_key(value):
    box = Box(value)

    class Fallback(dict):
        def __missing__(self, key):
            return box.value

    table = Fallback()
    return lambda: table["absent"], partial(setattr, box, "value")


def made_from_state(value):
    box = Box(value)

    @dataclasses.dataclass
    class Defaults:
        first: object = dataclasses.field(default_factory=box.get)
        scale: dataclasses.InitVar[int] = 1

        def __post_init__(self, scale):
            self.second = box.value * scale

    class Meta(type):
        def __call__(cls):
            return super().__call__(box.value)

    class Allocated:
        def __new__(cls):
            made = super().__new__(cls)
            made.value = box.value
            return made

    @contextlib.contextmanager
    def scope():
        yield box.value

    @functools.singledispatch
    def dispatched(_):
        return 0

    dispatched.register(str, lambda _: box.value)
    parts = Defaults, Meta("Made", (Box,), {}), Allocated, scope, dispatched, box
    return parts, partial(setattr, box, "value")


family(
    "made",
    made_from_state,
    [
        *(lambda p: p[0]().first, lambda p: p[0]().second, lambda p: p[1]().value, lambda p: p[2]().value),
        *(
            lambda p: by_with(p[3]()),
            lambda p: p[4]("text"),
            lambda p: collections.defaultdict(p[5].get)["k"],
        ),
        lambda p: next(iter(p[5].get, None)),
        lambda p: next(itertools.groupby("a", lambda _: p[5].value))[0],
    ],
)


@holder()
def cleared_cache(value):
    box = Box(value)
    cached = functools.cache(lambda _: box.value * 1)
    return lambda: cached("key"), lambda new: setattr(box, "value", new) or cached.cache_clear()


@holder()
def kept_cache(value):
    box = Box(value)
    cached = functools.lru_cache(lambda: box.value * 1)
    return lambda: cached(), partial(setattr, box, "value")


def environment(value):
    os.environ[name := next(_names)] = str(value)
    CLEAN_UPS.append(partial(os.environ.pop, name))
    return name, lambda new: os.environ.update({name: str(new)})


family(
    "environment",
    environment,
    [lambda n: float(os.environ[n]), lambda n: float(os.environ.get(n, "0")), lambda n: float(os.getenv(n))],
    tensors=False,
)
family(
    "whole_environment", environment, [lambda n: float(dict(os.environ)[n])], tensors=False, compiles=False
)


@holder(tensors=False)
def context_setting(value):
    CLEAN_UPS.append(partial(ms.set_context, max_call_depth=ms.get_context("max_call_depth")))
    return lambda: ms.get_context("max_call_depth"), lambda new: ms.set_context(max_call_depth=int(new))


@holder(tensors=False)
def parallel_setting(value):
    CLEAN_UPS.append(ms.reset_auto_parallel_context)
    read = partial(ms.get_auto_parallel_context, "gradients_mean")
    return read, lambda new: ms.set_auto_parallel_context(gradients_mean=new > 3)


@holder(tensors=False)
def seed(value):
    return ms.get_seed, lambda new: ms.set_seed(int(new))


@holder(tensors=False)
def name_and_flag_of_a_parameter(value):
    weight = ms.Parameter(ms.Tensor(0.0), name="w")

    def change(new):
        weight.name, weight.requires_grad = "w" * int(new % 3 + 1), new > 3

    return lambda: len(weight.name) + 4 * weight.requires_grad, change


@holder()
def context_variable(value):
    variable = contextvars.ContextVar("setting", default=value)
    return variable.get, variable.set


@holder()
def weak_reference(value):
    box = Box(value)
    reference = weakref.ref(box)
    return lambda: reference().value, lambda new: setattr(box, "value", new)


@holder()
def head_of_a_queue(value):
    waiting = queue.Queue()
    waiting.put(value)
    return lambda: waiting.queue[0], partial(waiting.queue.__setitem__, 0)


@holder(tensors=False, compiles=False)
def text_buffer(value):
    text = io.StringIO(str(value))
    return lambda: float(text.getvalue()), lambda new: (text.seek(0), text.write(str(new)))
