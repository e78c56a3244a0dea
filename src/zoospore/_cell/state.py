"""Buffers, and a Cell's state as a dict by attribute path."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from zoospore._cell.tree import CellTree
from zoospore._core import staging
from zoospore._core.custom_gradient import HookHandle
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor

Hook = Callable[..., object]
_EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


class CellState(CellTree):
    #: Hooks as (kind, function, takes keywords). Most Cells have none, which is then one guard.
    _hooks: tuple[tuple[str, Hook, bool], ...] = ()
    #: Whether each buffer is persistent, by name. The tensor itself is an ordinary attribute.
    _buffer_names: dict[str, bool] = {}  # noqa: RUF012

    def _register(
        self, kind: str, hook: Hook, with_kwargs: bool = False, prepend: bool = False
    ) -> HookHandle:
        if not callable(hook):
            raise TypeError(f"A hook must be callable, but got {hook!r}.")
        entry = kind, hook, with_kwargs
        self._hooks = (entry, *self._hooks) if prepend else (*self._hooks, entry)
        return HookHandle(lambda: setattr(self, "_hooks", tuple(e for e in self._hooks if e is not entry)))

    def _hooks_of(self, kind: str) -> list[tuple[Hook, bool]]:
        return [(hook, with_kwargs) for each, hook, with_kwargs in self._hooks if each == kind]

    def _run_hooks(self, kind: str, *arguments: Any) -> None:
        for hook, _ in self._hooks_of(kind):
            hook(self, *arguments)

    @property
    def _buffers(self) -> dict[str, Tensor | None]:
        return {name: vars(self)[name] for name in self._buffer_names if name in vars(self)}

    @property
    def _non_persistent_buffers_set(self) -> set[str]:
        return {name for name, persistent in self._buffer_names.items() if not persistent}

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keeps a Tensor that is state but not a Parameter, as an attribute.

        Args:
            name: that of the attribute, without a dot.
            tensor: its value, or None.
            persistent: whether `state_dict` has it. `save_checkpoint` of a Cell saves no buffers.

        Examples:
            >>> net = nn.Cell()
            >>> net.register_buffer("mask", Tensor([True, False]))
            >>> list(net.state_dict())
            ['mask']
        """
        if not isinstance(name, str):
            raise TypeError(f"The name of a buffer must be a str, but got {name!r}.")
        if not name or "." in name:
            raise KeyError(f"The name of a buffer must be non-empty and without '.', but got {name!r}.")
        if hasattr(self, name) and name not in self._buffer_names:
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}.")
        if not isinstance(tensor, Tensor | None):
            raise TypeError(f"A buffer must be a Tensor or None, but got {type(tensor).__name__}.")
        if not self._buffer_names:
            self._buffer_names = {name: persistent}
        elif self._buffer_names.get(name) != persistent:
            self._buffer_names[name] = persistent
        object.__setattr__(self, name, tensor)

    def get_buffer(self, target: str) -> Tensor | None:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        buffers: dict[str, Tensor | None] = self.get_sub_cell(path)._buffers
        if name not in buffers:
            raise AttributeError(f"{type(self).__name__} has no buffer {target!r}.")
        return buffers[name]

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their attribute paths."""
        seen: set[int] = set()
        for path, cell in self._walk(prefix) if recurse else [(prefix, self)]:
            for name, buffer in cell._buffers.items():
                if buffer is not None and not (remove_duplicate and id(buffer) in seen):
                    seen.add(id(buffer))
                    yield f"{path}.{name}" if path else name, buffer

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def _walk(self, path: str) -> Iterator[tuple[str, Any]]:
        """Unlike `cells_and_names`, this gives a shared Cell under each of its paths."""
        yield path, self
        for name, child in self._cells.items():
            if child is not None:
                yield from child._walk(f"{path}.{name}" if path else name)

    def get_extra_state(self) -> Any:
        """A subclass may return an object here, which `state_dict` then includes."""
        raise RuntimeError(f"{type(self).__name__} defines no extra state.")

    def set_extra_state(self, state: Any) -> None:
        """A subclass takes back here what its `get_extra_state` gave."""
        raise RuntimeError(f"{type(self).__name__} defines no extra state.")

    def _overrides(self, method: Callable[..., Any]) -> bool:
        return getattr(type(self), method.__name__) is not method

    def _own_state(self) -> dict[str, Tensor]:
        buffers = {name: buffer for name, buffer in self._buffers.items() if self._buffer_names[name]}
        return {name: value for name, value in {**self._params, **buffers}.items() if value is not None}

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination.update((prefix + name, value) for name, value in self._own_state().items())
        if self._overrides(CellState.get_extra_state):
            destination[prefix + _EXTRA_STATE] = self.get_extra_state()

    def state_dict(
        self, *args: Any, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The Parameters and persistent buffers by attribute path: themselves, and not copies.

        Args:
            *args: the following three, by position.
            destination: a dict to fill and return, in place of a new one.
            prefix: is put before each key.
            keep_vars: is only handed to hooks.

        Examples:
            >>> list(nn.SequentialCell(nn.Dense(3, 2)).state_dict())
            ['0.weight', '0.bias']
        """
        settings: list[Any] = [destination, prefix, keep_vars]
        destination, prefix, keep_vars = [*args, *settings[len(args) :]]
        destination = OrderedDict() if destination is None else destination
        self._run_hooks("state_dict_pre", prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._cells.items():
            if child is not None:
                child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        self._run_hooks("state_dict", destination, prefix, {})
        return destination

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        reports = missing_keys, unexpected_keys, error_msgs
        self._run_hooks("load_pre", state_dict, prefix, local_metadata, strict, *reports)
        own = self._own_state()
        expected = dict.fromkeys([*own, *[_EXTRA_STATE] * self._overrides(CellState.set_extra_state)])
        for name in expected:
            key = prefix + name
            value = state_dict.get(key)
            if key not in state_dict:
                missing_keys.append(key)
            elif name not in own:
                self.set_extra_state(value)
            elif (take_entries := getattr(own[name], "_take_entries", None)) is not None:
                take_entries(value)
            elif not isinstance(value, Tensor):
                error_msgs.append(f"{key!r} must be a Tensor, but is {type(value).__name__}.")
            elif value.shape != own[name].shape:
                error_msgs.append(f"{key!r} has shape {value.shape}, but the Cell's has {own[name].shape}.")
            else:
                writes.copy_(own[name], value)
        for key in state_dict:
            name = key.removeprefix(prefix)
            child, dot, _ = name.partition(".")
            if name not in expected and not (dot and self._cells.get(child) is not None):
                unexpected_keys.append(key)

    def _load_tree(
        self, state: dict[str, Any], prefix: str, keys: IncompatibleKeys, errors: list[str]
    ) -> None:
        self._load_from_state_dict(state, prefix, {}, True, *keys, errors)
        by_child: dict[str, dict[str, Any]] = {}
        for key, value in state.items():
            by_child.setdefault(key.removeprefix(prefix).partition(".")[0], {})[key] = value
        for name, child in self._cells.items():
            if child is not None:
                child._load_tree(by_child.get(name, {}), f"{prefix}{name}.", keys, errors)
        self._run_hooks("load", keys)

    @staging.opaque
    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> IncompatibleKeys:
        """Copies values into the Parameters and persistent buffers.

        Args:
            state_dict: Tensors by attribute path, in the shapes of those that they replace.
            strict: whether a missing or an unexpected key is an error.

        Returns:
            A named tuple of two lists, `missing_keys` and `unexpected_keys`.

        Examples:
            >>> nn.Dense(3, 2).load_state_dict({"weight": ops.ones((2, 3))}, strict=False).missing_keys
            ['bias']
        """
        staging.eager_only("a state dict is loaded")
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"For 'load_state_dict', expected a dict, but got {type(state_dict).__name__}.")
        keys, errors = IncompatibleKeys([], []), list[str]()
        self._load_tree(dict(state_dict), "", keys, errors)
        if strict:
            kinds = zip(("Missing", "Unexpected"), keys, strict=True)
            errors += [f"{kind} keys: {names}." for kind, names in kinds if names]
        if errors:
            raise RuntimeError(f"The state does not fit {type(self).__name__}. {' '.join(errors)}")
        return keys

    def register_state_dict_pre_hook(self, hook: Hook) -> HookHandle:
        """Calls `hook(cell, prefix, keep_vars)` before the state is collected."""
        return self._register("state_dict_pre", hook)

    def register_state_dict_post_hook(self, hook: Hook) -> HookHandle:
        """Calls `hook(cell, state_dict, prefix, local_metadata)` afterwards; it may change the dict."""
        return self._register("state_dict", hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> HookHandle:
        """Calls `hook(cell, state_dict, prefix, local_metadata, strict, missing, unexpected, errors)`."""
        return self._register("load_pre", hook)

    def register_load_state_dict_post_hook(self, hook: Hook) -> HookHandle:
        """Calls `hook(cell, incompatible_keys)` after loading; it may change the lists."""
        return self._register("load", hook)
