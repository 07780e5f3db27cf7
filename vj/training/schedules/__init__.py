"""Cascade schedules: which samples each round boosts on, where stages end, and when to stop."""

from vj.training.schedules.infinite import InfiniteSchedule
from vj.training.schedules.schedule import Schedule
from vj.training.schedules.soft import SoftSchedule
from vj.training.schedules.staged import StagedSchedule

SCHEDULES: dict[str, type[Schedule]] = {"soft": SoftSchedule, "staged": StagedSchedule, "infinite": InfiniteSchedule}
