"""Checks for hardware that computes wrongly without saying so."""

from collections.abc import Callable, Mapping, Sequence

import torch

from zoospore._core import devices, staging
from zoospore._core.holder import wrap
from zoospore._core.torch_private import DispatchMode
from zoospore._distributed import groups
from zoospore._eager.operators.comm import collectives

_PASSED, _NOT_STARTED, _FAULTY = range(3)
_ROUNDS, _SIZE = 8, 256
#: A sound product's checksum is off by far fewer than this many roundings of its terms' magnitudes.
_ROUNDINGS = 8


def disagrees(a: torch.Tensor, b: torch.Tensor, product: torch.Tensor, start: torch.Tensor | None) -> bool:
    """Huang and Abraham's test: the sums of the product's rows are `a` times the sums of `b`'s."""
    # TF32 rounds as float16 does.
    rounding = max(torch.finfo(product.dtype).eps, 2**-10 * product.is_cuda) * _ROUNDINGS
    floor = torch.finfo(product.dtype).smallest_normal * product.shape[-1]
    a, b, found = a.double(), b.double(), product.double()
    added = torch.zeros_like(found) if start is None else start.double().expand_as(found)
    expected = (a * b.sum(-1).unsqueeze(-2)).sum(-1) + added.sum(-1)
    magnitude = (a.abs() * b.abs().sum(-1).unsqueeze(-2)).sum(-1) + added.abs().sum(-1)
    error = (found.sum(-1) - expected).abs()
    return bool(
        (error.isfinite() & (error > magnitude * rounding * max(a.shape[-1] ** 0.5 / 16, 1) + floor)).any()
    )


class _Checker(DispatchMode):
    is_running = has_found = False

    def __torch_dispatch__(
        self,
        func: Callable[..., torch.Tensor],
        types: object,
        args: Sequence[torch.Tensor] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> torch.Tensor:
        result, aten = func(*args, **(kwargs or {})), torch.ops.aten
        is_plain, adds = func in (aten.mm.default, aten.bmm.default), func is aten.addmm.default
        if (is_plain or adds) and not kwargs and result.is_floating_point() and not result.is_meta:
            self.has_found |= disagrees(args[-2], args[-1], result, args[0] if adds else None)
        return result


_checker = _Checker()


def sdc_detect_start() -> None:
    """From now on, a checksum verifies this thread's eager matrix products, forward and backward."""
    staging.eager_only("the check for silent data corruption is started")
    _checker.has_found = False
    if not _checker.is_running:
        _checker.__enter__().is_running = True


def sdc_detect_stop() -> None:
    """Ends the checks."""
    staging.eager_only("the check for silent data corruption is stopped")
    if _checker.is_running:
        _checker.is_running = False
        _checker.__exit__(None, None, None)


def get_sdc_detect_result() -> bool:
    """Whether a product has been wrong since the last start."""
    staging.eager_only("the result of the check for silent data corruption is read")
    return _checker.has_found


def _multiplies_exactly(generator: torch.Generator) -> bool:
    a, b = torch.randint(-4, 5, (2, _SIZE, _SIZE), generator=generator)
    product = a.to(devices.current(), torch.float32) @ b.to(devices.current(), torch.float32)
    return torch.equal(product.cpu().long(), a @ b)


def _sums_exactly(generator: torch.Generator) -> bool:
    world = groups.connected("stress_detect", None)
    shares = torch.randint(-(2**20), 2**20, (world.size, _SIZE * _SIZE), generator=generator)
    total = collectives.all_reduce(wrap(shares[world.rank].to(devices.current())), "sum", None)
    return torch.equal(total._data.cpu(), shares.sum(0))


def stress_detect(detect_type: str = "aic") -> int:
    """Tests the device's products ("aic"), or the links between all ranks ("hccs"), on exact integers.

    0 means sound, 1 that the test could not start, and 2 that a result was wrong.
    """
    staging.eager_only("the hardware is tested")
    if detect_type != "aic" and not (detect_type == "hccs" and groups.is_initialized()):
        return _NOT_STARTED
    test, generator = _multiplies_exactly if detect_type == "aic" else _sums_exactly, torch.Generator()
    # Every rank takes part in every round.
    outcomes = [test(generator.manual_seed(seed)) for seed in range(_ROUNDS)]
    return _PASSED if all(outcomes) else _FAULTY
