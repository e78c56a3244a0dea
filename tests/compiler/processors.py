"""Kernels shaped for another processor run on this one too, only slower."""

from zoospore._graph.backends.cpu.machine import Processor, host

_OWN = host().processor._replace(matrix_unit=())


def processor_for(seed):
    return [_OWN, Processor(16, 32, 2**20), _OWN, Processor(8, 16, 2**18), Processor(4, 32)][seed % 5]
