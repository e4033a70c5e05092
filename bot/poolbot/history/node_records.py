"""Asking a node about the runs that were interrupted on it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from poolbot.ads import codes
from poolbot.ads.job_id import id_of
from poolbot.ads.names import parent_slot
from poolbot.ads.node import Node, gives_detailed_codes, requirements_are_false, user_of
from poolbot.classads.expr import Ad, attributes, expression, needs, one_of
from poolbot.eviction.retirement import JOB_ATTRIBUTES
from poolbot.history.evidence import SLOT_POLICY, Attributes, Evidence, PolicyRecord, Winner
from poolbot.history.history import History
from poolbot.history.run import Run
from poolbot.history.unreported import KILLING_TIMEOUT
from poolbot.reply.errors import HistoryOff

NEXT_JOB_WITHIN = 30  # seconds in which a preempting job starts
_PRIVATE = {"env", "environment", "args", "arguments"}  # never stored, even if a policy reads them
_RECORD = attributes(
    "GlobalJobId ClusterId ProcId NumShadowStarts RemoteHost Owner AccountingGroup JobStartDate CompletionDate",
    "BadputCausedByDraining BadputCausedByPreemption MachineAttrGlobalJobId0 JobCurrentStartDate VacateReasonCode",
)
# These describe a slot's present job, not its policy.
_PASSING = attributes(
    "currentrank remoteowner remoteuser accountinggroup globaljobid draining drainreason loadavg keyboardidle"
)


def is_first_look(age: float, poll_interval: float) -> bool:
    """Whether a run ended so lately that its node is still as that left it."""
    return age < 2 * poll_interval + 60


def plain_values(ad: Ad, names: Iterable[str]) -> Attributes:
    """Evaluated without the attributes that must not be stored, so that no expression drags one in."""
    ad = ad.only(ad.values.keys() - _PRIVATE)
    values = {name: ad.value(name) for name in names}
    return {
        name: value
        for name, value in values.items()
        if isinstance(value, int | float) or (isinstance(value, str) and len(value) < 200)
    }


def _starter_vanished(run: Run, record: Ad | None) -> bool:
    """With no report to the schedd, and no notice from the node."""
    if run.code != codes.RECONNECT_FAILED or not record:
        return False
    return not record.flag("BadputCausedByPreemption") and not record.flag("BadputCausedByDraining")


class NodeRecords:
    def __init__(
        self, history: History, node: Node, started: int, runs: Sequence[Run], at: float, negotiators: Iterable[str]
    ) -> None:
        """Reads the node's history. `started` is when its startd did."""
        self.history, self.node, self.started, self.runs, self.at = history, node, started, runs, at
        self.names = self._names(negotiators)
        try:
            self.records = self._records()
        except HistoryOff:
            self.records = []
        # Every one of the node's records says "completed", so only the run's number tells which is which.
        self._by_run = {(ad.text("GlobalJobId"), ad.integer("NumShadowStarts")): ad for ad in reversed(self.records)}
        # A schedd that restarts and reconnects counts another shadow, and the node keeps the old number.
        self._by_start = {(ad.text("GlobalJobId"), ad.integer("JobCurrentStartDate")): ad for ad in self.records}

    def _policy(self, run: Run) -> PolicyRecord | None:
        return self.history.observations.policy_of_slot(self.node.name, run.slot, run.ended)

    def _names(self, negotiators: Iterable[str]) -> set[str]:
        """The attributes that the policy reads."""
        slot, ends, seen = self.node.slots[0], (self.runs[0], self.runs[-1]), self.history.observations
        policies = filter(
            None, [*map(self._policy, ends), *(seen.policy_at(key, run.ended) for key in negotiators for run in ends)]
        )
        expressions = {*SLOT_POLICY, *(value for policy in policies for value in policy.knobs.values())}
        return (slot.behind(set().union(*map(needs, expressions))) | set(map(str.lower, JOB_ATTRIBUTES))) - _PRIVATE

    def _records(self) -> list[Ad]:
        """The node's own records of these runs, and of the jobs that started around their ends."""
        minutes = {run.ended // 60 + step for run in self.runs for step in (-1, 0, 1)}
        constraint = (
            f"{one_of('GlobalJobId', (run.global_id for run in self.runs))} || {one_of('JobStartDate / 60', minutes)}"
        )
        until = f"CompletionDate < {min(run.ended for run in self.runs) - 300}"
        return self.history.pool.history(
            self.node.startd, "startd", constraint, (*_RECORD, *self.names), limit=20_000, until=until
        )

    def add_to(self, run: Run, before: Evidence) -> Evidence:
        """What is already known stays: the first look is the closest to the event."""
        first, started = self.node.slots[0], self.started
        soon = is_first_look(self.at - run.ended, self.history.collector.poll_interval)
        record = self._by_run.get((run.global_id, run.number)) or self._by_start.get((run.global_id, run.started))
        evidence = replace(
            before,
            unreachable="",
            detailed_codes=gives_detailed_codes(first),
            startd_started=before.startd_started if before.startd_started > run.started else started,
            shutting_down=before.shutting_down or (soon and requirements_are_false(first) and not self.node.drain),
            last_drain_start=before.last_drain_start or first.integer("LastDrainStartTime"),
            slot=before.slot or self._slot(run),
            winner=before.winner or self._next_job(run, record),
        )
        if before.rank_preemptions is None and 0 < started <= run.started:
            by_rank, by_priority = self.history.observations.counts_before(self.node.name, run.started, started)
            by_rank, by_priority = (
                first.integer("JobRankPreemptions") - by_rank,
                first.integer("JobUserPrioPreemptions") - by_priority,
            )
            evidence = replace(evidence, rank_preemptions=by_rank, priority_preemptions=by_priority)
        if record:
            evidence = replace(
                evidence,
                job=plain_values(record, self.names),
                by_draining=record.flag("BadputCausedByDraining"),
                by_preemption=record.flag("BadputCausedByPreemption"),
                node_code=record.integer("VacateReasonCode"),
                node_ended=record.integer("CompletionDate"),
            )
        return evidence

    def note_counters(self) -> None:
        first = self.node.slots[0]
        counts = first.integer("JobRankPreemptions"), first.integer("JobUserPrioPreemptions")
        self.history.observations.add_counts(self.node.name, self.history.clock.now(), self.started, *counts)

    def _slot(self, run: Run) -> Attributes:
        """The slot's policy and fixed attributes. What describes its present job would mislead, so a free slot is best."""
        free = [slot for slot in self.node.slots if not slot.flag("DynamicSlot")]
        parent = parent_slot(run.slot)
        slot = next((slot for slot in free if slot.text("Name").lower() == parent), (free or self.node.slots)[0])
        slot = slot.only(self.names.difference(_PASSING))
        policy = self._policy(run)
        if (
            policy
            and policy.since <= run.ended
            and policy != self.history.observations.policy_of_slot(self.node.name, run.slot, self.at)
        ):
            slot = slot.updated({name: expression(policy.knobs.get(name.upper()) or "0") for name in SLOT_POLICY})
        return slot.values

    def _next_job(self, run: Run, record: Ad | None) -> Winner | None:
        ended = record.integer("CompletionDate") if record else run.ended
        candidates = [
            Winner(
                job.id,
                job.global_id,
                user_of(job.slot),
                job.slot.text("Name").lower(),
                job.slot.integer("JobStart") - ended,
                job.slot.number("CurrentRank"),
            )
            for job in self.node.jobs
        ] + [
            Winner(
                id_of(ad),
                ad.text("GlobalJobId"),
                user_of(ad),
                ad.text("RemoteHost").lower(),
                ad.integer("JobStartDate") - ended,
                attributes=plain_values(ad, self.names),
                names_victim=ad.text("MachineAttrGlobalJobId0") == run.global_id,
            )
            for ad in self.records
        ]
        # After a pslot preemption the winner has a new slot. After any other it has the victim's.
        outstayed = run.in_dynamic_slot and _starter_vanished(run, record)
        anywhere = outstayed or (run.killed and run.in_dynamic_slot)
        # Nor does it wait for a starter that is too busy to stop, as one is that sends a checkpoint.
        expected, earliest = (-KILLING_TIMEOUT, -KILLING_TIMEOUT - 5) if outstayed else (0, -2)
        fitting = [
            each
            for each in candidates
            if earliest <= each.delay <= NEXT_JOB_WITHIN
            and each.global_id != run.global_id
            and (anywhere or each.slot == run.slot)
        ]
        return min(
            fitting,
            key=lambda each: (not each.names_victim, each.user == run.user, abs(each.delay - expected)),
            default=None,
        )
