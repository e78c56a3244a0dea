"""Blockwise attention and its gradients, against a plain softmax in float64."""

import math
import random

import torch
from compiler.processors import processor_for
from helpers import seeds

import zoospore as ms
from zoospore._core import devices, staging
from zoospore._core.composites.attention import ATTENTION, UNLIMITED, Settings, attend
from zoospore._core.holder import wrap
from zoospore._graph.backends.cpu.machine import host


def random_case(seed, dtypes=(torch.float32, torch.bfloat16) * 2 + (torch.float16,)):
    draw, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    dtype = draw.choice(dtypes)
    batch, groups, group = draw.choice([1, 2]), draw.choice([1, 2]), draw.choice([1, 3])
    queries, keys = draw.choice([1, 5, 48, 61, 300]), draw.choice([1, 7, 64, 150, 333])
    depth = draw.choice([3, 16, 40, 64])

    def heads(count, length, features):
        order = draw.choice([(0, 1, 2, 3), (0, 2, 1, 3), (2, 0, 1, 3)] * 3 + [(0, 1, 3, 2)])
        stored = torch.randn([(batch, count, length, features)[at] for at in order], generator=generator)
        return stored.to(dtype).permute([order.index(at) for at in range(4)])

    def over_scores():
        sizes = (batch, groups * group, queries)
        return torch.rand(*(draw.choice([1, size]) for size in sizes), keys, generator=generator)

    wide = draw.choice([depth, 24])
    q, k, v = heads(groups * group, queries, depth), heads(groups, keys, depth), heads(groups, keys, wide)
    past_the_end = torch.arange(keys) >= draw.randrange(keys + 1)
    bias = draw.choice([None, None, over_scores(), over_scores().masked_fill(past_the_end, -1e30)])
    hidden = draw.choice([None, over_scores() < 0.5, past_the_end])
    band = draw.choice([(UNLIMITED, UNLIMITED), (UNLIMITED, 0), (UNLIMITED, keys - queries), (70, 9)])
    settings = Settings(depth**-0.5, *band, draw.choice([0, 0, 0.3]), draw.choice([-math.inf, -1e9]))
    key = torch.tensor(seed * 2**35 + 1) if settings.dropout else None
    return [q, k, v], heads(groups * group, queries, wide), (bias, hidden, key), settings


def checked(heads, cotangent, masks, settings, eagerly=True, **options):
    """Holds both modes to the reference, on the selected device, and gives what `explain` says."""
    cotangent, *moved = (x if x is None else x.to(devices.current()) for x in (cotangent, *heads, *masks))
    heads, masks = moved[:3], moved[3:]

    @staging.opaque
    def function(q, k, v, *masks):
        return wrap(
            attend(q._data, k._data, v._data, settings, *(m if m is None else m._data for m in masks))
        )

    def both(cotangent, q, k, v, *masks):
        out, pull = ms.vjp(lambda *heads: function(*heads, *masks), q, k, v)
        return out, *pull(cotangent)

    given = [x if x is None else wrap(x) for x in (cotangent, *heads, *masks)]
    wide = [x.double().requires_grad_() for x in heads]
    out = ATTENTION.reference(*wide, *masks, **settings.keywords())[0]
    wanted = [out, *torch.autograd.grad(out, wide, cotangent.double())]
    for way in (ms.jit(both, fullgraph=True, **options), both)[: 1 + eagerly]:
        for got, expected in zip(way(*given), wanted, strict=True):
            limit = 30 * torch.finfo(cotangent.dtype).eps ** (0.9 if cotangent.itemsize == 4 else 1.4)
            # A key's gradient adds up the rounding of every query's result.
            size = 1 + expected.abs().max() + out.shape[2] ** 0.5 / 8
            assert (got._data - expected).abs().max() <= limit * size
    return ms.explain(both, *given)


@seeds(8, 200)
def test_values_and_gradients(seed, monkeypatch):
    monkeypatch.setattr(host(), "processor", processor_for(seed))
    assert "Library calls: 0" in checked(*random_case(seed))
