"""Dumps, and checks of the hardware."""

from zoospore.tools._dumps import set_dump
from zoospore.tools._faults import get_sdc_detect_result, sdc_detect_start, sdc_detect_stop, stress_detect

__all__ = ["get_sdc_detect_result", "sdc_detect_start", "sdc_detect_stop", "set_dump", "stress_detect"]
