"""Arithmetic on shapes, whose sizes may be symbolic.

A trace does not check what this module finds of a size that depends on values, unless it finds it equal to
another. So its answer for two different sizes must serve if they turn out to be equal, or to be one.
"""

from collections.abc import Iterable, Sequence
from operator import sub


def are_equal(items: Sequence[object]) -> bool:
    """A set would need the hash of a symbolic size, and so its value."""
    return all(item == items[0] for item in items)


def are_known(numbers: Iterable[object]) -> bool:
    """Whether all are Python's own ints, which can be hashed or compared without a guard."""
    for number in numbers:  # noqa: SIM110 (a generator takes three times as long)
        if type(number) is not int:
            return False
    return True


def are_surely_equal(first: Iterable[int], second: Iterable[int]) -> bool:
    """Pair by pair, in every call of a graph. Nothing is guarded, so the other case must suit equal sizes."""
    differences = [*map(sub, first, second)]
    return are_known(differences) and not any(differences)


def depends_on_values(size: int) -> bool:
    """Whether a trace could only guess at it, so that a form for all sizes is the better one."""
    return getattr(size, "is_guessed", False)


def is_one(size: int) -> bool:
    """For a caller to which that is only a matter of broadcasting."""
    return size == 1


def broadcasts_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    if (at := len(target) - len(shape)) < 0:
        return False
    for size in shape:
        if size != 1 and size != target[at]:
            return False
        at += 1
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
