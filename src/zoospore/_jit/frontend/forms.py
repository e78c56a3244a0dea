"""How Python values cross the end of a region.

A *form* is what all the values that a variable may have there share. What differs between them travels
through the region as tensors; the rest stays in Python. There is no liveness analysis: values with nothing
in common give a placeholder, which ends the trace only if it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import torch

from zoospore._core import devices, nested
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, wrap
from zoospore._core.staging import ANYTHING, GraphBreak
from zoospore._graph.ir.graph import TensorType, number_type
from zoospore._jit.frontend.locations import UNBOUND, same
from zoospore._jit.frontend.numbers import RuntimeNumber, kind_of
from zoospore._jit.frontend.resizing import OpenAxes
from zoospore._jit.tracing.symbols import is_traced_number, number_of, shown

_MOST_OPTIONS = 4


@dataclass(eq=False)
class Conflict:
    """Both a form and the placeholder for it."""

    reason: str


@dataclass(eq=False)
class MaybeUnbound:
    """The placeholder for a variable that only some paths set."""

    value: Any
    is_bound: RuntimeNumber


@dataclass(eq=False, repr=False)
class RuntimeChoice:
    """A number, a tensor or None, according to the path taken. One option is bound. See `choices`."""

    options: tuple[MaybeUnbound, ...]

    @property
    def may_be_none(self) -> bool:
        return any(option.value is None for option in self.options)

    def _needed(self, *_: object, **__: object) -> NoReturn:
        raise GraphBreak("Python needs a value whose type depends on a tensor condition")

    __bool__ = __eq__ = __hash__ = __iter__ = __index__ = __float__ = __array__ = _needed
    __str__ = __repr__ = __format__ = _needed


def parts_beside_choices(value: object) -> nested.Parts | None:
    """`nested.parts_of`, to which a choice is a leaf."""
    return None if isinstance(value, RuntimeChoice) else nested.parts_of(value)


@dataclass(eq=False)
class Same:
    value: object


@dataclass
class Slot:
    kind: TensorType
    is_number: bool
    #: The axes whose size differs between the paths. See `resizing`.
    open_axes: tuple[int, ...] = ()

    def is_like(self, other: Slot) -> bool:
        """Whether both are tensors that differ in their sizes at most."""
        outlines = [(len(slot.kind.shape), slot.kind.dtype, slot.kind.device) for slot in (self, other)]
        return not (self.is_number or other.is_number) and outlines[0] == outlines[1]

    def describe(self) -> str:
        return "a number" if self.is_number else f"a {self.kind} tensor"


@dataclass(eq=False)
class Tree:
    kind: type
    keys: tuple[object, ...] | None
    children: list[Form]


@dataclass(eq=False)
class Optional:
    inner: Form


@dataclass(eq=False)
class Union:
    slots: list[Slot]
    has_none: bool = False

    @property
    def options(self) -> list[Optional]:
        return [*map(Optional, self.slots), *[Optional(Same(None))] * self.has_none]


Form = Same | Slot | Tree | Optional | Union | Conflict


def _number_slot(kind: type) -> Slot:
    return Slot(TensorType((), number_type(kind).dtype, (), str(devices.current())), True)


def _slot_of(value: object, peek: Callable[[Holder], torch.Tensor]) -> Slot | None:
    if kind := kind_of(value):
        # A tensor would not bring back a member of an enumeration, or an int beyond 64 bits.
        is_plain = type(value) in (RuntimeNumber, bool, float, np.float64) or is_traced_number(value)
        return _number_slot(kind) if is_plain or (type(value) is int and abs(value) < 2**62) else None
    return Slot(TensorType.of(peek(value)).contiguous(), False) if isinstance(value, Holder) else None


def _options_of(value: object) -> list[object]:
    return [option.value for option in value.options] if isinstance(value, RuntimeChoice) else [value]


@dataclass
class Joiner:
    #: The payload of a holder, whichever region made it; and whether it was made in one that has ended.
    peek: Callable[[Holder], torch.Tensor]
    is_inner: Callable[[Holder], bool]
    #: The ids of containers that a region changed in place.
    changed: Collection[int] = ()
    #: Whether tensors of two types make a choice even without a number.
    mixes_tensors: bool = False
    #: Those of the region, and the name of the variable that is being joined.
    axes: OpenAxes | None = None
    name: str = ""

    def _resized(self, form: Slot, new: Slot | None) -> Form:
        """For two tensors that differ in their sizes at most, or for one that meets no other."""
        sizes = new.kind.shape if new else [None] * len(form.kind.shape)
        if self.axes is None or self.axes.covers(form.kind, sizes):
            return form
        if self.name not in self.axes.resizable.names:
            reason = f"it is {form.describe()} on one path and {new.describe() if new else 'not'} on another"
            self.axes.resizable.refuse(self.name, reason)
            return Conflict(reason)
        kind = self.axes.joined(form.kind, form.open_axes, sizes)
        return form if kind is form.kind else Slot(kind, False, self.axes.among(kind))

    def _has_inner_size(self, sizes: object) -> bool:
        return self.axes is not None and self.axes.is_inner(sizes)

    def _opened(self, value: object, child: Callable[[object], Form] = Same) -> Form | None:
        """`value` as a form that another value can be joined to."""
        if isinstance(value, MaybeUnbound):
            return Optional(child(value.value))
        if isinstance(value, Conflict):
            return value
        if isinstance(value, RuntimeChoice):
            return self._join_slots(Union([]), value)
        if id(value) in self.changed:
            return Conflict("a container is both changed and replaced")
        if parts := nested.parts_of(value):
            return Tree(type(value), parts[0], [child(item) for item in parts[1]])
        return _slot_of(value, self.peek)

    def _alone(self, value: object) -> Form:
        """The form of a value that meets no other."""
        leaves = nested.flatten(value)[0]
        inner = self._has_inner_size([*map(number_of, leaves)]) or any(
            isinstance(v, MaybeUnbound) or (isinstance(v, Holder) and self.is_inner(v)) for v in leaves
        )
        form = (inner and self._opened(value, self._alone)) or Same(value)
        if isinstance(form, Tree):
            return next((child for child in form.children if isinstance(child, Conflict)), form)
        return self._resized(form, None) if isinstance(form, Slot) else form

    def _join_slots(self, form: Slot | Union, value: object) -> Form:
        known = form.slots if isinstance(form, Union) else [form]
        options, had_none = _options_of(value), isinstance(form, Union) and form.has_none
        found = [_slot_of(option, self.peek) for option in options if option is not None]
        if None in found:
            return Conflict(f"it is {known[0].describe()} on one path only")
        has_none = had_none or len(found) < len(options)
        is_plain = not (self.mixes_tensors or has_none or isinstance(value, RuntimeChoice))
        if is_plain and self.axes and isinstance(form, Slot) and found[0] and form.is_like(found[0]):
            return self._resized(form, found[0])
        if self._has_inner_size([slot.kind for slot in (*known, *found) if slot]):
            return Conflict("its type depends on the path, and its size on the values of a tensor")
        new = [slot for slot in found if slot and slot not in known]
        slots = [*known, *new]
        if not new:
            return form if has_none == had_none else Union(slots, has_none)
        mixes = self.mixes_tensors or isinstance(form, Union) or isinstance(value, RuntimeChoice)
        # Schedules give a rate of shape [1] on one path and [] on another.
        is_single = all(
            slot.kind.dtype is slots[0].kind.dtype and slot.kind.shape in ((), (1,)) for slot in slots
        )
        if len(slots) <= _MOST_OPTIONS and (mixes or is_single or any(slot.is_number for slot in slots)):
            return Union(slots, has_none)
        return Conflict(f"it is {known[-1].describe()} on one path and {new[0].describe()} on another")

    def join(self, form: Form, value: object) -> Form:
        """A form for `value` too; `form` itself if that already covers it."""
        if isinstance(form, Conflict):
            return form
        if isinstance(value, Conflict):
            return value
        if isinstance(form, Same):
            if same(form.value, value):
                return form
            if form.value is ANYTHING or value is ANYTHING:
                alone = self._alone(value if form.value is ANYTHING else form.value)
                return form if isinstance(alone, Same) and alone.value is form.value else alone
            if form.value is UNBOUND:
                return self.join(Optional(Same(ANYTHING)), value)
        if value is UNBOUND or isinstance(value, MaybeUnbound) or isinstance(form, Optional):
            if isinstance(form, Same) and isinstance(form.value, MaybeUnbound):
                form = Optional(Same(form.value.value))
            old = form.inner if isinstance(form, Optional) else form
            inner = self.join(old, _bound_value(value))
            if isinstance(inner, Conflict):
                return inner
            return form if isinstance(form, Optional) and inner is old else Optional(inner)
        if isinstance(form, Same):
            if form.value is None and isinstance(value, Holder | RuntimeChoice):
                return self._join_slots(Union([], has_none=True), value)
            opened = self._opened(form.value)
            return self.join(opened, value) if opened else _different(type(form.value), value)
        if isinstance(form, Slot) and value is ANYTHING:
            return self._resized(form, None)
        if isinstance(form, Slot | Union):
            return form if value is ANYTHING else self._join_slots(form, value)
        return self._join_tree(form, value)

    def _join_tree(self, form: Tree, value: object) -> Form:
        items = [ANYTHING] * len(form.children)
        if value is not ANYTHING:
            parts = (
                nested.parts_of(value) if type(value) is form.kind and id(value) not in self.changed else None
            )
            items = list(parts[1]) if parts and parts[0] == form.keys else []
            if not parts or len(items) != len(form.children):
                return _different(form.kind, value)
        children = list(map(self.join, form.children, items))
        conflict = next((child for child in children if isinstance(child, Conflict)), None)
        return conflict or (form if children == form.children else Tree(form.kind, form.keys, children))


def _bound_value(value: object) -> object:
    return ANYTHING if value is UNBOUND else value.value if isinstance(value, MaybeUnbound) else value


def _different(kind: type, value: object) -> Conflict:
    if kind is type(value):
        return Conflict(f"it is a different {kind.__name__} on each path")
    return Conflict(f"it is a {kind.__name__} on one path and a {type(value).__name__} on another")


def take_apart(form: Form, value: object) -> list[torch.Tensor]:
    """The tensors that carry `value`."""
    if isinstance(form, Union):
        options = value.options if isinstance(value, RuntimeChoice) else [] if value is ANYTHING else [value]
        slots = [_slot_of(_bound_value(option), lambda holder: holder._data) for option in options]
        given = [options[slots.index(slot)] if slot in slots else UNBOUND for slot in form.slots]
        given += [next((each for each in options if _bound_value(each) is None), UNBOUND)] * form.has_none
        return [p for pair in zip(form.options, given, strict=True) for p in take_apart(*pair)]
    if isinstance(form, Slot):
        if value is not ANYTHING:
            return [to_payload(value, form.kind.dtype)]
        shape = [0 if axis in form.open_axes else size for axis, size in enumerate(form.kind.shape)]
        return [to_payload(0, form.kind.dtype).expand(shown(shape)).clone()]
    if isinstance(form, Optional):
        bound = value.is_bound if isinstance(value, MaybeUnbound) else value is not UNBOUND
        return [to_payload(bound), *take_apart(form.inner, _bound_value(value))]
    if isinstance(form, Tree):
        parts = nested.parts_of(value)
        items = parts[1] if parts else [ANYTHING] * len(form.children)
        return [p for child, item in zip(form.children, items, strict=True) for p in take_apart(child, item)]
    return []


def slots_of(form: Form) -> list[Slot]:
    """One for each of the tensors that `take_apart` gives."""
    if isinstance(form, Union):
        return [each for option in form.options for each in slots_of(option)]
    if isinstance(form, Optional):
        return [_number_slot(bool), *slots_of(form.inner)]
    if isinstance(form, Tree):
        return [slot for child in form.children for slot in slots_of(child)]
    return [form] if isinstance(form, Slot) else []


def put_together(
    form: Form, supply: Callable[[TensorType], torch.Tensor], made: Callable[[object], None]
) -> Any:
    """The inverse of `take_apart`. `made` is told of each new container or choice."""
    if isinstance(form, Slot):
        return (RuntimeNumber if form.is_number else wrap)(supply(form.kind))
    if isinstance(form, Union):
        choice = RuntimeChoice(tuple(put_together(option, supply, made) for option in form.options))
        made(choice)
        return choice
    if isinstance(form, Optional):
        bound = put_together(_number_slot(bool), supply, made)
        return MaybeUnbound(put_together(form.inner, supply, made), bound)
    if isinstance(form, Tree):
        container = nested.assemble(
            form.kind, form.keys, [put_together(c, supply, made) for c in form.children]
        )
        made(container)
        return container
    return form.value if isinstance(form, Same) else form


def supplier(payloads: Iterator[torch.Tensor]) -> Callable[[TensorType], torch.Tensor]:
    return lambda _: next(payloads)
