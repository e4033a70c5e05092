"""Replaying the record for `whatif`, for defrag's previews and for the advice that other verbs quote."""

from collections.abc import Mapping
from dataclasses import dataclass

from poolbot.defrag.knobs import LIMITS
from poolbot.eviction.advice import Measured
from poolbot.history.history import History
from poolbot.history.runs_table import Selection, Total
from poolbot.units import DAY, HOUR
from poolbot.whatif.chances import read_chances
from poolbot.whatif.knee import FEWEST_JUDGED, Curve, trade_off
from poolbot.whatif.past import read_past
from poolbot.whatif.replay import Change, replay
from poolbot.whatif.values import Values

USUAL_PERIOD = 30 * DAY


@dataclass(frozen=True)
class Replayed:
    now: Total
    change: Change
    enough: bool  # history, for any figure


def try_values(history: History, selection: Selection, values: Values) -> Replayed:
    policies = history.observations.policies()
    past, now = read_past(history, selection, policies), history.runs.total(selection)
    change = replay(past, values, read_chances(history, past, values, policies))
    has_record = now.evictions > 0 or history.every_run.count(selection.start, FEWEST_JUDGED) >= FEWEST_JUDGED
    return Replayed(now, change, has_record and change.judged >= change.unjudged)


def try_retirement_times(history: History, selection: Selection) -> Curve:
    return trade_off(read_past(history, selection, history.observations.policies()))


def usual_selection(history: History, causes: list[str] | None = None) -> Selection:
    now = history.clock.now()
    return Selection(now - min(USUAL_PERIOD, history.keep), now, causes=causes)


def try_defrag_values(history: History, knobs: Mapping[str, str]) -> Replayed | None:
    """None unless defrag has evicted jobs, and these are values that can be tried."""
    selection = usual_selection(history, ["defrag"])
    numbers = {
        name: float(text)
        for name, text in knobs.items()
        if name in LIMITS and text.lstrip("-").replace(".", "", 1).isdigit()
    }
    if not numbers or len(numbers) < len(knobs) or not history.runs.total(selection).evictions:
        return None
    return try_values(history, selection, Values(defrag=numbers))


def refresh_advice(history: History) -> None:
    """Every hour, or sooner while there is none or once the number of evictions has moved by a tenth."""
    selection, stored = usual_selection(history), history.advice.get("retirement")
    evictions = history.replayables.count(selection)
    if stored and abs(evictions - stored.evictions) <= stored.evictions / 10:
        lasts = HOUR if stored.hours else 10 * history.collector.poll_interval
        if selection.end - stored.at < lasts:
            return
    if evictions < FEWEST_JUDGED and not stored:
        return
    curve = try_retirement_times(history, selection)
    hours, saved, idled = (curve.knee.hours, curve.knee.saved, curve.knee.idled) if curve.knee else (0, 0, 0)
    period = selection.end - selection.start
    history.advice.put("retirement", Measured(hours, curve.lost, saved, idled, period, selection.end, evictions))
