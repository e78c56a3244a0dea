"""The logger that programs share with the framework. `GLOG_v` sets its level, from 0 (debug) to 4.

`debug`, `info`, `warning`, `error` and `critical` are the methods of a `logging.Logger`: each takes a message
and the values for its `%` fields, and writes a line to stderr with the time and the caller's place. At the
default level, 2, the first two write nothing. The root logger's handlers do not get these lines.

Examples:
    >>> ms.log.info("Epoch %d is done.", 3)
    >>> ms.log.get_log_config()["GLOG_logtostderr"]
    '1'
"""

import logging
import os

__all__ = ["critical", "debug", "error", "get_level", "get_log_config", "info", "logging", "warning"]

_LEVELS = {"0": "DEBUG", "1": "INFO", "2": "WARNING", "3": "ERROR", "4": "CRITICAL"}
_level = os.environ.get("GLOG_v", "2")  # noqa: SIM112
if _level not in _LEVELS:
    raise ValueError(f"GLOG_v must be one of {list(_LEVELS)}, but is {_level!r}.")

_handler = logging.StreamHandler()
_handler.setFormatter(logging.Formatter("[%(levelname)s] %(asctime)s [%(filename)s:%(lineno)d] %(message)s"))
_logger = logging.getLogger("zoospore.log")
_logger.addHandler(_handler)
_logger.setLevel(_LEVELS[_level])
_logger.propagate = False

debug = _logger.debug
info = _logger.info
warning = _logger.warning
error = _logger.error
critical = _logger.critical


def get_level() -> str:
    """The level, from "0" (debug) to "4" (critical)."""
    return _level


def get_log_config() -> dict[str, str]:
    """The settings, by the names of their environment variables. The log goes to stderr."""
    return {"GLOG_v": _level, "GLOG_logtostderr": "1"}


def _get_logger() -> logging.Logger:
    """Libraries call this to silence the log for a while."""
    return _logger
