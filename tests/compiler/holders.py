"""Places where a program can keep a value. Each maker takes the first value and gives `(read, change)`."""

import array
import builtins
import collections
import contextlib
import contextvars
import copy
import ctypes
import dataclasses
import enum
import functools
import heapq
import io
import itertools
import json
import math
import operator
import os
import queue
import statistics
import sys
import threading
import types
import weakref
from functools import partial

import numpy as np
import torch

import zoospore as ms
from zoospore import nn, ops

#: By name: the maker, whether it can hold a Tensor, and whether its reads compile.
HOLDERS = {}
_names = (f"held_{number}" for number in itertools.count())
#: Names of the process that the makers have taken, and how to give each back.
CLEAN_UPS = []


def holder(tensors=True, compiles=True):
    def register(make):
        HOLDERS[make.__name__] = make, tensors, compiles
        return make

    return register


def family(name, make, reads, tensors=True, compiles=True):
    """`make` gives a thing and how to change it. Each read is one way to get the value from the thing."""

    def with_read(read, value):
        thing, change = make(value)
        return lambda: read(thing), change

    for at, read in enumerate(reads):
        HOLDERS[f"{name}_{at}"] = partial(with_read, read), tensors, compiles


class Box:
    def __init__(self, value):
        self.value = value

    def get(self):
        return self.value

    @property
    def computed(self):
        return self.value


class Slotted:
    __slots__ = ("value",)


@dataclasses.dataclass
class Record:
    value: object


def boxed(kind):
    def make(value):
        thing = kind()
        thing.value = value
        return thing, partial(setattr, thing, "value")

    return make


def by_pattern(thing):
    match thing:
        case object(value=found):
            return found


ATTRIBUTE_READS = [
    lambda b: b.value,
    lambda b: operator.attrgetter("value")(b),
    lambda b: next(map(operator.attrgetter("value"), [b])),
    lambda b: copy.copy(b).value,
    lambda b: object.__getattribute__(b, "value"),
    by_pattern,
]
for _name, _kind in {
    "instance": lambda: Box(0),
    "slots": Slotted,
    "namespace": types.SimpleNamespace,
    "dataclass": lambda: Record(0),
    "class": lambda: type("Settings", (), {}),
    "function": lambda: lambda: None,
    "module": lambda: types.ModuleType("settings"),
    "thread_local": threading.local,
    "cell": nn.Cell,
    "primitive": ops.Add,
    "parameter": lambda: ms.Parameter(ms.Tensor(0.0)),
    "tuple_subclass": lambda: type("Pair", (tuple,), {})(),
    "str_subclass": lambda: type("Name", (str,), {})(),
    "list_subclass": lambda: type("Rows", (list,), {})(),
    "exception": ValueError,
}.items():
    family(_name, boxed(_kind), ATTRIBUTE_READS[:3])
for _name, _kind in {
    "instance": lambda: Box(0),
    "slots": Slotted,
    "namespace": types.SimpleNamespace,
}.items():
    family(f"natively_{_name}", boxed(_kind), ATTRIBUTE_READS[3:])
family(
    "methods",
    boxed(lambda: Box(0)),
    [
        lambda b: b.get(),
        lambda b: operator.methodcaller("get")(b),
        lambda b: vars(b)["value"],
        lambda b: b.__dict__.get("value"),
        lambda b: max([b], key=operator.attrgetter("computed")).computed,
        lambda b: functools.reduce(getattr, ["value"], b),
    ],
)
family(
    "numbers_of_instance",
    boxed(lambda: Record(0)),
    [
        lambda r: copy.deepcopy([r])[0].value,
        lambda r: dataclasses.asdict(r)["value"],
        lambda r: dataclasses.replace(r).value,
        lambda r: float(repr(r)[13:-1]),
        lambda r: float(f"{[r]}"[14:-2]),
        lambda r: float(("%s" % r)[13:-1]),  # noqa: UP031
        lambda r: float("{0.value}".format(r)),  # noqa: UP030, UP032
        lambda r: json.loads(json.dumps(r, default=vars))["value"],
        lambda r: next(v for v in map(float, range(9)) if r == Record(v)),
        lambda r: [Record(float(v)) for v in range(9)].index(r),
        lambda r: sum(Record(float(v)) in (r,) and v for v in range(9)),
    ],
    tensors=False,
)


def keyed(wrap=lambda table: table, kind=dict):
    def make(value):
        table = kind(k=value)
        return wrap(table), partial(table.__setitem__, "k")

    return make


def unpack_keywords(k):
    return k


MAPPING_READS = [
    lambda m: m["k"],
    lambda m: m.get("k"),
    lambda m: dict(m)["k"],
    lambda m: {**m}["k"],
    lambda m: unpack_keywords(**m),
    lambda m: next(iter(m.values())),
    lambda m: [v for _, v in m.items()].pop(),
    lambda m: operator.itemgetter("k")(m),
]


class Table(collections.abc.Mapping):
    def __init__(self, entries):
        self.entries = entries

    def __getitem__(self, key):
        return self.entries[key]

    def __iter__(self):
        return iter(self.entries)

    def __len__(self):
        return len(self.entries)


family("dict", keyed(), MAPPING_READS)
family("ordered_dict", keyed(kind=collections.OrderedDict), MAPPING_READS[:3])
family("user_dict", keyed(kind=collections.UserDict), MAPPING_READS)
family("chain_map", keyed(lambda table: collections.ChainMap({}, table)), MAPPING_READS[:4])
family("mapping_proxy", keyed(types.MappingProxyType), MAPPING_READS[:4])
family("own_mapping", keyed(Table), MAPPING_READS)
family("values_view", keyed(dict.values), [lambda view: next(iter(view)), lambda view: [*view][0]])  # noqa: RUF015
family("items_view", keyed(dict.items), [lambda view: dict(view)["k"]])
family("abstract_view", keyed(collections.abc.ValuesView), [lambda view: next(iter(view))])
family("bound_get", keyed(lambda table: table.get), [lambda get: get("k")])
family("nested", keyed(lambda table: {"a": [({"b": table},)]}), [lambda m: m["a"][0][0]["b"]["k"]])
family(
    "keywords",
    lambda v: (p := partial(unpack_keywords, k=v), partial(p.keywords.__setitem__, "k")),
    [operator.call],
)


def listed(kind):
    def make(value):
        items = kind([value])
        return items, partial(items.__setitem__, 0)

    return make


def first_by_unpacking(items):
    [(first,)] = [items]
    return first


def first_by_loop(items):
    for item in items:
        return item
    return None


class Indexed:
    def __init__(self, items):
        self.items = items

    def __getitem__(self, at):
        return self.items[at]

    def __setitem__(self, at, value):
        self.items[at] = value

    def __len__(self):
        return len(self.items)


SEQUENCE_READS = [
    lambda s: s[0],
    first_by_unpacking,
    first_by_loop,
    lambda s: sum(s),
    lambda s: next(reversed(s)),
    lambda s: max(*s, *s),
    lambda s: next(v for (v,) in [s]),
]
for _kind in (list, collections.deque, collections.UserList, Indexed):
    family(_kind.__name__, listed(_kind), SEQUENCE_READS)
family(
    "object_array",
    lambda v: (a := np.full(1, Box(v)), partial(setattr, a[0], "value")),
    [lambda a: a[0].value],
)
NUMBER_READS = [lambda s: float(s[0]), lambda s: float(np.mean(s)), lambda s: float(statistics.fmean(s))]
family("array", listed(partial(array.array, "d")), NUMBER_READS, tensors=False)
family("ndarray", listed(np.array), NUMBER_READS, tensors=False)
family(
    "user_list",
    listed(collections.UserList),
    [*NUMBER_READS, lambda s: heapq.nlargest(1, s)[0]],
    tensors=False,
)
family(
    "bytes", lambda v: (b := bytearray([int(v)]), lambda v: b.__setitem__(0, int(v))), [sum], tensors=False
)
family("set", lambda v: (s := {v}, lambda v: s.clear() or s.add(v)), [max], tensors=False)
family("torch", listed(torch.tensor), NUMBER_READS[:1], tensors=False, compiles=False)
family(
    "memory", listed(lambda v: memoryview(array.array("d", v))), NUMBER_READS, tensors=False, compiles=False
)
family("c_array", listed(lambda v: (ctypes.c_double * 1)(*v)), NUMBER_READS, tensors=False, compiles=False)
family("c_number", boxed(ctypes.c_double), ATTRIBUTE_READS[:1], tensors=False)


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


@holder(compiles=False)
def context_variable(value):
    variable = contextvars.ContextVar("setting", default=value)
    return variable.get, variable.set


@holder(compiles=False)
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
