"""Every way to split the models gives one process's losses. The arguments are names of setups, or seeds."""

import random
import sys

import mindspore as ms
from checking import RANK, SIZE, close
from models import Setup, alone, batch_for, configure, losses, step_for

#: Each with what its plan has to say.
SETUPS = {
    "data": (Setup(full_batch=False), "all_reduce"),
    "tensor": (Setup(mp=SIZE), "all_reduce"),
    "sequence": (Setup(mp=SIZE, sp=True), "all_to_all"),
    "context": (Setup(cp=SIZE), "all_gather"),
    "experts": (Setup(ep=SIZE, experts=True), "all_to_all"),
    "level1": (Setup(full_batch=False, level=1, micro=2), "2 micro-batches"),
    "level2": (Setup(level=2, micro=2, clip=True), "2 micro-batches"),
    "level3": (Setup(full_batch=False, level=3, tied=True, recompute=True), "level 3"),
    "pipeline": (Setup(stages=SIZE, micro=4, tied=True, dropout=0.1, clip=True), "4 micro-batches"),
    "interleaved": (Setup(stages=SIZE, micro=4, layers=2 * SIZE, interleave=True), "4 micro-batches"),
    "gpipe": (Setup(stages=SIZE, micro=2, scheduler="gpipe", dropout=0.1, recompute=True), "send"),
    "stages": (Setup(stages=SIZE, experts=True), "send"),
    "cube": (Setup(dp=2, mp=2, stages=2, micro=2, level=3, tied=True, sp=True), "in 4 x 1 blocks"),
    "context-cube": (Setup(dp=2, cp=2, mp=2, level=1, full_batch=False), "in 8 x 1 blocks"),
    "expert-cube": (Setup(ep=2, mp=2, stages=2, micro=2, experts=True, clip=True), "in 2 x 1 x 2 blocks"),
}


def drawn(seed):
    rng, sizes = random.Random(seed), {}
    for _ in range(SIZE.bit_length() - 1):
        name = rng.choice(["dp", "cp", "mp", "ep", "stages"])
        sizes[name] = 2 * sizes.get(name, 1)
    flags = "sp", "experts", "tied", "recompute", "interleave", "full_batch", "clip"
    most_micro = 16 // (sizes.get("dp", 1) * sizes.get("ep", 1))
    return Setup(
        **sizes,
        **{name: rng.random() < 0.5 for name in flags},
        micro=min(rng.choice([1, 2, 4]), most_micro),
        level=rng.randrange(4),
        layers=rng.randint(1, 3),
        dropout=rng.choice([0.0, 0.2]),
    )


def check(setup, said=""):
    expected, whole = alone(setup)
    configure(setup)
    step, batch = step_for(setup, seed=RANK), batch_for(setup, RANK, SIZE)
    close(losses(step, batch), expected, 1e-4)
    assert said in (plan := ms.explain(step, *batch) if said else ""), plan
    ms.save_checkpoint(step, f"{RANK}.ckpt")
    for name, value in ms.load_checkpoint(f"{RANK}.ckpt").items():
        close(value, whole.parameters_dict()[name].asnumpy(), 1e-4)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        case = (drawn(int(name)),) if name.isdigit() else SETUPS[name]
        print(name, case[0], flush=True) if RANK == 0 else None
        check(*case)
    print(f"rank {RANK} passed")
