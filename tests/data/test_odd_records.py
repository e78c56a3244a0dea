"""Tables, corpora, recordings and TFRecords: each record is delivered, or named in an error."""

import csv
import json
import zlib
from pathlib import Path

import pytest
from data import layouts
from data.layouts import features, floats, framed, integers, sounds, strings, write
from data.reading import column, table

from zoospore import dataset


def rows(data):
    return [list(row.values()) for row in table(data)]


@pytest.mark.parametrize(
    ("content", "defaults", "expected"),
    [
        ("a,b\n1,2\n,\n5,6\n,", None, [["1", "2"], ["", ""], ["5", "6"], ["", ""]]),
        ("a,b\n,\n", [7, 0.5], [[7, 0.5]]),
        ('a\n1\n""\n\n \n', None, [["1"], [""], [" "]]),
        (",\na,b\n \n1,2\n,,,\n", None, [["1", "2"]]),
        ("a,b\n1.0,-2e3\n", [0, 0], [[1, -2000]]),
        ("a,b\n1,2\n", [0], [[1, "2"]]),
    ],
)
def test_csv(content, defaults, expected):
    assert rows(dataset.CSVDataset(write("a.csv", content), ",", defaults, shuffle=False)) == expected


def test_a_float_too_large_for_its_column_is_named():
    with pytest.raises(RuntimeError, match="line 3: '1e40' does not fit float32"):
        table(dataset.CSVDataset(write("a.csv", "a\ninf\n1e40\n"), column_defaults=[0.0]))


def test_a_long_field_leaves_the_limit_of_the_csv_module_alone():
    limit = csv.field_size_limit()
    assert column(dataset.CSVDataset(write("a.csv", "a\n" + "x" * 2**18))) == ["x" * 2**18]
    assert csv.field_size_limit() == limit < 2**18


def test_a_stray_carriage_return_splits_no_line():
    assert column(dataset.TextFileDataset(write("a.txt", "a\rb\nc\r\r\n"), shuffle=False)) == ["a\rb", "c"]


def test_a_part_in_another_letter_case_is_read():
    write("root/train.csv", "1,a\n")
    write("root/Test.CSV", "2,b\n")
    assert rows(dataset.YelpReviewDataset("root", shuffle=False)) == [["1", "a"], ["2", "b"]]


def test_corpora_keep_their_text():
    write("root/train.txt", "a\xa0b X Y\n\u3000 X Y\n")
    write("root/en-ud-tag.v2.dev.txt", "a b\tX\tY\n")
    write("root/train.tsv", 'sentence\tlabel\n"a ""b"""\t1\n')
    write("root/test/pos/1.txt", "one\r\n\r\ntwo\r\n")
    write("root/test/neg/1.txt", "bad")
    assert column(dataset.CoNLL2000Dataset("root")) == [["a\xa0b", "\u3000"]]
    assert column(dataset.UDPOSDataset("root")) == [["a b"]]
    assert column(dataset.SST2Dataset("root")) == ['a "b"']
    assert column(dataset.IMDBDataset("root", shuffle=False)) == ["one\n\ntwo", "bad"]


def test_a_sentence_without_a_translation_is_kept():
    write("root/training/train.en", "one\n\ntwo\n")
    write("root/training/train.de", "\n\nzwei\n\n")
    assert rows(dataset.Multi30kDataset("root", shuffle=False)) == [["one", ""], ["two", "zwei"]]
    write("root/validation/val.de", "drei\n")
    with pytest.raises(RuntimeError, match=r"val\.en"):
        table(dataset.Multi30kDataset("root"))
    write("root/training/train.de", "eins\n")
    with pytest.raises(RuntimeError, match=r"as many lines as 'train\.de'"):
        table(dataset.Multi30kDataset("root", "train"))


def test_the_segments_of_a_talk_are_xml():
    for language in ("de", "en"):
        name = f"root/texts/de/en/de-en/IWSLT16.TED.tst2013.de-en.{language}.xml"
        write(name, "<doc><seg>a &amp; b</seg><seg>\nR&D\n</seg></doc>")
    assert column(dataset.IWSLT2016Dataset("root", "valid", shuffle=False)) == ["a & b", "R&D"]


def test_clue_values():
    def labels(label):
        line = json.dumps({"sentence1": "a", "sentence2": "b", "label": label})
        return column(dataset.CLUEDataset(write("a.json", line)))

    assert labels(-1) == [-1]
    with pytest.raises(RuntimeError, match="line 1: 'label' is null"):
        labels(None)


def test_a_recording_that_was_cut_is_named():
    sounds("root", "1_0")
    whole = Path("root/1_0.wav").read_bytes()
    write("root/1_0.wav", whole[:-2])
    with pytest.raises(RuntimeError, match=r"1_0\.wav.*4 of 6 bytes"):
        table(dataset.YesNoDataset("root"))
    write("root/1_0.wav", whole[:40] + b"\xff" * 4 + whole[44:])
    assert len(column(dataset.YesNoDataset("root"))[0][0]) == 3


@pytest.mark.parametrize(
    ("reader", "arguments", "path", "change", "cause"),
    [
        ("CMUArctic", ["cmu"], "cmu/cmu_us_aew_arctic/etc/txt.done.data", b"( b Hello )", "b Hello"),
        ("SpeechCommands", ["commands"], "commands/cat/mine.wav", b"", r"mine\.wav.*its name"),
        ("SpeechCommands", ["commands", "test"], "commands/testing_list.txt", b"a/b_nohash_0.wav", "b_no"),
        ("GTZAN", ["gtzan"], "gtzan/blues/more/1.wav", b"", "sub-folder"),
        ("Tedlium", ["ted", "release1"], "ted/dev/sph/Al.sph", slice(-120), "40 of 100 samples"),
    ],
)
def test_a_recording_that_cannot_be_delivered_is_named(reader, arguments, path, change, cause):
    layouts.recordings()
    write(path, Path(path).read_bytes()[change] if isinstance(change, slice) else change)
    with pytest.raises(RuntimeError, match=cause):
        table(getattr(dataset, f"{reader}Dataset")(*arguments))


def feature_as(feature, kind=None, shape=None, after=b""):
    schema = dataset.Schema()
    if kind is not None:
        schema.add_column("v", kind, shape)
    (value,) = column(dataset.TFRecordDataset(write("a.tf", framed(features(v=feature) + after)), schema))
    return value


@pytest.mark.parametrize("shape", [None, [-1], [6], [2, -1]])
def test_a_schema_joins_byte_strings_with_nothing_added(shape):
    assert bytes(feature_as(strings(b"abcd", b"ef"), "uint8", shape)) == b"abcdef"


def test_features_that_fit_their_column():
    assert bytes(feature_as(strings(b"abcd", b"ef"))) == b"abcdef  "
    assert bytes(column(dataset.TFRecordDataset("a.tf", columns_list=["v"]))[0]) == b"abcdef"
    assert feature_as(integers(-1), "uint64") == [2**64 - 1]
    assert feature_as(integers(-3, 127), "int8") == feature_as(floats(-3, 127), "int32") == [-3, 127]
    assert feature_as(integers(1), "int64", after=layouts.field(2, features(v=floats(2))[2:])) == [1]


def test_a_feature_of_another_kind_than_its_column_is_named():
    with pytest.raises(RuntimeError, match="'v' has bytes, but its column is of float32"):
        feature_as(strings(b"abcd"), "float32")
    with pytest.raises(RuntimeError, match="'v' has int64, but its column is of string"):
        feature_as(integers(1), "string")
    mixed = framed(features(v=integers(1))) + framed(features(v=floats(2.5)))
    with pytest.raises(RuntimeError, match="'v' has float32, but its column is of int64"):
        table(dataset.TFRecordDataset(write("a.tf", mixed)))


def test_any_flipped_bit_in_a_tfrecord_is_found():
    first, second = layouts.example(1), framed(features(v=floats(1)))
    for at in range(len(second)):
        damaged = bytearray(second)
        damaged[at] ^= 1 << at % 8
        cause = "record 2 does not match its CRC" if at >= 12 else "damaged"
        with pytest.raises(RuntimeError, match=f"a.tf.*{cause}"):
            len(dataset.TFRecordDataset(write("a.tf", first + damaged)))


def test_a_second_zlib_stream_is_not_passed_over():
    path = write("a.tf", zlib.compress(layouts.example(1)) * 2)
    with pytest.raises(RuntimeError, match="more data follows"):
        table(dataset.TFRecordDataset(path, compression_type="ZLIB"))


def test_no_delimiter_means_a_comma():
    assert rows(dataset.CSVDataset(write("a.csv", "a,b\n1,2\n"), None, [0, 0])) == [[1, 2]]
