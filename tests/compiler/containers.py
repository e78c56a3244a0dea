"""The register of places where a program can keep a value, with the attributes, mappings and sequences.

Each maker takes the first value and gives `(read, change)`.
"""

import array
import collections
import copy
import ctypes
import dataclasses
import functools
import heapq
import json
import operator
import statistics
import threading
import types
from functools import partial

import numpy as np
import torch

import zoospore as ms
from zoospore import nn, ops

#: By name: the maker, whether it can hold a Tensor, and whether its reads compile.
HOLDERS = {}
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
