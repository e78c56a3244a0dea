"""Context variables, which a trace reads and writes like any other outside state."""

from __future__ import annotations

from contextvars import ContextVar, Token

from zoospore._core.staging import GraphBreak
from zoospore._jit.frontend.locations import UNBOUND, Location
from zoospore._jit.frontend.watcher import Watcher


class _Value(Location):
    owner: ContextVar[object]
    #: Only the token of the first write can make the variable unset again.
    _token: Token[object] | None = None

    def get(self) -> object:
        return self.owner.get(UNBOUND)

    def set(self, value: object) -> None:
        if value is not UNBOUND:
            token = self.owner.set(value)
            self._token = token if token.old_value is Token.MISSING else self._token
        elif self._token is not None:
            self.owner.reset(self._token)
            self._token = None


class _Token:
    """Stands in for a token. Unlike one, it can be used on each side of a tensor condition."""

    def __init__(self, variable: ContextVar[object], before: object) -> None:
        self.var, self.before = variable, before
        self.old_value = Token.MISSING if before is UNBOUND else before


class ContextVariables:
    """Has the methods of a `ContextVar`, which take it as their first argument."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._places: dict[ContextVar[object], _Value] = {}

    def _place(self, variable: ContextVar[object]) -> _Value:
        return self._places.setdefault(variable, _Value(variable, variable.name))

    def get(self, variable: ContextVar[object], *default: object) -> object:
        self._watcher.watch(place := self._place(variable))
        value = variable.get(*default)
        if place.get() is UNBOUND and not default:
            self._watcher.meet(value)
        return value

    def set(self, variable: ContextVar[object], value: object) -> _Token:
        self._watcher.will_write(place := self._place(variable))
        token = _Token(variable, place.get())
        place.set(value)
        return token

    def reset(self, variable: ContextVar[object], token: object) -> None:
        if not isinstance(token, _Token) or token.var is not variable:
            raise GraphBreak("a context variable is reset with a token from elsewhere")
        self._place(variable).set(token.before)
