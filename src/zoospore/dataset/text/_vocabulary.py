"""Tables from tokens to ids and to vectors."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self, TextIO

import numpy as np

from zoospore._core import checks, dtypes
from zoospore.dataset import _checks
from zoospore.dataset.text._strings import TextTensorOperation, to_str
from zoospore.dataset.transforms._base import Array

Filename = str | os.PathLike[str]


class RepeatedTokenError(RuntimeError, ValueError):
    """MindSpore raises the first for a file, and the second for a list."""


@contextmanager
def _opened(operator: str, path: Filename, newline: str | None = None) -> Iterator[TextIO]:
    if not os.path.isfile(_checks.typed(operator, "the file", path, str, os.PathLike)):
        raise _checks.PipelineError(f"For '{operator}', the file '{path}' does not exist.")
    try:
        with open(path, encoding="utf-8-sig", newline=newline) as file:
            yield file
    except UnicodeDecodeError as error:
        raise ValueError(f"For '{operator}', the file '{path}' is not in UTF-8: {error.reason}.") from None


def lines(operator: str, path: Filename) -> Iterator[str]:
    """The lines of a UTF-8 file that are not blank, without a byte order mark or line ends."""
    with _opened(operator, path) as file:
        yield from (line.removesuffix("\n") for line in file if not line.isspace())


def _token_lines(path: Filename) -> list[str]:
    """Every line, since its number is an id. Among line feeds, a lone carriage return may be a token."""
    with _opened("Vocab", path, newline="") as file:
        content = file.read()
    found = content.split("\n" if "\n" in content else "\r")
    if not found[-1]:
        found.pop()
    keeps_returns = bool(found) and not found[0].endswith("\r")
    return [line if line == "\r" and keeps_returns else line.removesuffix("\r") for line in found]


def _joined(words: Sequence[str], special: Sequence[str] | None, special_first: bool) -> list[str]:
    if isinstance(words, str) or isinstance(special, str):
        raise TypeError("For 'Vocab', 'word_list' and 'special_tokens' must be lists of strings.")
    first = _checks.flag("Vocab", "special_first", special_first)
    return [*(special or ()), *words] if first else [*words, *(special or ())]


def column_strings(operator: str, dataset: Any, columns: str | Sequence[str] | None) -> Iterator[str]:
    """Every string in some columns of a data set; by default in all."""
    names = [columns] if isinstance(columns, str) else columns
    for row in dataset.create_dict_iterator(num_epochs=1, output_numpy=True):
        for name in names or row:
            array = np.asarray(row[_checks.column(operator, name, row)])
            if array.dtype.kind not in "SU":
                raise RuntimeError(f"For '{operator}', the column '{name}' holds {array.dtype}, not strings.")
            yield from to_str(array).ravel().tolist()


def _one_or_list(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else results


class Vocab:
    """Tokens and their ids. Make one with a `from_*` method."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self._tokens: dict[int, str] = {}

    @classmethod
    def from_dict(cls, word_dict: Mapping[str, int]) -> Self:
        """The given ids."""
        if not isinstance(word_dict, Mapping) or not all(isinstance(word, str) for word in word_dict):
            raise TypeError("For 'Vocab', expected a dict from strings to ints, or a list of strings.")
        vocab = cls()
        vocab._ids = {word: checks.integer("Vocab", "an id", at, 0) for word, at in word_dict.items()}
        vocab._tokens = {at: word for word, at in vocab._ids.items()}
        return vocab

    @classmethod
    def from_list(
        cls, word_list: Sequence[str], special_tokens: Sequence[str] | None = None, special_first: bool = True
    ) -> Self:
        """Ids from zero, with the special tokens before or after the others."""
        words = _joined(word_list, special_tokens, special_first)
        if repeated := [word for word, count in Counter(words).items() if count > 1]:
            raise ValueError(f"For 'Vocab', the token {repeated[0]!r} is given more than once.")
        return cls.from_dict({word: at for at, word in enumerate(words)})

    @classmethod
    def from_file(
        cls,
        file_path: Filename,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """One token from each of the first `vocab_size` lines, up to any character of `delimiter`.

        An empty line takes up an id like any other, unless no token follows it.
        """
        count = None if vocab_size in (None, -1) else checks.integer("Vocab", "vocab_size", vocab_size, 0)
        words = _token_lines(file_path)[:count]
        while words and not words[-1] and (special_first or not special_tokens):
            words.pop()
        if _checks.typed("Vocab", "delimiter", delimiter, str):
            end = re.compile(f"[{re.escape(delimiter)}]")
            words = [end.split(word, maxsplit=1)[0] for word in words]
        ids: dict[str, int] = {}
        for at, word in enumerate(_joined(words, special_tokens, special_first)):
            if ids.setdefault(word, at) != at and word:
                raise RepeatedTokenError(
                    f"For 'Vocab', the token {word!r} of '{file_path}' is given more than once: "
                    f"it would have the ids {ids[word]} and {at}."
                )
        return cls.from_dict(ids)

    @classmethod
    def from_dataset(
        cls,
        dataset: Any,
        columns: str | Sequence[str] | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """The `top_k` tokens whose counts are in `freq_range`, the most frequent first, then by spelling."""
        low, high = freq_range or (None, None)
        least, most = low or 0, np.inf if high is None else high
        if not 0 <= least <= most:
            raise ValueError(f"For 'Vocab', 'freq_range' must be (min, max), but got {freq_range}.")
        kept = None if top_k is None else checks.integer("Vocab", "top_k", top_k, 1)
        counts = Counter(column_strings("Vocab", dataset, columns))
        for token in special_tokens or ():
            del counts[token]
        ranked = sorted((-count, word) for word, count in counts.items() if least <= count <= most)
        return cls.from_list([word for _, word in ranked[:kept]], special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        """The ids by token."""
        return dict(self._ids)

    def tokens_to_ids(self, tokens: str | Sequence[str] | Array) -> Any:
        """The id of a token, or a list of ids for several. An unknown token has -1."""
        words = [tokens] if isinstance(tokens, str) else np.ravel(np.asarray(tokens, object)).tolist()
        if not all(isinstance(word, str) for word in words):
            raise TypeError(f"For 'tokens_to_ids', expected strings, but got {tokens!r}.")
        return _one_or_list([self._ids.get(word, -1) for word in words])

    def ids_to_tokens(self, ids: int | Sequence[int] | Array) -> Any:
        """The token of an id, or a list of tokens for several. An unknown id has the empty one."""
        return _one_or_list(
            [self._tokens.get(at, "") for at in checks.integers("ids_to_tokens", "ids", ids, 0)]
        )


class Lookup(TextTensorOperation):
    """Tokens as their ids."""

    def __init__(self, vocab: Vocab, unknown_token: str | None = None, data_type: Any = dtypes.int32) -> None:
        self.vocab: Vocab = self._typed("vocab", vocab, Vocab)
        self.unknown_token, self.data_type = unknown_token, dtypes.dtype_to_nptype(data_type)
        if unknown_token is not None and self._typed("unknown_token", unknown_token, str) not in vocab._ids:
            raise self._refused(f"the unknown token {unknown_token!r} is not in the vocabulary")

    def __call__(self, data: Any) -> Array:
        array, table = self._strings(data), self.vocab._ids
        tokens, unknown = (
            array.ravel().tolist(),
            None if self.unknown_token is None else table[self.unknown_token],
        )
        ids = [table.get(token, unknown) for token in tokens]
        if unknown is None and None in ids:
            raise self._refused(f"{tokens[ids.index(None)]!r} is not in the vocabulary. Set 'unknown_token'")
        try:
            return np.array(ids, self.data_type).reshape(array.shape)
        except OverflowError:
            raise self._refused(f"an id of {tokens} does not fit {np.dtype(self.data_type)}") from None


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text))


def _entry(line: str, size: int) -> tuple[str, list[str]]:
    """The token and the numbers. Some published files have tokens that hold spaces, or are one."""
    fields = list(filter(None, line.replace("\t", " ").split(" ")))
    if len(fields) == size and line[0] in " \t":
        return line[0], fields
    start = max(len(fields) - size, 1) if size else 1
    if any(map(_is_number, fields[1:start])):
        start = 1
    return " ".join(fields[:start]), fields[start:]


class Vectors:
    """Word vectors. Load them with `from_file`."""

    def __init__(self) -> None:
        self._vectors: dict[str, Array] = {}
        self._size = 0

    @classmethod
    def from_file(cls, file_path: Filename, max_vectors: int | None = None) -> Self:
        """Reads lines of a token and its numbers. A first line with the two sizes is skipped.

        Of several lines with one token, the first counts.
        """
        name, table = cls.__name__, cls()
        limit = None if max_vectors is None else checks.integer(name, "max_vectors", max_vectors, 0)
        count = 0
        for at, line in enumerate(lines(name, file_path)):
            token, numbers = _entry(line, table._size)
            if not at and len(numbers) == 1 and token.isdigit() and numbers[0].isdigit():
                continue
            table._size = table._size or max(len(numbers), 1)
            try:
                table._vectors.setdefault(token, np.array(numbers, np.float32).reshape(table._size))
            except ValueError:
                raise RuntimeError(
                    f"For '{name}', the line of {token[:50]!r} in '{file_path}' must hold {table._size} "
                    f"numbers after the token, separated by spaces, but it is {line[:100]!r}."
                ) from None
            if (count := count + 1) == limit:
                break
        if not table._size:
            raise RuntimeError(f"For '{name}', there are no vectors in '{file_path}'.")
        return table

    def _find(self, token: str) -> Array | None:
        return self._vectors.get(token)


class GloVe(Vectors):
    """Vectors from a file of GloVe."""


class FastText(Vectors):
    """Vectors from a `.vec` file of fastText."""


class CharNGram(Vectors):
    """Vectors of runs of two to four characters. That of a word is the mean over its runs."""

    def _find(self, token: str) -> Array | None:
        parts = ["#BEGIN#", *token, "#END#"]
        keys = [
            f"{n}gram-{''.join(parts[at : at + n])}" for n in (2, 3, 4) for at in range(len(parts) - n + 1)
        ]
        found = [self._vectors[key] for key in keys if key in self._vectors]
        return np.mean(found, 0) if found else None


class ToVectors(TextTensorOperation):
    """Tokens as their vectors. An unknown one gets `unk_init`, by default zeros."""

    def __init__(
        self, vectors: Vectors, unk_init: Sequence[float] | None = None, lower_case_backup: bool = False
    ) -> None:
        self.vectors: Vectors = self._typed("vectors", vectors, Vectors)
        unknown = self._numbers("unk_init", unk_init, (vectors._size,)) if unk_init else [0] * vectors._size
        self.unk_init = np.array(unknown, np.float32)
        self.lower_case_backup = self._flag("lower_case_backup", lower_case_backup)

    def _vector(self, token: str) -> Array:
        found = self.vectors._find(token)
        if found is None and self.lower_case_backup:
            found = self.vectors._find(token.lower())
        return self.unk_init if found is None else found

    def __call__(self, data: Any) -> Array:
        rows = np.array(list(map(self._vector, self._row(data))), np.float32).reshape(-1, len(self.unk_init))
        return rows[0] if len(rows) == 1 else rows
