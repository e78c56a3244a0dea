"""Splitting Chinese into words, by a dictionary and a hidden Markov model in the files of cppjieba."""

import math
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from itertools import groupby

from zoospore.dataset.text._tokenizers import Token, Tokenizer, located
from zoospore.dataset.text._vocabulary import Filename, lines

#: A character begins a word, ends it, is in its middle or is a word by itself.
_STATES = range(4)
_END, _SINGLE = 1, 3
_IMPOSSIBLE = -3.14e100
_SEPARATORS = re.compile("([ \t\n\uff0c\u3002])")
_USER_ENTRY = re.compile(r"(.+?)(?:\s+(\d+))?(?:\s+[a-z]+)?$")
_ASCII_WORDS = re.compile(r"([a-zA-Z][a-zA-Z0-9]*|[0-9][0-9.]*|[\x00-\x7f])")


class JiebaMode(IntEnum):
    """MP splits by the dictionary, HMM by the model, and MIX gives the model what the dictionary leaves."""

    MIX = 0
    MP = 1
    HMM = 2


class _MarkovModel:
    def __init__(self, path: Filename) -> None:
        rows = [line.strip() for line in lines("JiebaTokenizer", path) if not line.startswith("#")]
        if len(rows) < 9:
            raise RuntimeError(
                f"For 'JiebaTokenizer', '{path}' is not a model: it has {len(rows)} of 9 rows."
            )
        self.starts, *self.transitions = (list(map(float, row.split())) for row in rows[:5])
        self.emissions = [{item[0]: float(item[2:]) for item in row.split(",")} for row in rows[5:9]]

    def words(self, text: str) -> Iterator[str]:
        for at, part in enumerate(_ASCII_WORDS.split(text)):
            if at % 2:
                yield part
            elif part:
                yield from self._most_likely(part)

    def _most_likely(self, text: str) -> Iterator[str]:
        """Viterbi's algorithm."""
        scores, origins = self.starts, list[list[int]]()
        for at, character in enumerate(text):
            if at:
                best = [max((scores[a] + self.transitions[a][b], -a) for a in _STATES) for b in _STATES]
                scores = [score for score, _ in best]
                origins.append([-origin for _, origin in best])
            scores = [scores[state] + self.emissions[state].get(character, _IMPOSSIBLE) for state in _STATES]
        states = [_END if scores[_END] >= scores[_SINGLE] else _SINGLE]
        for origin in reversed(origins):
            states.append(origin[states[-1]])
        start = 0
        for end, state in enumerate(reversed(states), 1):
            if state in (_END, _SINGLE):
                yield text[start:end]
                start = end


class JiebaTokenizer(Tokenizer):
    """Splits Chinese text into words."""

    def __init__(
        self,
        hmm_path: Filename,
        mp_path: Filename,
        mode: JiebaMode = JiebaMode.MIX,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.mode, self._model = self._member("mode", mode, JiebaMode), _MarkovModel(hmm_path)
        try:
            counts = {word: float(count) for word, count, *_ in map(str.split, lines(self._name, mp_path))}
            self._total, self._median = sum(counts.values()), statistics.median_high(counts.values())
        except ValueError:
            raise self._refused(f"each line of '{mp_path}' must hold a word and its count") from None
        self._weights = {word: math.log(count / self._total) for word, count in counts.items() if count}
        self._lightest, self._longest = min(self._weights.values()), max(map(len, counts))

    def add_word(self, word: str, freq: int | None = None) -> None:
        """Adds a word to the dictionary, by default with the median count."""
        count = self._integer("freq", freq or 0, 0) or self._median
        self._weights[self._typed("word", word, str)] = math.log(count / self._total)
        self._longest = max(self._longest, len(word))

    def add_dict(self, user_dict: Filename | Mapping[str, int]) -> None:
        """Adds words with their counts, from a dict or from a file of lines `word [count] [tag]`."""
        if not isinstance(user_dict, Mapping):
            found = (_USER_ENTRY.findall(line.strip())[0] for line in lines(self._name, user_dict))
            user_dict = {word: int(count or 0) for word, count in found}
        for word, freq in user_dict.items():
            self.add_word(word, freq)

    def _dictionary_words(self, text: str) -> Iterator[str]:
        """The split with the highest product of the words' frequencies."""
        scores, ends = [0.0] * (len(text) + 1), list(range(1, len(text) + 1))
        for start in reversed(range(len(text))):
            scores[start] = self._weights.get(text[start], self._lightest) + scores[start + 1]
            for end in range(start + 2, min(start + self._longest, len(text)) + 1):
                if (score := self._weights.get(text[start:end], -math.inf) + scores[end]) > scores[start]:
                    scores[start], ends[start] = score, end
        start = 0
        while start < len(text):
            yield text[start : ends[start]]
            start = ends[start]

    def _words(self, text: str) -> Iterator[str]:
        if self.mode is JiebaMode.HMM:
            yield from self._model.words(text)
            return
        for lone, words in groupby(self._dictionary_words(text), lambda word: len(word) == 1):
            run = list(words)
            yield from self._model.words("".join(run)) if lone and self.mode is JiebaMode.MIX else run

    def _tokens(self, text: str) -> Iterable[Token]:
        return located(word for part in _SEPARATORS.split(text) for word in self._words(part))
