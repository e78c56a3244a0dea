"""Runs of every optimizer and schedule, for either framework. As a script it saves MindSpore's results."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np

SHAPES = {"conv.w": (2, 3, 2, 2), "fc.w": (4, 3), "bias": (4,), "norm.gamma": (3,)}
SCALED = "weight_decay=0.1, loss_scale=2.0"
#: `w` is the weights, `g` the same in groups, and `decaying` a schedule.
NN = f"""
Adam(w, 0.1, eps=0.01, {SCALED})
Adam(g, 0.1, use_amsgrad=True, {SCALED})
Adam(w, decaying, use_nesterov=True, weight_decay=decaying, loss_scale=2.0)
Adam(w, 0.1, use_lazy=True)
Adam(w, 0.1, use_offload=True)
LazyAdam(g, 0.1, {SCALED})
AdamOffload(w, 0.1, {SCALED})
AdamWeightDecay(w, 0.1, weight_decay=0.1)
AdamWeightDecay(g, decaying, weight_decay=decaying)
AdaMax(g, 0.1, eps=0.01, {SCALED})
Lamb(w, 0.1, eps=0.01, weight_decay=0.1)
Lamb(g, decaying)
Momentum(g, 0.1, 0.9, {SCALED})
Momentum(w, [0.1] * 3 + [0.2] * 5, 0.9, {SCALED})
SGD(w, 0.1, 0.9, 0.3, {SCALED})
SGD(g, 0.1, 0.9, nesterov=True, {SCALED})
SGD(w, 0.1, weight_decay=0.1)
ASGD(w, 0.1, 0.1, t0=2.0, weight_decay=0.1)
ASGD(g, decaying, 0.1)
Rprop(w, 0.1, (0.4, 1.3), (0.01, 0.2), 0.1)
Rprop(g, 0.1)
RMSProp(g, 0.1, momentum=0.5, epsilon=0.01, centered=True, {SCALED})
RMSProp(w, 0.1, {SCALED})
Adagrad(g, 0.2, 0.1, {SCALED})
Adadelta(g, 0.5, 0.8, 0.01, {SCALED})
ProximalAdagrad(g, 0.2, 0.1, 0.1, 0.2, {SCALED})
ProximalAdagrad(w, 0.2, 0.1)
FTRL(w, 0.2, 0.1, -0.4, 0.1, 0.2, {SCALED})
FTRL(w, 0.2, 0.1, -0.4, 0.0, 0.2, {SCALED})
FTRL(w)
AdaFactor(w)
AdaFactor(w, warmup_init=True, beta1=None, weight_decay=0.1)
AdaFactor(w, 0.1, (0.01, 0.1), 0.5, 0.7, 0.8, relative_step=False, scale_parameter=False, weight_decay=0.1)
AdaFactor(w, 0.1, loss_scale=2.0, relative_step=False)
AdaFactor(w, 0.1, relative_step=False, weight_decay=0.1)
AdaFactor(w, compression=True)
LARS(nn.Momentum(w, 0.1, 0.9, {SCALED}), 0.01, 0.1)
LARS(nn.Momentum(w, decaying, 0.9, weight_decay=0.1), 0.01, 0.1, True)
LARS(nn.Momentum(g, 0.1, 0.9, weight_decay=0.1), 0.01, 0.1, True)
"""
EXPERIMENTAL = """
SGD(t, 0.1, 0.9, 0.3, 0.1)
SGD(w, 0.1, 0.9, weight_decay=0.1, nesterov=True, maximize=True)
SGD(w, 0.1)
Adam(t, 0.1, (0.8, 0.9), 0.01, 0.1, maximize=True)
Adam(w, 0.1, (0.8, 0.9), 0.01, 0.1, True)
AdamW(t, 0.1, (0.8, 0.9), 0.01, 0.1, maximize=True)
AdamW(w, 0.1, (0.8, 0.9), 0.01, 0.1, True)
Adamax(t, 0.1, (0.8, 0.9), 0.01, 0.1, maximize=True)
NAdam(t, 0.1, (0.8, 0.9), 0.01, 0.1, 0.1)
RAdam(t, 0.1, (0.8, 0.9), 0.01, 0.1)
Adadelta(t, 0.5, 0.8, 0.01, 0.1, maximize=True)
Adagrad(t, 0.1, 0.1, 0.1, 0.2, 0.01, maximize=True)
ASGD(t, 0.1, 0.1, 0.7, 2.0, 0.1, True)
RMSprop(t, 0.1, 0.9, 0.01, 0.1, 0.5, True, True)
RMSprop(w, 0.1, 0.9, 0.01)
Rprop(t, 0.1, (0.4, 1.3), (0.01, 0.2), maximize=True)
"""
#: `o` is an optimizer with two groups.
SCHEDULERS = """
StepLR(o, 2, 0.5)
MultiStepLR(o, [2, 5, 5], 0.5)
ConstantLR(o, 0.25, 3)
LinearLR(o, 0.25, 0.75, 4)
ExponentialLR(o, 0.9)
PolynomialLR(o, 5, 2.0)
LambdaLR(o, [lambda e: 0.9**e, lambda e: e // 3])
MultiplicativeLR(o, lambda e: 0.9)
CosineAnnealingLR(o, 3, 0.01)
CosineAnnealingWarmRestarts(o, 2, 2, 0.01)
CyclicLR(o, 0.01, [0.1, 0.2], 2, 1, "triangular2")
CyclicLR(o, 0.01, 0.1, 2, mode="exp_range", gamma=0.9)
SequentialLR(o, [s.LinearLR(o, 0.1, total_iters=3), s.CosineAnnealingLR(o, 4), s.StepLR(o, 1)], [3, 6])
ReduceLROnPlateau(o, "min", 0.5, 1, cooldown=1, min_lr=0.03)
ReduceLROnPlateau(o, "max", 0.5, 0, 0.3, "abs")
"""
SCHEDULES = """
ExponentialDecayLR(0.1, 0.9, 3)
ExponentialDecayLR(0.1, 0.9, 3, True)
NaturalExpDecayLR(0.1, 0.9, 3)
NaturalExpDecayLR(0.1, 0.9, 3, True)
InverseDecayLR(0.1, 0.9, 3)
InverseDecayLR(0.1, 0.9, 3, True)
CosineDecayLR(0.01, 0.1, 4)
PolynomialDecayLR(0.1, 0.01, 4, 0.5)
PolynomialDecayLR(0.1, 0.01, 4, 2.0, True)
WarmUpLR(0.1, 3)
piecewise_constant_lr([2, 5], [0.1, 0.2])
exponential_decay_lr(0.1, 0.9, 12, 2, 2)
exponential_decay_lr(0.1, 0.9, 12, 2, 2, True)
natural_exp_decay_lr(0.1, 0.9, 12, 2, 2)
natural_exp_decay_lr(0.1, 0.9, 12, 2, 2, True)
inverse_decay_lr(0.1, 0.9, 12, 2, 2)
inverse_decay_lr(0.1, 0.9, 12, 2, 2, True)
cosine_decay_lr(0.01, 0.1, 12, 2, 3)
polynomial_decay_lr(0.1, 0.01, 12, 2, 2, 0.5)
polynomial_decay_lr(0.1, 0.01, 12, 2, 2, 0.5, True)
warmup_lr(0.1, 12, 2, 3)
"""


def _array(shape, *seed):
    return np.random.default_rng([*seed, *shape]).standard_normal(shape).astype(np.float32)


def make(ms, case):
    """The object that a case describes."""
    __import__(f"{ms.__name__}.experimental.optim")
    w = [ms.Parameter(ms.Tensor(_array(shape, 0)), name=name) for name, shape in SHAPES.items()]
    groups = [
        {"params": w[:1], "grad_centralization": True},
        {"params": w[1:2], "lr": 0.05},
        {"params": w[2:], "weight_decay": 0.3},
    ]
    optim, two = ms.experimental.optim, [{"params": w[:1]}, {"params": w[1:], "lr": 0.05}]
    names = {"nn": ms.nn, "optim": optim, "s": optim.lr_scheduler, "w": w, "g": groups, "t": two}
    if case.startswith("s."):
        names["o"] = optim.SGD(two, 0.1)
    return eval(case, names | {"decaying": ms.nn.ExponentialDecayLR(0.1, 0.5, 2)})


def run(ms, case, compile=lambda function: function):
    """What a case has come to after eight steps, as arrays by name."""
    made = make(ms, case)
    if isinstance(made, list):
        return {"rates": np.array(made)}
    if case.startswith("s."):
        metrics, rates = [3.0, 2.0, 2.5, 2.6, 2.7, 1.0, 1.5, 1.6, 1.7, 1.8], []
        step = compile(lambda metric: made.step(metric) if "Plateau" in case else made.step())
        for metric in metrics:
            rates.append([float(group["lr"]) for group in made.optimizer.param_groups])
            step(ms.Tensor(metric))
        return {"rates": np.array(rates)}
    if not hasattr(made, "parameters"):
        rate = compile(lambda step: made(step))
        return {"rates": np.array([rate(ms.Tensor(step, ms.int32)).asnumpy() for step in range(10)])}
    step = compile(lambda gradients: made(gradients))
    for number in range(1, 9):
        step(tuple(ms.Tensor(_array(shape, number) / number) for shape in SHAPES.values()))
    return {parameter.name: parameter.asnumpy() for parameter in made.get_parameters()}


CASES = [
    f"{owner}.{line}"
    for owner, lines in [("nn", NN), ("optim", EXPERIMENTAL), ("s", SCHEDULERS), ("nn", SCHEDULES)]
    for line in lines.strip().splitlines()
]

#: Cases in which MindSpore's CPU build departs from its own manual or keeps other state, and how.
DIFFERENT = {
    "nn.SGD(w, 0.1, weight_decay=0.1)": "Without momentum it leaves the unused state untouched.",
    f"nn.FTRL(w, 0.2, 0.1, -0.4, 0.1, 0.2, {SCALED})": "It gives the L1 term one sign for all weights.",
    "nn.AdaFactor(w, 0.1, loss_scale=2.0, relative_step=False)": "It ignores the loss scale.",
    "optim.Adam(w, 0.1, (0.8, 0.9), 0.01, 0.1, True)": "It ignores amsgrad.",
}

if __name__ == "__main__":
    import mindspore

    # After an error MindSpore's process is unreliable, so each case gets its own.
    for number, case in enumerate(CASES):
        if not os.fork():
            try:
                # NumPy 1 and 2 cannot read each other's pickles.
                plain = {k: (str(v.dtype), v.shape, v.tolist()) for k, v in run(mindspore, case).items()}
                Path(sys.argv[1], str(number)).write_bytes(pickle.dumps(plain))
            except Exception as error:
                print(case, repr(error)[:300], flush=True)
            os._exit(0)
        os.wait()
