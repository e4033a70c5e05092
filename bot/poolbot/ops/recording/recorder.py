"""One round of recording, and turning stored evidence into diagnoses."""

import contextlib

from poolbot.core.causes import diagnose, is_eviction, rules_version
from poolbot.core.errors import PoolError
from poolbot.core.fate import REMOVED
from poolbot.core.history.evidence import Case
from poolbot.core.history.run import Actor
from poolbot.ops.recording import daemons
from poolbot.ops.recording.investigate import investigate
from poolbot.ops.recording.schedds import record_schedds
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site
from poolbot.ops.survey import survey_pool
from poolbot.store.runs import StoredRun

NODES_PER_ROUND = 100  # a backfill's nodes are asked a few at a time
_BATCH = 200


def record_evictions(site: Site) -> None:
    try:
        record_schedds(site)
        investigate(site, site.store.runs.to_look_at(site.now(), NODES_PER_ROUND))
    finally:
        diagnose_stored(site)


def catch_up(site: Site) -> None:
    """For a verb that can do without: it says which stretches were not recorded."""
    if not site.served:
        with contextlib.suppress(PoolError):
            record_evictions(site)


def watch_pool(site: Site) -> None:
    roster = Roster(site).read_all()
    daemons.note_drains(site, survey_pool(site, roster).nodes.values())
    daemons.note_defrag(site, roster)
    daemons.note_negotiator(site)
    daemons.note_startds(site, roster.nodes.values())


def case_of(site: Site, stored: StoredRun) -> Case:
    run, observations = stored.run, site.store.observations
    latest = stored.evidence.last_drain_start
    drain_began = latest if 0 < latest <= run.ended else run.started  # at the earliest
    return Case(
        run,
        stored.evidence,
        observations.policy_at(run.node, run.ended),
        observations.policy_at(daemons.NEGOTIATOR, run.ended),
        observations.last_drain(run.node, run.ended),
        observations.defrag_unwatched(drain_began, run.ended),
        next((ending for ending in site.store.runs.endings(run.job) if ending.job == run.job), None),
    )


def removed_for_good(case: Case) -> bool:
    """A rule removed the job, and it never ran again after this run."""
    ending = case.ending
    if not ending or ending.status != REMOVED:
        return False
    return Actor.of(ending.reason).kind != "person" and ending.last_start <= case.run.started


def diagnose_stored(site: Site) -> None:
    """Keeps the cause beside each run, so that totals are one query. New evidence or new rules bring a run back here."""
    store, version = site.store, rules_version()
    while store.runs.undiagnosed(version, 1):
        with store.transaction():  # or evidence that arrived meanwhile would be marked as seen
            rows = []
            for stored in store.runs.undiagnosed(version, _BATCH):
                case = case_of(site, stored)
                cause = diagnose(case).cause
                rows.append((version, cause, is_eviction(cause), removed_for_good(case), stored.id))
            store.runs.put_diagnoses(rows)
