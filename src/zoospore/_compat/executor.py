"""What programs call on MindSpore's private `_pynative_executor`."""

import torch

from zoospore._core import devices, staging, tape


def sync() -> None:
    """Waits for the device."""
    if devices.current().type == "cuda":
        torch.cuda.synchronize()


def enable_grad() -> bool:
    """False inside `_no_grad`."""
    return not tape.state.tape.paused


def set_enable_grad(flag: bool) -> None:
    """Resumes or pauses the recording of gradients."""
    staging.eager_only("the recording of gradients is switched by hand")
    tape.state.tape.paused = not flag
    torch.set_grad_enabled(flag)
