"""Eager code would take a slice for the whole, and the other ranks would wait for this one."""

from typing import NoReturn

from zoospore._jit.frontend.tracer import Failure


def refuse(name: str, failure: Failure, what: str) -> NoReturn:
    file, line = failure.location
    raise RuntimeError(
        f"'{name}' cannot run as a graph, which it must while {what} split among the ranks: "
        f"{failure.reason} ({file}:{line})."
    ) from None
