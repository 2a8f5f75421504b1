"""Times implementations in turn, and summarises their speeds over the rounds."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from .worker import Worker

Lap = Mapping[str, float]


@dataclass(frozen=True)
class Rounds:
    """At least `least` rounds, and up to `most` while the sides have had less than `seconds`."""

    least: int
    most: int
    seconds: float


@dataclass(frozen=True)
class Side:
    laps: list[Lap]
    costs: Mapping[str, float]

    @property
    def speeds(self) -> list[float]:
        return [lap["units"] / lap["seconds"] for lap in self.laps]

    def summary(self, limit: float) -> dict[str, Any]:
        """`limit` is the machine's best rate of operations, in a large matrix product."""
        rate = median(lap["operations"] / lap["seconds"] for lap in self.laps)
        return {
            "speed": median(self.speeds),
            "share_of_limit": rate / limit or None,
            **self.costs,
            "rounds": self.speeds,
        }


def race(workers: Mapping[str, Worker], rounds: Rounds) -> dict[str, Side]:
    """Only one side works at a time, and the order is reversed from round to round."""
    for worker in workers.values():
        worker.ask("costs")  # all have finished starting
    laps: dict[str, list[Lap]] = {name: [] for name in workers}
    for number in range(rounds.most):
        spent = sum(lap["seconds"] for own in laps.values() for lap in own)
        if number >= rounds.least and spent >= rounds.seconds:
            break
        for name in reversed(laps) if number % 2 else laps:
            laps[name].append(workers[name].ask("lap"))
        units = {name: own[-1]["units"] for name, own in laps.items()}
        if len(set(units.values())) > 1:
            raise RuntimeError(f"The sides did unequal work in round {number + 1}: {units}.")
    return {name: Side(laps[name], worker.ask("costs")) for name, worker in workers.items()}


def ratio(ours: Side, theirs: Side) -> float:
    """The median of each round's ratio, which a machine's slow drift leaves alone."""
    return median(a / b for a, b in zip(ours.speeds, theirs.speeds, strict=True))
