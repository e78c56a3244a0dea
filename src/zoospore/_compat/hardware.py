"""What programs ask of MindSpore's private modules about an Ascend chip, of which there is none."""

from typing import NoReturn, Self


class MSContext:
    """The description of the device."""

    @classmethod
    def get_instance(cls) -> Self:
        return cls()

    def get_ascend_soc_version(self) -> str:
        """Empty, as on any machine without the chip, so programs use none of its special layouts."""
        return ""


def flops_collection(phase: str = "train") -> NoReturn:
    """A RuntimeError is how MindSpore says that it has no count."""
    raise NotImplementedError(
        "zoospore keeps no counts by phase. Use the FlopsUtilizationCollector callback."
    )
