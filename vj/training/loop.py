"""The training loop, which the trainer, its pilots and traincascade all run."""

from collections.abc import Callable

from vj.training.schedules.schedule import Schedule
from vj.training.state import State
from vj.training.stopping import Reason, Stop


def train_rounds(schedule: Schedule, state: State, after_round: Callable[[State], None] | None = None) -> Stop:
    """Add to `state` until the schedule or its deadline calls a halt, and return why.

    A state that has stopped already is left as it is. `after_round` sees every round's result, the last one included.
    """
    while state.stop is None:
        stop = schedule.train_round(state)
        if stop is None and schedule.is_late:
            stop = Stop(Reason.TIME_LIMIT, state.learners)
        if stop is not None:
            state.stop = schedule.finish(state, stop)
        if after_round:
            after_round(state)
    return state.stop
