import copy
import pickle

import numpy as np
import pytest

import zoospore as ms
from zoospore import Tensor, ops

WORDS = np.array([["ab", "c"], ["dé", "fgh"]])


@pytest.mark.parametrize("data", [WORDS, np.array([], str), np.str_("one"), b"raw", np.array([b"a", b"bc"])])
def test_a_tensor_keeps_its_strings(data):
    made, wanted = Tensor(data), np.array(data)
    for each in (made, Tensor(made), copy.deepcopy(made), pickle.loads(pickle.dumps(made))):
        assert isinstance(each, Tensor) and each.dtype is ms.string
        assert (each.shape, each.ndim, each.size) == (wanted.shape, wanted.ndim, wanted.size)
        assert each.tolist() == wanted.tolist() and str(each) == str(wanted)


def test_strings_are_indexed_reshaped_and_compared():
    words = Tensor.from_numpy(WORDS)
    assert words[1, 0].item() == "dé" and words[Tensor([1])].tolist() == [["dé", "fgh"]]
    assert [row.tolist() for row in words] == WORDS.tolist()
    assert words.reshape(-1).tolist() == ["ab", "c", "dé", "fgh"]
    assert (words == "c").tolist() == [[False, True], [False, False]] and "fgh" in words
    assert repr(words[0]) == "Tensor(shape=[2], dtype=String, value= ['ab', 'c'])"
    assert ms.pytype_to_dtype(np.str_) is ms.string


def test_no_operator_computes_on_strings():
    words = Tensor(WORDS)
    for misuse in (lambda: words + 1, lambda: ops.abs(words), lambda: ops.cat([Tensor([[1]]), words])):
        with pytest.raises(TypeError, match="strings"):
            misuse()
    for misuse in (lambda: words.astype(ms.int32), lambda: Tensor(WORDS, ms.int32)):
        with pytest.raises(TypeError, match="strings"):
            misuse()


def test_strings_pass_through_a_graph(mode):
    function = mode(lambda x, names: (x * 2, names))
    for names in (["a", "b"], ["c", "d", "e"]):
        scaled, same = function(Tensor([1.0]), Tensor(np.array(names)))
        assert scaled.tolist() == [2] and same.tolist() == names


def test_a_graph_that_reads_strings_leaves_them_to_python():
    function = ms.jit(lambda x, names: x * len(names))
    with pytest.warns(ms.FallbackWarning, match="strings"):
        assert [function(Tensor(1), Tensor(WORDS[:n])).item() for n in (1, 2)] == [1, 2]
