"""Vocabularies, tokenizers and other transforms of text."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.dataset.text._jieba import JiebaMode, JiebaTokenizer
from zoospore.dataset.text._sentencepiece import (
    SPieceTokenizerLoadType, SPieceTokenizerOutType, SentencePieceModel, SentencePieceTokenizer,
    SentencePieceVocab,
)
from zoospore.dataset.text._sequences import AddToken, Ngram, SlidingWindow, Truncate, TruncateSequencePair
from zoospore.dataset.text._strings import (
    CaseFold, FilterWikipediaXML, NormalizeForm, NormalizeUTF8, RegexReplace, TextTensorOperation, ToNumber,
    to_bytes, to_str,
)
from zoospore.dataset.text._tokenizers import (
    BasicTokenizer, BertTokenizer, PythonTokenizer, RegexTokenizer, UnicodeCharTokenizer,
    UnicodeScriptTokenizer, WhitespaceTokenizer, WordpieceTokenizer,
)
from zoospore.dataset.text._vocabulary import CharNGram, FastText, GloVe, Lookup, ToVectors, Vectors, Vocab

__all__ = [
    "AddToken", "BasicTokenizer", "BertTokenizer", "CaseFold", "CharNGram", "FastText", "FilterWikipediaXML",
    "GloVe", "JiebaMode", "JiebaTokenizer", "Lookup", "Ngram", "NormalizeForm", "NormalizeUTF8",
    "PythonTokenizer", "RegexReplace", "RegexTokenizer", "SPieceTokenizerLoadType", "SPieceTokenizerOutType",
    "SentencePieceModel", "SentencePieceTokenizer", "SentencePieceVocab", "SlidingWindow",
    "TextTensorOperation", "ToNumber", "ToVectors", "Truncate", "TruncateSequencePair",
    "UnicodeCharTokenizer", "UnicodeScriptTokenizer", "Vectors", "Vocab", "WhitespaceTokenizer",
    "WordpieceTokenizer", "to_bytes", "to_str",
]
# fmt: on
