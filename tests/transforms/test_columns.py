"""The values that transforms of labels and of text give."""

from pathlib import Path

import numpy as np
import pytest
from transforms.cases import built

import zoospore.dataset as ds
from zoospore.dataset import text

VOCAB = "text.Vocab.from_list(['un', '##fit', 'cafe', '!', '[SEP]'], ['[UNK]'])"
JIEBA = "text.JiebaTokenizer('words.hmm', 'words.dict', text.JiebaMode.MP)"


@pytest.mark.parametrize(
    ("source", "given", "expected"),
    [
        ("transforms.OneHot(3)", [2, 0], [[0, 0, 1], [1, 0, 0]]),
        ("transforms.OneHot(2, 0.5)", [1, 0], [[0.25, 0.75], [0.75, 0.25]]),
        ("transforms.PadEnd([None, 3], 9)", [[1], [2]], [[1, 9, 9], [2, 9, 9]]),
        ("transforms.PadEnd([2], '<pad>')", ["a"], ["a", "<pad>"]),
        ("transforms.Slice([1, 0], slice(1, None))", [[1, 2], [3, 4]], [[4], [2]]),
        ("transforms.Mask(transforms.Relational.LT, 2)", [1, 2], [True, False]),
        ("transforms.Concatenate(append=np.array([3]))", [1], [1, 3]),
        ("transforms.Unique()", [5, 2, 5], ([5, 2], [0, 1, 0], [2, 1])),
        ("transforms.TypeCast(ms.int32)", [1.9], [1]),
        ("text.WhitespaceTokenizer(True)", " \xe9t\xe9\tin", (["\xe9t\xe9", "in"], [1, 7], [6, 9])),
        ("text.UnicodeCharTokenizer()", "北a".encode(), ["北", "a"]),
        ("text.UnicodeScriptTokenizer()", "ab北京, c", ["ab", "北京", ",", "c"]),
        ("text.RegexTokenizer('[ ,]', ',')", "a, b", ["a", ",", "b"]),
        ("text.BasicTokenizer()", "[MASK] isn't北京", ["[MASK]", "isn", "'", "t", "北", "京"]),
        (
            f"text.BertTokenizer({VOCAB}, lower_case=True)",
            "Unfit CAF\xc9![SEP]x",
            ["un", "##fit", "cafe", "!", "[SEP]", "[UNK]"],
        ),
        (f"text.WordpieceTokenizer({VOCAB}, with_offsets=True)", "unfit", (["un", "##fit"], [0, 2], [2, 5])),
        (f"text.Lookup({VOCAB}, '[UNK]')", [["cafe", "tea"]], [[3, 0]]),
        (JIEBA, "北京大学生", ["北京", "大学生"]),
        ("text.CaseFold()", "Stra\xdfe", "strasse"),
        ("text.RegexReplace(r'(\\d)(\\w)', '$2$1')", ["1a 2b", "c"], ["a1 b2", "c"]),
        ("text.FilterWikipediaXML()", "The [[Red fox|Fox]] {{cite}} has 4 legs.", "the fox has four legs"),
        ("text.ToNumber(ms.int64)", ["9007199254740993"], [9007199254740993]),
        ("text.Ngram(2, ('_', 5))", ["a", "b"], ["_ a", "a b"]),
        ("text.SlidingWindow(2)", [1, 2, 3], [[1, 2], [2, 3]]),
        ("text.AddToken('<s>')", [["a"], ["b"]], [["<s>", "a"], ["<s>", "b"]]),
        (
            "text.ToVectors(text.GloVe.from_file('vectors.txt', 2), None, True)",
            ["Fox", "sky"],
            [[3, 4], [0, 0]],
        ),
    ],
)
def test_values(source, given, expected):
    result = built("zoospore", source)(np.array(given))
    assert (tuple(x.tolist() for x in result) if isinstance(result, tuple) else result.tolist()) == expected


@pytest.mark.parametrize("content", ["a\nb c\n", "\ufeffa\r\nb c\r\n", "a\rb c", "a\nb c\r\n\n\n"])
def test_vocabulary_files_as_people_save_them(content):
    Path("vocab.txt").write_bytes(content.encode())
    assert text.Vocab.from_file("vocab.txt").vocab() == {"a": 0, "b c": 1}
    assert text.Vocab.from_file("vocab.txt", " ", 2, ["?"], False).vocab() == {"a": 0, "b": 1, "?": 2}


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a\n\nb\n", {}, {"a": 0, "": 1, "b": 2}),
        ("\r\na\r\n\r\n\r\nb\r\n", {"special_tokens": ["?"]}, {"?": 0, "": 1, "a": 2, "b": 5}),
        ("a\n\nb\n", {"vocab_size": 2}, {"a": 0}),
        ("a\n\n", {"special_tokens": ["?"], "special_first": False}, {"a": 0, "": 1, "?": 2}),
        ("a\n \n\r\n\u2028\nb\rc\nd", {}, {"a": 0, " ": 1, "\r": 2, "\u2028": 3, "b\rc": 4, "d": 5}),
        ("a,1\nb]2\n", {"delimiter": "],"}, {"a": 0, "b": 1}),
    ],
)
def test_a_tokens_id_is_its_line(content, options, expected):
    Path("vocab.txt").write_bytes(content.encode())
    assert text.Vocab.from_file("vocab.txt", **options).vocab() == expected


def test_a_repeated_token_is_named():
    Path("vocab.txt").write_text("a\nb\na\n")
    with pytest.raises(RuntimeError, match=r"'a' of 'vocab\.txt'.*ids 0 and 2"):
        text.Vocab.from_file("vocab.txt")


@pytest.mark.parametrize(
    ("content", "token"),
    [
        ("\ufeff2 2\r\na 1 2 \r\n\r\nb 3 4 \r\n", "b"),
        ("a\t1\t2\nb  3  4", "b"),
        ("a 1 2\na 5 6\nb 3 4\n", "b"),
        ("a 1 2\n. . 3 4\n", ". ."),
        ("a 1 2\n  3 4\n", " "),
        ("a 1 2\n\xa0 3 4\n", "\xa0"),
    ],
)
def test_vector_files_as_people_save_them(content, token):
    Path("words.vec").write_bytes(content.encode())
    assert text.ToVectors(text.Vectors.from_file("words.vec"))(["a", token]).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("line", ["b", "b 3", "b 3 4 5", "b 3,0 4,0"])
def test_a_vector_of_another_size_is_named(line):
    Path("words.vec").write_text(f"a 1 2\n{line}\n")
    with pytest.raises(RuntimeError, match=r"'b' in 'words\.vec' must hold 2 numbers"):
        text.Vectors.from_file("words.vec")


def test_a_vocabulary_ranks_the_words_of_a_data_set():
    rows = ds.NumpySlicesDataset({"words": [list("cbbd"), list("adde")]})
    vocab = text.Vocab.from_dataset(rows, "words", (None, 2), 3, ["<pad>"])
    assert vocab.vocab() == {"<pad>": 0, "b": 1, "a": 2, "c": 3}
    assert (vocab.tokens_to_ids(["a", "z"]), vocab.ids_to_tokens(1)) == ([2, -1], "b")
    with pytest.raises(ValueError, match="'a' is given more than once"):
        text.Vocab.from_list(["a"], ["a"])


def test_words_can_be_added_to_jieba():
    tokenizer = built("zoospore", JIEBA)
    Path("more.txt").write_text("来了 30 v\n\nin two words\n", "utf-8")
    tokenizer.add_dict("more.txt")
    tokenizer.add_word("北京大学", 5000)
    assert tokenizer("北京大学生来了").tolist() == ["北京大学", "生", "来了"]


def test_a_sentencepiece_model_is_trained_saved_and_used():
    Path("corpus.txt").write_text("the cat sat\nthe cat ate the rat\n")
    vocab = text.SentencePieceVocab.from_file(["corpus.txt"], 18, 1.0, text.SentencePieceModel.BPE, {})
    text.SentencePieceVocab.save_model(vocab, ".", "model")
    pieces = text.SentencePieceTokenizer("model", text.SPieceTokenizerOutType.STRING)("the rat")
    ids = text.SentencePieceTokenizer(vocab, text.SPieceTokenizerOutType.INT)("the rat")
    assert ("".join(pieces), ids.shape, ids.dtype) == ("\u2581the\u2581rat", pieces.shape, np.int32)
    assert len(pieces) < 8
