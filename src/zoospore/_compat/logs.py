"""MindSpore's private `log._LogActionOnce`."""

import functools
from collections.abc import Callable
from typing import ClassVar, ParamSpec, Protocol, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


class _Logger(Protocol):
    warning: Callable[..., object]


class LogActionOnce:
    """A decorator: the warnings of the first call under `key` are logged, and those of later calls not."""

    is_logged: ClassVar[set[str]] = set()

    def __init__(self, logger: _Logger, key: str, no_warning: bool = False) -> None:
        self.logger, self.key, self.no_warning = logger, key, no_warning

    def __call__(self, function: Callable[_P, _T]) -> Callable[_P, _T]:
        @functools.wraps(function)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            warning = self.logger.warning
            if self.no_warning or self.key in self.is_logged:
                self.logger.warning = lambda *_, **__: None
            else:
                self.is_logged.add(self.key)
            try:
                return function(*args, **kwargs)
            finally:
                self.logger.warning = warning

        return call
