"""Solves a damped oscillator with a physics-informed network in graph mode, and plots the solution.

The equation is u'' + 2 d u' + w^2 u = 0 for 0 <= t <= 1, with u(0) = 1 and u'(0) = 0. The network sees no
values of the solution: its loss is the equation's residual, so training takes gradients of second
derivatives. This is a plain MindSpore program: run it with `zoospore run`, or on MindSpore.
"""

import argparse
import math
from pathlib import Path

import mindspore as ms
import numpy as np
from matplotlib.figure import Figure
from mindspore import nn, ops
from tqdm import trange


class Displacement(nn.Cell):
    """u(t), in a form that meets both initial conditions whatever the weights are."""

    def __init__(self, frequency, width=32):
        super().__init__()
        self.frequency = frequency
        self.first = nn.Dense(1, width)
        self.rest = nn.SequentialCell(nn.Dense(width, width, activation="tanh"), nn.Dense(width, 1))

    def construct(self, t):
        phase = self.frequency * t
        return 1 + ops.tanh(phase) ** 2 * self.rest(ops.sin(self.first(phase)))


class Residual(nn.Cell):
    """The mean square of the equation's left side, divided by w^2."""

    def __init__(self, displacement, damping, frequency):
        super().__init__(auto_prefix=False)
        self.displacement, self.damping, self.frequency = displacement, damping, frequency
        # Each row of the output depends on one row of `t`, so the gradient of their sum is u' at each time.
        self.velocity = ms.grad(displacement)
        self.acceleration = ms.grad(self.velocity)

    def construct(self, t):
        forces = (self.acceleration(t) + 2 * self.damping * self.velocity(t)) / self.frequency**2
        return ops.square(forces + self.displacement(t)).mean()


def exact_solution(t, damping, frequency):
    ringing = math.sqrt(frequency**2 - damping**2)
    return np.exp(-damping * t) * (np.cos(ringing * t) + damping / ringing * np.sin(ringing * t))


def train(residual, steps, points, peak_rate, random):
    rates = [peak_rate * (1 + math.cos(math.pi * step / steps)) / 2 for step in range(steps)]
    train_step = nn.TrainOneStepCell(residual, nn.Adam(residual.trainable_params(), rates))
    for _ in (progress := trange(steps, unit="step")):
        times = (np.arange(points) + random.random(points)) / points
        loss = train_step(ms.Tensor(times[:, None], ms.float32))
        progress.set_postfix(residual=f"{loss.item():.1e}", refresh=False)


def plot(path, t, learned, exact):
    figure = Figure(figsize=(7, 5), layout="constrained")
    solution, error = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    solution.plot(t, exact, color="0.8", linewidth=5, label="exact")
    solution.plot(t, learned, label="network")
    solution.set(title="A damped oscillator", ylabel="u")
    solution.legend()
    error.plot(t, learned - exact)
    error.set(xlabel="t", ylabel="error")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--damping", type=float, default=2.0, help="d")
    parser.add_argument("--frequency", type=float, default=20.0, help="w")
    parser.add_argument("--steps", type=positive, default=2000)
    parser.add_argument("--points", type=positive, default=128, help="how many times each step looks at")
    parser.add_argument("--learning-rate", type=float, default=1e-2, help="where the cosine schedule starts")
    parser.add_argument("--plot", type=Path, default=Path("oscillator.png"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not 0 <= options.damping < options.frequency:
        parser.error("it only oscillates if 0 <= damping < frequency")

    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(options.seed)
    displacement = Displacement(options.frequency)
    residual = Residual(displacement, options.damping, options.frequency)
    train(residual, options.steps, options.points, options.learning_rate, np.random.default_rng(options.seed))

    t = np.linspace(0, 1, 400)
    learned = displacement(ms.Tensor(t[:, None], ms.float32)).asnumpy()[:, 0]
    exact = exact_solution(t, options.damping, options.frequency)
    plot(options.plot, t, learned, exact)
    print(f"Largest error: {np.abs(learned - exact).max():.1e}. The plot is in {options.plot}.")


if __name__ == "__main__":
    main()
