"""What each retirement time would have saved and idled, and the shortest that does nearly all the good."""

import math
from dataclasses import dataclass, replace

from poolbot.history.replayable import FINISHED
from poolbot.units import HOUR
from poolbot.whatif.replay import Chances, Past, replay
from poolbot.whatif.values import Values

FEWEST_JUDGED = 20
NEARLY_ALL = 0.9
_HOURS = (1, 2, 4, 8, 12, 18, 24, 36, 48, 72, 120, 168, 336)
_SAMPLE = 4000  # runs, since the record is replayed once for each time


@dataclass(frozen=True)
class Point:
    hours: int
    saved: float  # core-seconds
    idled: float
    judged: float


@dataclass(frozen=True)
class Curve:
    lost: float
    points: list[Point]
    knee: Point | None  # None with too little to go by, or if none would have saved anything
    enough: bool
    unjudged: float  # the share of the evictions


def trade_off(past: Past) -> Curve:
    runs = [run for drain in past.drains for run in drain.runs] + list(past.others)
    stride, lost = max(1, math.ceil(len(runs) / _SAMPLE)), sum(run.lost for run in runs)
    sample = replace(past, drains=past.drains[::stride], others=past.others[::stride])
    sampled = [run for drain in sample.drains for run in drain.runs] + list(sample.others)
    scale = lost / (sum(run.lost for run in sampled) or 1)
    evicted = sum(run.cause != FINISHED for run in sampled)

    def point(hours: int) -> Point:
        change = replay(sample, Values(retirement=hours * HOUR), Chances())
        return Point(
            hours, -change.lost * scale, (change.idle_then - change.idle_now) * scale, evicted - change.unjudged
        )

    points = list(map(point, _HOURS))
    best = max(each.saved for each in points)
    enough = points[-1].judged >= max(FEWEST_JUDGED, evicted / 2)
    unjudged = 1 - points[-1].judged / evicted if evicted else 0
    if not enough or best <= 0:
        return Curve(lost, points, None, enough, unjudged)
    index = next(index for index, each in enumerate(points) if each.saved >= NEARLY_ALL * best)
    knee, low = points[index], points[index - 1].hours if index else 0
    while knee.hours - low > 1:
        middle = point((low + knee.hours) // 2)
        knee, low = (middle, low) if middle.saved >= NEARLY_ALL * best else (knee, middle.hours)
    return Curve(lost, points, knee, enough, unjudged)
