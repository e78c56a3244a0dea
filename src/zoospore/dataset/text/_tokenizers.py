"""Tokenizers that split by rules, and WordPiece."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from zoospore.dataset.text._strings import NormalizeForm, TextTensorOperation, compiled, folded, normalized
from zoospore.dataset.text._vocabulary import Vocab
from zoospore.dataset.transforms._base import Array

#: A token, and where it starts and ends in its text, in bytes of UTF-8.
Token = tuple[str, int, int]

_SPECIAL = r"\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\]"
#: Punctuation, ASCII's symbols and Chinese characters, each of which BERT takes as a word.
_STANDALONE = (
    r"[\p{P}!-/:-@\[-`\{-~\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df"
    r"\U0002a700-\U0002ceaf\U0002f800-\U0002fa1f]"
)
_SCRIPTS = (
    "Common Latin Han Hiragana Katakana Hangul Bopomofo Cyrillic Greek Arabic Hebrew Thai Lao Khmer Myanmar "
    "Tibetan Mongolian Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam Sinhala "
    "Armenian Georgian Ethiopic Syriac Thaana Cherokee Canadian_Aboriginal Yi Tifinagh Braille Inherited"
)


def located(pieces: Iterable[str]) -> list[Token]:
    """The pieces that a text consists of, with their places."""
    texts = list(pieces)
    edges = list(accumulate((len(text.encode()) for text in texts), initial=0))
    return list(zip(texts, edges, edges[1:], strict=False))


def _split(text: str, delimiter: Any, is_kept: Callable[[str], Any]) -> list[Token]:
    pieces, done = [], 0
    for match in delimiter.finditer(text):
        pieces += [text[done : match.start()], match[0]]
        done = match.end()
    tokens = enumerate(located([*pieces, text[done:]]))
    return [token for at, token in tokens if token[0] and (at % 2 == 0 or is_kept(token[0]))]


@cache
def _script(character: str) -> str | None:
    return next(
        (name for name in _SCRIPTS.split() if compiled(rf"\p{{Script={name}}}").match(character)), None
    )


class Tokenizer(TextTensorOperation):
    """Gives the tokens of a string; `with_offsets`, also the bytes where they start and end."""

    def __init__(self, with_offsets: bool = False) -> None:
        self.with_offsets = self._flag("with_offsets", with_offsets)

    def _tokens(self, text: str) -> Iterable[Token]:
        raise NotImplementedError

    def __call__(self, data: Any) -> Any:
        tokens = [token for text in self._row(data) for token in self._tokens(text)]
        texts, starts, ends = zip(*(tokens or [("", 0, 0)]), strict=True)
        if self.with_offsets:
            return np.array(texts, str), np.array(starts, np.uint32), np.array(ends, np.uint32)
        return np.array(texts, str)


class WhitespaceTokenizer(Tokenizer):
    """Splits at white space."""

    def _tokens(self, text: str) -> Iterable[Token]:
        return _split(text, re.compile(r"[^\S\x1c-\x1f]+"), lambda _: False)


class UnicodeCharTokenizer(Tokenizer):
    """Splits into characters."""

    def _tokens(self, text: str) -> Iterable[Token]:
        return located(text)


class UnicodeScriptTokenizer(Tokenizer):
    """Splits where the script changes, and around white space."""

    def __init__(self, keep_whitespace: bool = False, with_offsets: bool = False) -> None:
        super().__init__(with_offsets)
        self.keep_whitespace = self._flag("keep_whitespace", keep_whitespace)

    def _tokens(self, text: str) -> Iterable[Token]:
        runs = groupby(text, lambda character: character.isspace() or _script(character))
        tokens = located("".join(run) for _, run in runs)
        return [token for token in tokens if self.keep_whitespace or not token[0].isspace()]


class RegexTokenizer(Tokenizer):
    """Splits at a pattern. A delimiter that matches `keep_delim_pattern` is a token too."""

    def __init__(self, delim_pattern: str, keep_delim_pattern: str = "", with_offsets: bool = False) -> None:
        super().__init__(with_offsets)
        self.delim_pattern = compiled(self._typed("delim_pattern", delim_pattern, str))
        self.keep_delim_pattern = compiled(self._typed("keep_delim_pattern", keep_delim_pattern, str))

    def _tokens(self, text: str) -> Iterable[Token]:
        return _split(text, self.delim_pattern, self.keep_delim_pattern.fullmatch)


class BasicTokenizer(Tokenizer):
    """BERT's split into words. `lower_case` also strips accents. Offsets are those of the normalized text."""

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.lower_case = self._flag("lower_case", lower_case)
        self.keep_whitespace = self._flag("keep_whitespace", keep_whitespace)
        self.normalization_form = self._member("normalization_form", normalization_form, NormalizeForm)
        self.preserve_unused_token = self._flag("preserve_unused_token", preserve_unused_token)
        self._delimiter = compiled((_SPECIAL + "|" if preserve_unused_token else "") + rf"\s+|{_STANDALONE}")
        self._accents, self._controls = compiled(r"\p{Mn}"), compiled(r"[\p{Cc}\p{Cf}]")

    def _cleaned(self, text: str) -> str:
        if not self.lower_case:
            return normalized(text, self.normalization_form)
        parts = re.split(f"({_SPECIAL})", text) if self.preserve_unused_token else [text]
        parts[::2] = map(folded, parts[::2])
        return str(self._accents.sub("", normalized("".join(parts), NormalizeForm.NFD)))

    def _tokens(self, text: str) -> Iterable[Token]:
        text = self._controls.sub(" ", self._cleaned(text))
        return _split(text, self._delimiter, lambda found: self.keep_whitespace or not found.isspace())


class WordpieceTokenizer(Tokenizer):
    """Splits words into the longest pieces of a vocabulary. With `unknown_token=""` unknown words stay."""

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.vocab: Vocab = self._typed("vocab", vocab, Vocab)
        self.suffix_indicator = self._typed("suffix_indicator", suffix_indicator, str)
        self.max_bytes_per_token = self._integer("max_bytes_per_token", max_bytes_per_token, 0)
        self.unknown_token = self._typed("unknown_token", unknown_token, str)

    def _pieces(self, word: str) -> list[str] | None:
        pieces: list[str] = []
        while word:
            prefix = self.suffix_indicator if pieces else ""
            end = next(
                (end for end in range(len(word), 0, -1) if prefix + word[:end] in self.vocab._ids), None
            )
            if end is None:
                return None
            pieces.append(word[:end])
            word = word[end:]
        return pieces

    def _tokens(self, text: str) -> Iterable[Token]:
        size = len(text.encode())
        if size > self.max_bytes_per_token or (pieces := self._pieces(text)) is None:
            return [(self.unknown_token or text, 0, size)]
        return [
            ((self.suffix_indicator if start else "") + piece, start, end)
            for piece, start, end in located(pieces)
        ]


class BertTokenizer(WordpieceTokenizer):
    """`BasicTokenizer`, then `WordpieceTokenizer`."""

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(vocab, suffix_indicator, max_bytes_per_token, unknown_token, with_offsets)
        self._words = BasicTokenizer(lower_case, keep_whitespace, normalization_form, preserve_unused_token)

    def _tokens(self, text: str) -> Iterator[Token]:
        for word, offset, _ in self._words._tokens(text):
            for piece, start, end in super()._tokens(word):
                yield piece, offset + start, offset + end


class PythonTokenizer(TextTensorOperation):
    """Splits by a function from a string to a list of strings."""

    def __init__(self, tokenizer: Callable[[str], Sequence[str]]) -> None:
        (self.tokenizer,) = self._transforms([tokenizer])

    def __call__(self, data: Any) -> Array:
        array = self._strings(data)
        rows = [self.tokenizer(text) for text in array.ravel().tolist()]
        return np.array(rows[0] if array.ndim == 0 else rows, str)
