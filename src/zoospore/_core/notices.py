"""Warnings that point at the user's line."""

import sys
import warnings
from pathlib import Path
from types import FrameType

import torch

PACKAGE_FOLDER = str(Path(__file__).parent.parent / "_")[:-1]
_LIBRARY_FILES = (PACKAGE_FOLDER, str(Path(torch.__file__).parent / "_")[:-1], "<zoospore")
#: Standard modules that call the program's code for it.
_GO_BETWEENS = ("collections", "collections.abc", "contextlib", "dataclasses", "functools")
_said: set[str] = set()


class ZoosporeWarning(UserWarning):
    """The program runs, but not quite as it asked to. This is the base of zoospore's own warnings.

    One points at the program's line, and the same message is not repeated. Python's `warnings` filters can
    hide them or make them errors.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("error", ms.ZoosporeWarning)
        ...     ms.load_param_into_net(nn.PReLU(), {})
        Traceback (most recent call last):
        zoospore...ZoosporeWarning: 1 of 1 Parameters were not loaded, such as 'w'.
    """


def is_user_file(name: str) -> bool:
    return not name.startswith(_LIBRARY_FILES)


def is_user_frame(frame: FrameType) -> bool:
    return is_user_file(frame.f_code.co_filename) and frame.f_globals.get("__name__") not in _GO_BETWEENS


def user_location() -> tuple[str, int]:
    """The file and line of the innermost frame that is not a library's."""
    frame = sys._getframe(1)
    while frame.f_back is not None and not is_user_frame(frame):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def warn_once(message: str) -> None:
    if message not in _said:
        _said.add(message)
        warnings.warn_explicit(message, ZoosporeWarning, *user_location())
