"""Arithmetic on shapes, whose sizes may be symbolic."""

from collections.abc import Iterable, Sequence


def are_equal(items: Sequence[object]) -> bool:
    """A set would need the hash of a symbolic size, and so its value."""
    return all(item == items[0] for item in items)


def are_known(numbers: Iterable[object]) -> bool:
    """Whether all are Python's own ints, which can be hashed or compared without a guard."""
    return {*map(type, numbers)} <= {int}


def are_surely_equal(first: Iterable[int], second: Iterable[int]) -> bool:
    """Pair by pair, in every call of a graph. Nothing is guarded, so the other case must suit equal sizes."""
    for a, b in zip(first, second, strict=True):
        if type(difference := a - b) is not int or difference:
            return False
    return True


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
