"""MindSpore's exceptions for the arguments of MindRecord's classes. Each is also one of Python's."""

__all__ = [
    "MRMDefineCategoryError",
    "MRMDefineIndexError",
    "MRMInvalidSchemaError",
    "MindRecordException",
    "ParamTypeError",
    "ParamValueError",
]


class MindRecordException(Exception):
    """The base of the others."""


class ParamTypeError(MindRecordException, TypeError):
    """An argument is of the wrong type."""


class ParamValueError(MindRecordException, ValueError):
    """An argument is out of range."""


class MRMInvalidSchemaError(MindRecordException, ValueError):
    """A schema is malformed."""


class MRMDefineIndexError(MindRecordException, ValueError):
    """A field cannot be indexed."""


class MRMDefineCategoryError(MindRecordException, ValueError):
    """A field is not indexed, so it has no categories."""
