"""The base class of operators in class form."""

from typing import Any, Self


class Primitive:
    """`__init__` keeps an operator's attributes, and `__call__` takes its inputs."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or type(self).__name__

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes, by name."""
        return {key: value for key, value in vars(self).items() if key != "name"}

    def __repr__(self) -> str:
        attributes = ", ".join(f"{key}={value}" for key, value in self.attrs.items())
        return f"Prim[{self.name}]" + (f"<{attributes}>" if attributes else "")

    def add_prim_attr(self, name: str, value: Any) -> Self:
        """Sets an attribute."""
        setattr(self, name, value)
        return self
