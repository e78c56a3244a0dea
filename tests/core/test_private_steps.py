"""The private functions that libraries build their own attention, loading and mixed precision from."""

import pytest
from helpers import TinyNet, assert_close, normal

import zoospore as ms
from zoospore import nn, ops
from zoospore._compat import attention, training


@pytest.mark.parametrize("kdim", [None, 6])
def test_attention_as_a_function(kdim, mode):
    layer = nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True, kdim=kdim, vdim=kdim)
    query, key = normal(3, 2, 4), normal(5, 2, kdim or 4)

    def attend(query, key):
        return attention.multi_head_attention_forward(
            *(query, key, key, 4, 2, layer.in_proj_weight, layer.in_proj_bias, layer.bias_k, layer.bias_v),
            *(True, 0.5, layer.out_proj.weight, layer.out_proj.bias, False, None, None, kdim is not None),
            *(layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight),
            is_causal=True,
        )

    assert_close(mode(attend)(query, key), layer(query, key, key, attn_mask=ops.ones((3, 5)).triu(1) > 0))


def test_the_checks_of_attention():
    assert attention.check_ranks(3, 3, 3) and not attention.check_ranks(2, 2, 2)
    with pytest.raises(ValueError, match="key_padding_mask"):
        attention.check_padding_mask(3, 1)
    with pytest.raises(ValueError, match="attn_mask"):
        attention.check_mask(2, (3, 4), (5, 4), 3, (1, 3, 5), 2)


def test_loading_by_prefix_shortens_the_list():
    net, missing = nn.Dense(2, 3), ["weight", "bias"]
    training.load_by_prefix(net, {"net.weight": normal(3, 2), "moments.bias": normal(3)}, missing, False)
    assert missing == ["bias"]
    assert_close(net.weight.value(), normal(3, 2))


def test_lowering_all_but_a_list():
    net = training.lower_unlisted(TinyNet(), training.BLACK_LIST, ms.float16)
    assert net.head(normal(1, 36)).dtype is ms.float16 and net.features[1].fp32
