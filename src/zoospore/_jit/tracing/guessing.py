"""Runs an operator again with other guesses about unknown sizes, if it refuses the first ones.

That is how a trace learns that two sizes have to be equal, or that one has to fit into another.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from zoospore._core.staging import GraphBreak
from zoospore._graph.ir import operators as ops
from zoospore._graph.sizes.assumptions import NEEDED
from zoospore._graph.sizes.unknowns import Claim

if TYPE_CHECKING:
    from zoospore._jit.tracing.recorder import Recorder

_T = TypeVar("_T")
_MOST_ATTEMPTS = 24


def _suspects(doubts: list[Claim], error: BaseException) -> list[Claim]:
    """The latest first. An operator that cannot be traced for a symbol might be for 1, but to no purpose."""
    ordinary = [claim for claim in reversed(doubts) if not claim.excludes_only_small_sizes]
    ones = [claim for claim in reversed(doubts) if claim.excludes_one]
    return ordinary if isinstance(error, GraphBreak) else [*ordinary, *ones]


class _Search(Generic[_T]):
    def __init__(self, recorder: Recorder, run: Callable[[], _T], start: int, changes: int) -> None:
        self._recorder, self._run, self._start, self._changes = recorder, run, start, changes
        self._left = _MOST_ATTEMPTS

    def _drop_checks(self) -> None:
        nodes = self._recorder.scope.builder.nodes
        nodes[self._start :] = [node for node in nodes[self._start :] if node.op is not ops.ASSUME]

    def result(self, error: BaseException) -> _T:
        """If no guess will do, the error is the program's own only if any size would cause it."""
        nodes = self._recorder.scope.builder.nodes
        first = [node for node in nodes[self._start :] if node.op is ops.ASSUME]
        is_sure = all(claim.excludes_only_small_sizes for claim in self._recorder.guesses.doubts)
        try:
            return self._after(error, frozenset())
        except Exception:
            self._drop_checks()
            nodes += first
            if is_sure:
                raise
            raise GraphBreak(f"{NEEDED} ({error})") from None

    def _after(self, error: BaseException, known: frozenset[object]) -> _T:
        """Only a guess that was not `known` before shows that the last revision was a step forward."""
        guesses = self._recorder.guesses
        new = {claim.key: claim for claim in guesses.doubts if claim.key not in known}
        for claim in _suspects([*new.values()], error):
            if not self._left or self._recorder.changes != self._changes:
                break
            self._drop_checks()
            guesses.doubts, self._left = [], self._left - 1
            try:
                with guesses.revising(claim):
                    try:
                        return self._run()
                    except (Exception, GraphBreak) as another:
                        return self._after(another, known.union(new))
            except (Exception, GraphBreak):
                continue
        raise error


def operating(recorder: Recorder, function: Callable[..., _T], /, *args: object, **kwargs: object) -> _T:
    """Calls one of our operators. One that has written, or has called another in this way, runs only once."""
    start, changes = len(recorder.scope.builder.nodes), recorder.changes
    recorder.guesses.doubts.clear()
    try:
        return function(*args, **kwargs)
    except (Exception, GraphBreak) as error:
        if not recorder.guesses.doubts:
            raise
        return _Search(recorder, partial(function, *args, **kwargs), start, changes).result(error)
    finally:
        recorder.changes += 1
