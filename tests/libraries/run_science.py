"""Jobs of MindFlow and MindChemistry, each of which checks a law of its own field: JOB {eager,graph}"""

import sys

import mindspore as ms
import numpy as np
from mindspore import nn, ops


def fit(loss, weights, rate, steps, *inputs):
    """The first and the last loss."""
    optimizer, gradient = nn.Adam(weights, rate), ms.value_and_grad(loss, None, weights)

    def step(*inputs):
        value, gradients = gradient(*inputs)
        optimizer(gradients)
        return value

    step = ms.jit(step) if ms.get_context("mode") == ms.GRAPH_MODE else step
    losses = [float(step(*inputs)) for _ in range(steps)]
    return losses[0], losses[-1]


def pinn():
    """u'' = -sin(x) with u(0) = u(pi) = 0 has the solution sin(x)."""
    import sympy
    from mindflow.cell import MultiScaleFCSequential
    from mindflow.pde import PDEWithLoss, sympy_to_mindspore

    x = sympy.Symbol("x")
    u = sympy.Function("u")(x)

    class Poisson(PDEWithLoss):
        def __init__(self, model):
            super().__init__(model, [x], [u])
            self.boundary_nodes = sympy_to_mindspore({"boundary": u}, [x], [u])

        def pde(self):
            return {"poisson": sympy.diff(u, (x, 2)) + sympy.sin(x)}

        def loss(self, inside, ends):
            residual = self.parse_node(self.pde_nodes, inputs=inside)[0]
            return (residual**2).mean() + (self.parse_node(self.boundary_nodes, inputs=ends)[0] ** 2).mean()

    model = MultiScaleFCSequential(1, 1, 3, 16, residual=False, act="tanh", num_scales=1)
    points = np.linspace(0, np.pi, 32, dtype=np.float32)[:, None]
    fit(Poisson(model).loss, model.trainable_params(), 2e-2, 200, ms.Tensor(points), ms.Tensor(points[::31]))
    np.testing.assert_allclose(model(ms.Tensor(points)).asnumpy(), np.sin(points), atol=0.05)


def neural_operator():
    """It learns to shift a wave by a quarter of the domain."""
    from mindflow import FNO1D, RelativeRMSELoss

    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (16, 1, 1))
    waves = np.sin(np.linspace(0, 2 * np.pi, 16, endpoint=False)[:, None] + phases).astype(np.float32)
    model, error = FNO1D(1, 1, 4, 16, 8, 8, 8, 2, fno_compute_dtype=ms.float32), RelativeRMSELoss()
    data = ms.Tensor(waves), ms.Tensor(np.roll(waves, 4, 1))
    first, last = fit(lambda x, y: error(model(x), y), model.trainable_params(), 1e-2, 60, *data)
    assert last < first / 5, (first, last)


def planar_operator():
    """It learns to shift a wave along the first of two axes."""
    from mindflow import FNO2D

    places = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (8, 1, 1))
    waves = np.sin(places[:, None] + places + phases)[..., None].astype(np.float32)
    model = FNO2D(1, 1, [2, 2], [8, 8], 8, 8, 8, 1, fno_compute_dtype=ms.float32)
    data = ms.Tensor(waves), ms.Tensor(np.roll(waves, 2, 1))
    first, last = fit(lambda x, y: ops.mse_loss(model(x), y), model.trainable_params(), 2e-2, 60, *data)
    assert last < first / 5, (first, last)


def equivariant_layer():
    """Rotating the inputs rotates the outputs."""
    from mindchemistry.e3 import o3

    kinds = o3.Irreps("2x0e+2x1o+1x2e")
    layer = nn.SequentialCell(o3.TensorSquare(kinds, kinds), o3.Linear(kinds, kinds))
    rotation = kinds.wigD_from_angles(*(ms.Tensor(angle, ms.float32) for angle in (0.3, 1.1, -0.7)))
    x = ops.randn(5, kinds.dim)
    expected = (layer(x) @ rotation.T).asnumpy()
    assert np.abs(expected - layer(x).asnumpy()).max() > 0.1
    np.testing.assert_allclose(layer(x @ rotation.T).asnumpy(), expected, atol=1e-3)


JOBS = {job.__name__: job for job in (pinn, neural_operator, planar_operator, equivariant_layer)}

if __name__ == "__main__":
    ms.set_seed(0)
    ms.set_context(mode=ms.GRAPH_MODE if sys.argv[2] == "graph" else ms.PYNATIVE_MODE)
    JOBS[sys.argv[1]]()
