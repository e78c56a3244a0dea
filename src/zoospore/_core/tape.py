"""The eager gradient tape: when it records, and how a write in place stays safe under it.

torch refuses to differentiate once a tensor that the tape saved has been overwritten; MindSpore allows
it. So saved tensors sit in boxes, and a write first moves the boxes that share its memory to a copy.
"""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from zoospore._core.holder import Holder
from zoospore._core.torch_private import set_grad_enabled, storage_key, view_base


class Saved:
    __slots__ = ("__weakref__", "tensor")

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor


class Tape:
    """The state of the gradient transforms that are running in one thread."""

    def __init__(self) -> None:
        self.depth = 0
        #: True under `_no_grad`.
        self.paused = False
        #: True while a forward pass runs for the second time, when it must not change state again.
        self.repeating = False
        #: What to call when the outermost transform ends.
        self.on_finish: list[Callable[[], object]] = []
        #: Makes the innermost transform follow integers from now on. See `shadows`.
        self.follow_integers: Callable[[], object] | None = None
        self._unsorted: list[weakref.ref[Saved]] = []
        self._by_storage: dict[int, list[weakref.ref[Saved]]] = {}
        self._written: list[Holder] = []

    @property
    def recording(self) -> bool:
        return self.depth > 0 and not self.paused

    @property
    def holds_tensors(self) -> bool:
        return bool(self._unsorted or self._by_storage)

    def _pack(self, tensor: torch.Tensor) -> Saved:
        saved = Saved(tensor.detach())
        self._unsorted.append(weakref.ref(saved))
        return saved

    def before_write(self, payload: torch.Tensor) -> None:
        """Gives the tape its own copy of whatever it saved from this memory."""
        for reference in self._unsorted:
            if (saved := reference()) is not None:
                self._by_storage.setdefault(storage_key(saved.tensor), []).append(reference)
        self._unsorted.clear()
        for reference in self._by_storage.pop(storage_key(payload), ()):
            if (saved := reference()) is not None:
                saved.tensor = saved.tensor.clone()

    def _finish(self) -> None:
        while self.on_finish:
            self.on_finish.pop()()
        # A buffer that outlives the gradient must not keep its history growing from step to step.
        for holder in self._written:
            holder._data = holder._data.detach()
        self._written.clear()
        references = [*self._unsorted, *(r for group in self._by_storage.values() for r in group)]
        self._unsorted = [reference for reference in references if reference() is not None]
        self._by_storage.clear()


class _State(threading.local):
    def __init__(self) -> None:
        self.tape = Tape()


state = _State()


@contextmanager
def recording() -> Iterator[bool]:
    """Records operators for one gradient transform; yields whether an outer one is recording too."""
    tape = state.tape
    nested, paused = tape.recording, tape.paused
    tape.depth += 1
    tape.paused = False
    try:
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(tape._pack, lambda s: s.tensor):
            yield nested
    finally:
        tape.depth -= 1
        tape.paused = paused
        if not tape.depth:
            tape._finish()


@contextmanager
def paused() -> Iterator[None]:
    tape = state.tape
    before, tape.paused = tape.paused, True
    try:
        with torch.no_grad():
            yield
    finally:
        tape.paused = before


@contextmanager
def separate() -> Iterator[None]:
    """Hides the running transforms, as the body of a graph or a region must not see them."""
    outer, state.tape = state.tape, Tape()
    try:
        with torch.enable_grad():
            yield
    finally:
        state.tape = outer


def keep(payload: torch.Tensor) -> Saved:
    """A box whose `tensor` keeps today's values of `payload`, whatever is written later."""
    return state.tape._pack(payload)


def write(target: Holder, change: Callable[[torch.Tensor], object]) -> None:
    """Applies `change`, which writes in place, to the payload of `target`."""
    payload, tape = target._data, state.tape
    if tape.repeating and target._is_state:
        return
    if tape.holds_tensors:
        tape.before_write(payload)
    base = view_base(payload)
    if not tape.recording or target._is_state or (base.requires_grad and base.is_leaf):
        was_enabled = torch.is_grad_enabled()
        set_grad_enabled(False)
        try:
            change(payload.detach() if payload.requires_grad else payload)
        finally:
            set_grad_enabled(was_enabled)
    else:
        # The backward pass replays how a written view was made, which it cannot do for a piece of a split.
        if base is not payload and base.requires_grad and base.dtype is payload.dtype:
            payload = base.as_strided(payload.shape, payload.stride(), payload.storage_offset())
        change(payload)
        tape._written.append(target)


def rebind(target: Holder, payload: torch.Tensor) -> None:
    """Gives `target` another payload, whose history lasts until the outermost transform ends."""
    target._data = payload
    if payload.requires_grad and state.tape.depth:
        state.tape._written.append(target)


def for_update(target: Holder) -> torch.Tensor:
    """The payload of some model state, ready for writes in place that take no part in a gradient."""
    payload, tape = target._data, state.tape
    if tape.repeating:
        return payload.detach().clone()
    if tape.holds_tensors:
        tape.before_write(payload)
    return payload.detach() if payload.requires_grad else payload
