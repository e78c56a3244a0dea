"""Saying what runs eagerly: a warning, or an error where that is forbidden."""

import linecache
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from zoospore._core import staging
from zoospore._core.notices import ZoosporeWarning
from zoospore._jit import faults
from zoospore._jit.frontend.terms import Terms
from zoospore._jit.frontend.tracer import Failure


class FallbackWarning(ZoosporeWarning):
    """A statement, or a whole call, could not be compiled and runs eagerly. Its results are the same.

    The message names the line and the reason, once for each line. `explain` lists all such lines of a call.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     ms.jit(lambda x: x.tolist())(Tensor([1, 2]))
        [1, 2]
        >>> caught[0].category is ms.FallbackWarning
        True
    """


class FallbackError(RuntimeError):
    """Something could not be compiled, and `fullgraph` or `ZOOSPORE_STRICT` forbids running it eagerly.

    Examples:
        >>> try:
        ...     ms.jit(lambda x: x.tolist(), fullgraph=True)(Tensor([1, 2]))
        ... except ms.FallbackError as error:
        ...     print(error)
        '<lambda>' cannot be compiled: ...
    """


def where(location: tuple[str, int]) -> str:
    source = linecache.getline(*location).strip()
    return f"{location[0]}:{location[1]}{': ' * bool(source)}{source}"


def describe(name: str, failure: Failure) -> str:
    return f"'{name}' cannot be compiled: {failure.reason}.\n  {where(failure.location)}"


class Notices:
    """What one compiled function has to say: once for each line, when the call that found it has ended."""

    def __init__(self, name: str, terms: Terms) -> None:
        self._name, self._terms = name, terms
        #: The lines that have been named, and the reasons that need no second line.
        self.said: set[object] = set()
        self._waiting: list[tuple[str, tuple[str, int]]] = []
        self._doubtful: list[tuple[Failure, Callable[[], None] | None]] = []

    def refuse_if_strict(self, failure: Failure) -> None:
        if rule := self._terms.rule:
            message = f"{describe(self._name, failure)}\nWithout {rule} it would run eagerly."
            raise FallbackError(message) from None

    def add(self, failure: Failure, is_break: bool) -> None:
        """`is_break`: the code around it is compiled."""
        if failure.is_ours:
            failure = replace(failure, reason=f"{failure.reason}. {faults.OURS}")
            if faults.are_errors():
                raise FallbackError(describe(self._name, failure))
        self.refuse_if_strict(failure)
        if failure.location in self.said or failure.reason in self.said:
            return
        self.said.add(failure.location)
        if failure.reason in self._terms.changing.values():
            self.said.add(failure.reason)
        message = (
            f"'{self._name}' has a break: {failure.reason}.\n  {where(failure.location)}\n"
            "Python runs this line on each call, with the same results. The code around it is compiled."
            if is_break
            else f"{describe(self._name, failure)}\nIt runs eagerly, with the same results."
        )
        self._waiting.append((message, failure.location))

    def add_unless_raised(self, failure: Failure, make_break: Callable[[], None] | None = None) -> None:
        """For what most likely is an error of the program's, which eager mode is about to raise."""
        self._doubtful.append((failure, make_break))

    def give(self, has_raised: bool = False) -> None:
        """Comes at the end of a call. No warning takes the place of the program's exception."""
        if self._doubtful:
            doubtful, self._doubtful = self._doubtful, []
            for failure, make_break in () if has_raised else doubtful:
                if make_break:
                    make_break()
                self.add(failure, is_break=make_break is not None)
        while self._waiting and not has_raised:
            message, location = self._waiting.pop(0)
            warnings.warn_explicit(message, FallbackWarning, *location)


@contextmanager
def eagerly() -> Iterator[None]:
    """Nothing that the block calls is compiled."""
    before, staging.state.falling_back = staging.state.falling_back, "eager"
    try:
        yield
    finally:
        staging.state.falling_back = before
