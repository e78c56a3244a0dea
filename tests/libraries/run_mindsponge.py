"""Four molecules of water move under MindSPONGE's TIP3P, and keep their energy: {eager,graph}"""

import sys

import mindspore as ms
import numpy as np
from mindsponge import DynamicUpdater, ForceField, Molecule, Sponge, set_global_units
from mindsponge.control import VelocityVerlet


class Energies(ms.Callback):
    def __init__(self):
        self.potential, self.kinetic = [], []

    def step_end(self, run_context):
        state = run_context.original_args()
        self.potential.append(float(state.energy.sum()))
        self.kinetic.append(float(state.kinetics.sum()))


def main():
    set_global_units("nm", "kj/mol")
    water = Molecule(template="water.tip3p.yaml")
    water.reduplicate([0.3, 0, 0])
    water.reduplicate([0, 0.3, 0])
    velocity = ms.Tensor(np.random.default_rng(0).normal(0, 0.3, water.coordinate.shape), ms.float32)
    updater = DynamicUpdater(water, VelocityVerlet(water), time_step=1e-4, velocity=velocity)
    energies = Energies()
    Sponge(water, ForceField(water, "TIP3P"), updater).run(100, callbacks=[energies])
    total = np.add(energies.potential, energies.kinetic)
    assert np.ptp(total) < 0.02 * np.ptp(energies.potential), total


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE if sys.argv[1] == "graph" else ms.PYNATIVE_MODE)
    main()
