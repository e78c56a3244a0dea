"""The order in which the stages of a pipeline take up their tasks for each micro-batch.

Each task of each micro-batch gets a turn, which is later than those of all that it needs. A stage
goes through its own by their turns, so no two stages can wait for each other.
"""

from collections.abc import Callable, Sequence

#: A task's place in the chain that one micro-batch goes through, and the micro-batch.
Job = tuple[int, int]


def jobs_in_order(stages: Sequence[int], count: int, scheduler: str) -> list[Job]:
    """`stages` are those of the tasks in the chain: the forward ones, then the backward ones."""
    width, turning = len(set(stages)), len(stages) // 2
    #: How often the forward pass comes to one stage.
    laps = -(-(turning + 1) // width)

    def forward_first(task: int, batch: int) -> tuple[int, ...]:
        return task > turning, task + batch

    def one_forward_one_backward(task: int, batch: int) -> tuple[int, ...]:
        return (task + 2 * batch,)

    def interleaved(task: int, batch: int) -> tuple[int, ...]:
        """As many micro-batches as there are stages go round together."""
        return (task + batch // width * width * laps + batch % width,)

    turn: Callable[[int, int], tuple[int, ...]] = one_forward_one_backward if laps == 1 else interleaved
    turn = forward_first if scheduler == "gpipe" else turn
    jobs = [(task, batch) for task in range(len(stages)) for batch in range(count)]
    return sorted(jobs, key=lambda job: (*turn(*job), job[0]))
