"""The base of text transforms, and those that rewrite each string."""

import re
import unicodedata
from enum import IntEnum
from typing import Any

import numpy as np

from zoospore._core import dtypes
from zoospore.dataset.transforms._base import Array, TensorOperation


class NormalizeForm(IntEnum):
    """Unicode's normal forms."""

    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


def normalized(text: str, form: NormalizeForm) -> str:
    name: Any = form.name
    return text if form is NormalizeForm.NONE else unicodedata.normalize(name, text)


def folded(text: str) -> str:
    """Unicode's NFKC_Casefold."""
    visible = compiled(r"\p{Default_Ignorable_Code_Point}").sub("", text)
    return normalized(normalized(visible, NormalizeForm.NFKC).casefold(), NormalizeForm.NFKC)


def compiled(pattern: str) -> Any:
    """A pattern in ICU's syntax, whose Unicode properties and set operations `re` lacks."""
    import regex

    pattern = re.sub(r"\\x\{(\w+)\}", lambda found: rf"\U{found[1]:0>8}", pattern)
    try:
        return regex.compile(pattern, regex.VERSION1)
    except regex.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}.") from None


def to_str(array: Array, encoding: str = "utf8") -> Array:
    """Decodes an array of bytes."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"For 'to_str', expected a NumPy array, but got {type(array)}.")
    return array if array.dtype.kind == "U" else np.char.decode(array, encoding)


def to_bytes(array: Array, encoding: str = "utf8") -> Array:
    """Encodes an array of strings."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"For 'to_bytes', expected a NumPy array, but got {type(array)}.")
    return array if array.dtype.kind == "S" else np.char.encode(array, encoding)


class TextTensorOperation(TensorOperation):
    """A transform of strings."""

    def _strings(self, data: Any) -> Array:
        array = self._input(data)
        if array.dtype.kind not in "SU" and array.size:
            raise self._refused(f"expected strings, but got {array.dtype}")
        return to_str(array) if array.size else array.astype(str)

    def _row(self, data: Any) -> list[str]:
        """One string, or a row of them, as a list."""
        array = self._strings(data)
        if array.ndim > 1:
            raise self._refused(f"expected a string or a row of them, but got shape {array.shape}")
        return list(array.ravel().tolist())


class _Rewriting(TextTensorOperation):
    def _rewritten(self, text: str) -> str:
        raise NotImplementedError

    def __call__(self, data: Any) -> Array:
        array = self._strings(data)
        return np.array(list(map(self._rewritten, array.ravel().tolist())), str).reshape(array.shape)


class CaseFold(_Rewriting):
    """Lowers the case, more thoroughly than `str.lower`, and merges compatible characters."""

    def _rewritten(self, text: str) -> str:
        return folded(text)


class NormalizeUTF8(_Rewriting):
    """Puts strings in a normal form."""

    def __init__(self, normalize_form: NormalizeForm = NormalizeForm.NFKC) -> None:
        self.normalize_form = self._member("normalize_form", normalize_form, NormalizeForm)

    def _rewritten(self, text: str) -> str:
        return normalized(text, self.normalize_form)


class RegexReplace(_Rewriting):
    """Replaces the first match of a pattern, or all. In `replace`, `$1` stands for the first group."""

    def __init__(self, pattern: str, replace: str, replace_all: bool = True) -> None:
        self.pattern = compiled(self._typed("pattern", pattern, str))
        self.replace = self._typed("replace", replace, str)
        self.replace_all = self._flag("replace_all", replace_all)

    def _replacement(self, match: Any) -> str:
        def expanded(special: re.Match[str]) -> str:
            escaped, number, name = special.groups()
            return escaped or match[name or int(number)] or ""

        return re.sub(r"\\(.)|\$(\d)|\$\{(\w+)\}", expanded, self.replace)

    def _rewritten(self, text: str) -> str:
        return str(self.pattern.sub(self._replacement, text, count=0 if self.replace_all else 1))


#: In order: entities, markup and links without their captions, then what is left of the syntax.
_WIKI_MARKUP = (
    (r"<.*>", ""),
    (r"&amp;", "&"),
    (r"&lt;", "<"),
    (r"&gt;", ">"),
    (r"<ref[^<]*</ref>|<[^>]*>", ""),
    (r"\[http:[^] ]*", "["),
    (r"\|(thumb|left|right|\d+px)|\[\[image:[^][]*\|", ""),
    (r"\[\[category:([^]|]*)[^]]*\]\]", r"[[\1]]"),
    (r"\[\[[a-z-]*:[^]]*\]\]", ""),
    (r"\[\[[^]|]*\|", "[["),
    (r"\{\{[^}]*\}\}|\{[^}]*\}|[][]", ""),
    (r"&[^;]*;|[^a-z0-9]", " "),
)
_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class FilterWikipediaXML(_Rewriting):
    """Reduces a line of a Wikipedia dump to lower-case letters and single spaces, as for the text8 corpus."""

    def _rewritten(self, text: str) -> str:
        text = text.lower()
        for pattern, replacement in _WIKI_MARKUP:
            text = re.sub(pattern, replacement, "" if "#redirect" in text else text)
        return " ".join(re.sub(r"\d", lambda digit: f" {_DIGIT_NAMES[int(digit[0])]} ", text).split())


class ToNumber(TextTensorOperation):
    """Reads the number at the start of each string."""

    def __init__(self, data_type: Any) -> None:
        self.data_type: np.dtype[Any] = np.dtype(dtypes.dtype_to_nptype(data_type))
        if self.data_type.kind not in "iuf":
            raise TypeError(f"For 'ToNumber', 'data_type' must be an int or a float, but got {data_type}.")

    def _read(self, text: str) -> float:
        is_float = self.data_type.kind == "f"
        digits = r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan" if is_float else r"\d+"
        if not (found := re.match(rf"\s*[-+]?({digits})", text, re.IGNORECASE)):
            raise self._refused(f"{text!r} is not a number")
        number = float(found[0]) if is_float else int(found[0])
        limits: Any = np.finfo(self.data_type) if is_float else np.iinfo(self.data_type)
        if not found[1].isalpha() and not int(limits.min) <= number <= int(limits.max):
            raise self._refused(f"{text!r} is out of the range of {self.data_type}")
        return number

    def __call__(self, data: Any) -> Array:
        array = self._strings(data)
        return np.array(list(map(self._read, array.ravel().tolist())), self.data_type).reshape(array.shape)
