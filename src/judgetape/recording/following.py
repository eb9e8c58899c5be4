"""Following judgments afresh, for the ways of recording."""

from collections.abc import Callable, Iterable, Iterator

from judgetape.study.tape import Stored, Task
from judgetape.study.walk import Trace, Walk, in_families


def follow(task: Task, stored: Stored) -> Trace:
    return Walk([task], stored).traces[0]


def follow_each(tasks: Iterable[Task], stored: Stored) -> Iterator[Trace]:
    return (trace for family in in_families(tasks) for trace in Walk(family, stored).traces)


def judges_of(task: Task) -> set[str]:
    labeller = [task.study.labeller] if task.study.labeller else []
    return {*map(task.judge_of, task.protocol.own_stages), *labeller}


def in_waves(
    tasks: Iterable[Task], stored: Stored, answer: Callable[[list[Trace]], Iterable[Trace]]
) -> None:
    """`answer` stores what replies it can, and returns the traces worth following again."""
    while True:
        unfinished = [trace for trace in follow_each(tasks, stored) if not trace.is_finished]
        ready = [trace for trace in unfinished if trace.pending]
        if not ready:
            return
        again = list(answer(ready))
        waiting = [trace for trace in unfinished if not trace.pending] if again else []
        tasks = [trace.task for trace in (*again, *waiting)]
