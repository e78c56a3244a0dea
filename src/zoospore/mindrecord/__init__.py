"""Reading and writing MindRecord files."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._formats.mindrecord.encryption import set_dec_mode, set_enc_key, set_enc_mode
from zoospore._formats.mindrecord.errors import (
    MRMDefineCategoryError, MRMDefineIndexError, MRMInvalidSchemaError, MindRecordException, ParamTypeError,
    ParamValueError,
)
from zoospore._formats.mindrecord.writing import FAILED, FileWriter, SUCCESS
from zoospore.mindrecord._converters import (
    Cifar100ToMR, Cifar10ToMR, CsvToMR, ImageNetToMR, MnistToMR, TFRecordToMR,
)
from zoospore.mindrecord._readers import FileReader, MindPage

__all__ = [
    "Cifar100ToMR", "Cifar10ToMR", "CsvToMR", "FAILED", "FileReader", "FileWriter", "ImageNetToMR",
    "MRMDefineCategoryError", "MRMDefineIndexError", "MRMInvalidSchemaError", "MindPage",
    "MindRecordException", "MnistToMR", "ParamTypeError", "ParamValueError", "SUCCESS", "TFRecordToMR",
    "set_dec_mode", "set_enc_key", "set_enc_mode",
]
# fmt: on
