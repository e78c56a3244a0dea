"""Subword models of the `sentencepiece` library, which is optional."""

import io
from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from zoospore._core import checks
from zoospore.dataset.text._strings import TextTensorOperation
from zoospore.dataset.text._vocabulary import Filename, column_strings, lines
from zoospore.dataset.transforms._base import Array


class SentencePieceModel(IntEnum):
    """How subwords are found."""

    UNIGRAM = 0
    BPE = 1
    CHAR = 2
    WORD = 3


class SPieceTokenizerLoadType(IntEnum):
    """Where a model comes from."""

    FILE = 0
    MODEL = 1


class SPieceTokenizerOutType(IntEnum):
    """Whether a tokenizer gives pieces or their ids."""

    STRING = 0
    INT = 1


def _library() -> Any:
    try:
        import sentencepiece
    except ImportError:
        raise ImportError("SentencePiece models need a library: pip install sentencepiece") from None
    return sentencepiece


class SentencePieceVocab:
    """A trained model. Make one with a `from_*` method; `params` are options of the library's trainer."""

    def __init__(self) -> None:
        self._model = b""

    @classmethod
    def _trained(
        cls, texts: list[str], size: int, coverage: float, kind: SentencePieceModel, params: Mapping[str, Any]
    ) -> Self:
        options = {
            "vocab_size": checks.integer(cls.__name__, "vocab_size", size, 1),
            "character_coverage": checks.number_in(cls.__name__, "character_coverage", coverage, 0.98, 1),
            "model_type": SentencePieceModel(kind).name.lower(),
            "minloglevel": 2,
        }
        vocab, model = cls(), io.BytesIO()
        trainer = _library().SentencePieceTrainer
        trainer.train(sentence_iterator=iter(texts), model_writer=model, **{**options, **(params or {})})
        vocab._model = model.getvalue()
        return vocab

    @classmethod
    def from_file(
        cls,
        file_path: Filename | Sequence[Filename],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, Any],
    ) -> Self:
        """Trains on the lines of text files."""
        paths: Any = file_path if isinstance(file_path, list | tuple) else [file_path]
        texts = list(chain.from_iterable(lines(cls.__name__, path) for path in paths))
        return cls._trained(texts, vocab_size, character_coverage, model_type, params)

    @classmethod
    def from_dataset(
        cls,
        dataset: Any,
        col_names: Sequence[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, Any],
    ) -> Self:
        """Trains on the strings in columns of a data set."""
        texts = list(column_strings(cls.__name__, dataset, col_names))
        return cls._trained(texts, vocab_size, character_coverage, model_type, params)

    @classmethod
    def save_model(cls, vocab: Self, path: Filename, filename: str) -> None:
        """Writes the model into the folder `path`."""
        Path(path, filename).write_bytes(vocab._model)


class SentencePieceTokenizer(TextTensorOperation):
    """Splits a string into the pieces of a model, which `mode` is or names the file of."""

    def __init__(self, mode: str | SentencePieceVocab, out_type: SPieceTokenizerOutType) -> None:
        self._typed("mode", mode, str, Path, SentencePieceVocab)
        self.out_type = self._member("out_type", out_type, SPieceTokenizerOutType)
        model = mode._model if isinstance(mode, SentencePieceVocab) else Path(mode).read_bytes()
        self._processor = _library().SentencePieceProcessor(model_proto=model)

    def __call__(self, data: Any) -> Array:
        as_ids = self.out_type is SPieceTokenizerOutType.INT
        rows = [self._processor.encode(text, out_type=int if as_ids else str) for text in self._row(data)]
        return np.array(list(chain.from_iterable(rows)), np.int32 if as_ids else str)
