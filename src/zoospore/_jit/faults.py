"""Errors of the compiler itself. They cost a program its speed and a warning, and never its result."""

import os
import traceback

from zoospore._core.notices import PACKAGE_FOLDER

#: Where the compiler's code lies, and what it names the code that it generates.
FILES = ("<zoospore", *(os.path.join(PACKAGE_FOLDER, name, "") for name in ("_jit", "_graph")))
OURS = "The fault is zoospore's, not this program's; please report it"


def is_strict() -> bool:
    return os.environ.get("ZOOSPORE_STRICT", "0") not in ("", "0")


def are_errors() -> bool:
    return is_strict() or os.environ.get("ZOOSPORE_VERIFY") == "1"


def comes_from_compiler(error: BaseException) -> bool:
    """It may still be the program's: the compiler makes the program's calls, and checks its shapes."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return bool(frames) and frames[-1].f_code.co_filename.startswith(FILES)


def is_fault(error: BaseException) -> bool:
    """Whether an exception in a trace is surely none of the program's."""
    return isinstance(error, AssertionError | NameError) and comes_from_compiler(error)


def reason_for(error: Exception) -> str:
    """Why a call runs eagerly after this error. Where faults are errors, it is raised instead."""
    if are_errors() or isinstance(error, MemoryError | Warning):
        raise error
    return f"the compiler raised {type(error).__name__}: {error}. {OURS}"
