"""Arithmetic on shapes, whose sizes may be symbolic."""

from collections.abc import Sequence


def are_equal(items: Sequence[object]) -> bool:
    """A set would need the hash of a symbolic size, and so its value."""
    return all(item == items[0] for item in items)


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """Raises ValueError if they do not broadcast."""
    longest = max(shapes, key=len)
    joint = list(longest)
    for shape in shapes:
        for axis, size in enumerate(shape, len(joint) - len(shape)):
            if size is not joint[axis] and size != 1:
                if joint[axis] == 1:
                    joint[axis] = size
                elif joint[axis] != size:
                    raise ValueError("the shapes cannot be broadcast together")
    return tuple(joint)
