"""Each rank's graph for a change of split, run for all ranks in one process."""

import math
import random

import pytest
import torch

from zoospore._distributed import groups
from zoospore._distributed.layouts import axes_of, block_of, local_shape
from zoospore._distributed.rendezvous import Place
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import TensorType, substitute
from zoospore._graph.ir.inference import evaluate
from zoospore._graph.operators.exchanges import Exchange
from zoospore._graph.partition import digits
from zoospore._graph.partition.resharding import Part, Resharder
from zoospore._graph.partition.timetable import jobs_in_order

RANKS, SHAPE = 12, (12, 4, 6)
[AXES] = axes_of([RANKS])


def random_spec(rng, axes):
    chosen = []
    for axis in rng.sample(axes, rng.randint(0, len(axes))):
        outers = [outer for outer in range(1, math.prod(SHAPE)) if math.prod(SHAPE) % outer == 0]
        fitting = [
            digit
            for digit in (digits.Digit(outer, axis) for outer in outers)
            if digits.dim_of(SHAPE, digit) is not None and all(map(digit.goes_with, chosen))
        ]
        chosen += rng.sample(fitting, min(len(fitting), 1))
    return digits.spec_of(SHAPE, chosen)


def part_of(whole, spec, rank):
    positions, kept = torch.arange(whole.numel()), torch.ones(whole.numel(), dtype=torch.bool)
    for digit in digits.digits_of(SHAPE, spec):
        kept &= positions // (whole.numel() // digit.end) % digit.axis.size == block_of((digit.axis,), rank)
    return whole.reshape(-1)[kept].reshape(local_shape(SHAPE, spec))


def in_step(graphs, inputs, members):
    known = [{graph.inputs[0]: x} for graph, x in zip(graphs, inputs, strict=True)]
    for nodes in zip(*(graph.nodes for graph in graphs), strict=True):
        given = [substitute(node.args, own.__getitem__) for node, own in zip(nodes, known, strict=True)]
        for rank, node in enumerate(nodes):
            if isinstance(node.op, Exchange):
                group = members[node.kwargs["group"]]
                stacked = torch.stack([given[each][0] for each in group])
                result = stacked.sum(0) if node.op.name == "all_reduce" else stacked
                result = (
                    stacked[:, group.index(rank)].contiguous() if node.op.name == "all_to_all" else result
                )
            else:
                result = evaluate(node.op, given[rank], node.kwargs)
            known[rank][node.outputs[0]] = result
    return [own[graph.outputs[0]] for graph, own in zip(graphs, known, strict=True)]


@pytest.mark.parametrize("seed", range(25))
def test_any_split_becomes_any_other(seed, monkeypatch):
    rng, members, graphs = random.Random(seed), {}, []
    monkeypatch.setattr(
        groups, "of_ranks", lambda _, ranks: members.setdefault(str(ranks), ranks) and str(ranks)
    )
    summed = tuple(rng.sample(AXES, rng.randint(0, 2)))
    have, want = random_spec(rng, [axis for axis in AXES if axis not in summed]), random_spec(rng, AXES)
    terms = torch.randint(9, (math.prod(axis.size for axis in summed), *SHAPE))
    inputs = [part_of(terms[block_of(summed, rank)], have, rank) for rank in range(RANKS)]
    for rank, x in enumerate(inputs):
        monkeypatch.setattr(groups.job, "place", Place(rank, RANKS))
        resharder = Resharder(builder := Builder())
        part = resharder.summed(Part.of(builder.input(TensorType.of(x)), SHAPE, have), summed, want)
        graphs.append(builder.finish([resharder.to(part, want)]))
    for rank, result in enumerate(in_step(graphs, inputs, members)):
        assert torch.equal(result, part_of(terms.sum(0), want, rank))


def timed(stages, count, scheduler):
    """When the last job ends, if a backward task takes twice as long; and each stage's most micro-batches."""
    ends, free, held, most, turning = {}, {}, {}, {}, len(stages) // 2
    for task, batch in jobs_in_order(stages, count, scheduler):
        stage, ready = stages[task], ends[task - 1, batch] if task else 0
        work = 3 if task == turning else 1 + (task > turning)
        ends[task, batch] = free[stage] = max(ready, free.get(stage, 0)) + work
        held[stage] = held.get(stage, 0) + (task <= turning)
        most[stage] = max(most.get(stage, 0), held[stage])
        held[stage] -= task >= turning
    return max(ends.values()), [*most.values()]


def test_the_schedules_have_their_known_bubbles():
    assert timed([0, 1, 2, 3, 2, 1, 0], 8, "1f1b") == (3 * (8 + 3), [4, 3, 2, 1])
    assert timed([0, 1, 2, 3, 2, 1, 0], 8, "gpipe")[1] == [8, 8, 8, 1]
    assert timed([0, 1, 2, 3, 0, 1, 2, 3, 2, 1, 0, 3, 2, 1, 0], 8, "1f1b")[0] == 3 * (2 * 8 + 3)
