"""The arithmetic of a replay."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from poolbot.history.replayable import FINISHED, Replayable
from poolbot.history.run_times import Lengths, RunTimes
from poolbot.units import HOUR
from poolbot.whatif.knee import trade_off
from poolbot.whatif.replay import Chances, Drain, Past, fate_of, replay
from poolbot.whatif.values import Values

NO_RUNS = RunTimes([])


def run(length=HOUR, *, needed=None, granted=0, own=None, notice=None, cause="drain", lost=None):
    notice, lost = length if notice is None else notice, length if lost is None else lost
    return Replayable(length, 1, "wn1", "alice", cause, 0, notice, 1, lost, False, granted, own, 600, None, needed)


@pytest.mark.parametrize(
    ("recorded", "retirement", "evicted", "lost"),
    [
        (run(needed=2 * HOUR), 3 * HOUR, 0, 0),
        (run(needed=2 * HOUR), 2 * HOUR, 1, 2 * HOUR - 600),
        (run(needed=2 * HOUR), HOUR, 1, HOUR),
        (run(60, needed=100), 500, 1, 60),
        (run(needed=2 * HOUR, own=0), 9 * HOUR, 1, HOUR),
        (run(needed=2 * HOUR, granted=5 * HOUR), 9 * HOUR, 1, HOUR),
        (run(needed=9 * HOUR, lost=60), 2 * HOUR, 1, 60),
        (run(2 * HOUR - 600, granted=2 * HOUR, notice=100), 0, 1, 100),
        (run(granted=2 * HOUR, notice=100, cause=FINISHED, lost=0), 0, 1, 100),
        (run(granted=2 * HOUR, notice=100, cause=FINISHED, lost=0), 9 * HOUR, 0, 0),
    ],
)
def test_one_run(recorded, retirement, evicted, lost):
    assert fate_of(recorded, Values(retirement=retirement), NO_RUNS)[:2] == (evicted, lost)


@pytest.mark.parametrize(
    "recorded", [run(), run(needed=2 * HOUR, granted=None), run(10 * HOUR, granted=10 * HOUR + 600)]
)
def test_a_run_of_unknown_length_or_policy_is_not_judged(recorded):
    assert fate_of(recorded, Values(retirement=9 * HOUR), NO_RUNS) is None


def test_a_run_that_was_cut_short_is_neither_short_nor_left_out():
    lengths = Lengths([(10, True), (20, False), (30, True), (40, True)])
    assert lengths.under_limit(0, 25) == (0.75, 10 + 0.75 * 15)
    assert (lengths.under_limit(15, 35)[0], lengths.median(15)) == (0.5, 30)


def test_cores_stand_idle_until_the_last_job_has_gone():
    past = Past([Drain(HOUR, 4, [run(needed=2 * HOUR), run(needed=4 * HOUR)], False)], [], NO_RUNS)
    change = replay(past, Values(retirement=9 * HOUR), Chances())
    assert (change.evictions, change.idle_now, change.idle_then) == (-2, 0, 8 * HOUR)


@given(st.lists(st.tuples(st.integers(1, 9999), st.integers(0, 9999), st.booleans()), max_size=9), st.integers(0, 9999))
def test_the_recorded_values_change_nothing(jobs, granted):
    runs = [
        run(length, notice=min(notice, length), granted=granted, cause=FINISHED if finished else "drain")
        for length, notice, finished in jobs
    ]
    past = Past([Drain(each.notice, 4, [each], False) for each in runs], [], NO_RUNS)
    change = replay(past, Values(retirement=granted, vacate=600), Chances())
    assert (change.evictions, change.lost, change.idle_then, change.unjudged) == (0, 0, change.idle_now, 0)


def test_the_knee_leaves_out_the_few_longest_jobs():
    runs = [run(needed=25 * HOUR)] * 95 + [run(60, needed=200 * HOUR, lost=1)] * 5
    assert trade_off(Past([], runs, NO_RUNS)).knee.hours == 26
    assert trade_off(Past([], runs[:19], NO_RUNS)).knee is None
