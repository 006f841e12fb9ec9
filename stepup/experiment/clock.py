"""Fitting a plan to the minutes. The clock learns each recipe's pace from the members themselves."""

import heapq
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from stepup.experiment.plan import Member, Plan

# A recipe's first member measures its pace. It has at most this many steps and this share of the time, and is made
# again if the time allows more.
PACING_STEPS, PACING_SHARE = 40, 0.03
FEWEST_STEPS = 10
# Members are planned to end this much before the deadline, since a pace is only an estimate.
MARGIN = 0.03
# This many halvings find the training time to a millionth.
BISECTIONS = 20


class Clock:
    """Decides how many steps the members get. A recipe's pace is the seconds for one step and for all other work."""

    def __init__(self, plan: Plan, deadline: float, workers: int) -> None:
        self.plan, self.pace, self.deadline, self.workers = plan, plan.timing.pace, deadline, workers
        self.span = max(0.0, self.left)
        # When each member that is being made should end.
        self.ends: dict[Member, float] = {}

    @property
    def left(self) -> float:
        """The seconds until the deadline."""
        return self.deadline - time.monotonic()

    def seconds(self, member: Member) -> float:
        step, other = self.pace.get(member.recipe, (0.0, 0.0))
        return step * member.steps + other

    def _with_time(self, member: Member, seconds: float, most: Mapping[str, int]) -> Member:
        """The member as it would be if the fastest recipe trained for `seconds`.

        A recipe that is four times as slow gets twice the time, and so half the steps.
        """
        if not member.steps:
            return member
        steps: float = PACING_STEPS
        if member.recipe in self.pace:
            fastest = min(step for step, _ in self.pace.values() if step)
            steps = max(FEWEST_STEPS, seconds / math.sqrt(fastest * self.pace[member.recipe][0]))
        return replace(member, steps=int(min(steps, most.get(member.recipe, member.steps))), stopped_at=None)

    def _longest_first(self, members: Sequence[Member]) -> list[Member]:
        return sorted(members, key=self.seconds, reverse=True)

    def next_member(self, waiting: Sequence[Member]) -> Member | None:
        """The member to start now. None if it is better to wait until the pace of every recipe is known."""
        unknown = [member for member in waiting if member.recipe not in self.pace]
        if not unknown:
            return self._longest_first(waiting)[0]
        to_pace = [member for member in unknown if member.recipe not in {running.recipe for running in self.ends}]
        return next(iter(to_pace + [member for member in waiting if not member.steps]), None)

    def duration(self, members: Sequence[Member]) -> float:
        """How long until these members, and those being made, are finished."""
        busy = [max(0.0, end - time.monotonic()) for end in self.ends.values()]
        free_in = sorted([0.0] * (self.workers - len(busy)) + busy)
        for member in self._longest_first(members):
            heapq.heapreplace(free_in, free_in[0] + self.seconds(member))
        return max(free_in)

    def fitted_to_time(
        self, adjustable: Sequence[Member], fixed: Sequence[Member], most: Mapping[str, int]
    ) -> list[Member]:
        """The `adjustable` members, with the most steps that let them and the `fixed` ones end in time."""
        low, high = 0.0, max(0.0, self.left)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            longer = [self._with_time(member, middle, most) for member in adjustable]
            if self.duration([*longer, *fixed]) <= self.left - MARGIN * self.span:
                low = middle
            else:
                high = middle
        return [self._with_time(member, low, most) for member in adjustable]

    def start(self, member: Member, waiting: Sequence[Member]) -> float:
        """Note that a member starts. Returns the seconds after which its training must stop, for those `waiting`."""
        shortest = [self._with_time(other, 0.0, self.plan.timing.most_steps) for other in waiting]
        needed = sum(map(self.seconds, shortest)) / self.workers + self.seconds(replace(member, steps=0))
        self.ends[member] = time.monotonic() + self.seconds(member)
        is_pacing = member.recipe not in self.pace and member.steps <= PACING_STEPS
        allowed = PACING_SHARE * self.span if is_pacing else self.left - needed
        return max(1.0, allowed) if member.steps else math.inf

    def finish(self, member: Member, pace: tuple[float, float] | None) -> None:
        self.ends = {running: end for running, end in self.ends.items() if running.name != member.name}
        if pace:
            # Only the latest pace counts, since the machine may have been busy for a while before.
            self.pace[member.recipe] = pace
