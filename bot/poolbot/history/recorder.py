"""One round of recording, and turning stored evidence into diagnoses."""

import contextlib

from poolbot.eviction.fate import REMOVED
from poolbot.history import daemons
from poolbot.history.causes import diagnose, is_eviction, rules_version
from poolbot.history.evidence import Case
from poolbot.history.failing_watch import note_failing_nodes
from poolbot.history.guests import record_guests
from poolbot.history.history import History
from poolbot.history.intent import Meant
from poolbot.history.investigate import investigate
from poolbot.history.replayable import replayable, waits_for_retirement
from poolbot.history.run import Actor
from poolbot.history.runs_table import StoredRun
from poolbot.history.schedds import record_schedds
from poolbot.nodes.collector import POLLED_FOR_MATCHING
from poolbot.nodes.states import Nodes
from poolbot.reply.errors import PoolError

NODES_PER_ROUND = 100  # a backfill's nodes are asked a few at a time
_BATCH = 200


def record_evictions(history: History) -> None:
    try:
        record_schedds(history)
        record_guests(history)
        note_failing_nodes(history)
        investigate(history, history.runs.to_look_at(history.clock.now(), NODES_PER_ROUND))
    finally:
        diagnose_stored(history)


def catch_up(history: History) -> None:
    """For a verb that can do without: it says which stretches were not recorded."""
    if not history.database.served:
        with contextlib.suppress(PoolError):
            record_evictions(history)


def watch_pool(history: History, nodes: Nodes) -> None:
    collector = history.collector
    good_for = (collector.listing_interval - collector.poll_interval) * 1.5  # so that the next poll uses it too
    listed = collector.view(good_for, also=POLLED_FOR_MATCHING).read_all()
    daemons.note_drains(history.observations, nodes.of_pool(listed).nodes.values(), history.clock.now())
    daemons.note_defrag(history, listed)
    daemons.note_negotiators(history)
    daemons.note_startds(history, listed.nodes.values())


def case_of(history: History, stored: StoredRun) -> Case:
    run, observations = stored.run, history.observations
    latest = stored.evidence.last_drain_start
    drain_began = latest if 0 < latest <= run.ended else run.started  # at the earliest
    return Case(
        run,
        stored.evidence,
        observations.policy_of_slot(run.node, run.slot, run.ended),
        None if run.elsewhere else observations.policy_at(stored.evidence.negotiator, run.ended),
        observations.last_drain(run.node, run.ended),
        observations.defrag_unwatched(drain_began, run.ended),
        next((ending for ending in history.runs.endings(run.job) if ending.job == run.job), None),
    )


def removed_for_good(case: Case) -> bool:
    """A rule removed the job, and it never ran again after this run."""
    ending = case.ending
    if not ending or ending.status != REMOVED:
        return False
    return Actor.of(ending.reason).kind != "person" and ending.last_start <= case.run.started


def diagnose_stored(history: History) -> None:
    """Keeps the cause beside each run, so that totals are one query. New evidence or new rules bring a run back here."""
    version = rules_version() + history.intentions.version
    while history.runs.undiagnosed(version, 1):
        with history.database.transaction():  # or evidence that arrived meanwhile would be marked as seen
            rows, replayables, batch = [], [], history.runs.undiagnosed(version, _BATCH)
            for stored in batch:
                case = case_of(history, stored)
                cause = diagnose(case).cause
                removed, meant = removed_for_good(case), history.intentions.meant(case, cause)
                rows.append((version, cause, is_eviction(cause), removed, meant, stored.id))
                if waits_for_retirement(cause) and meant in (Meant.NO, Meant.CONFIRMED):
                    replayables.append(replayable(case, stored.id, cause, removed=removed))
            history.runs.put_diagnoses(rows)
            history.replayables.put([(stored.run.ended, stored.id) for stored in batch], replayables)
