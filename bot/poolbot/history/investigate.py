"""Gathering the evidence for interrupted runs: from their nodes, their schedds, the negotiator and the collector."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from poolbot.ads import codes
from poolbot.ads.accounts import ACCOUNT_ATTRIBUTES, Accounts
from poolbot.ads.job_id import JobId
from poolbot.ads.names import node_of, parent_slot
from poolbot.ads.node import Daemon, Node
from poolbot.classads.expr import Ad, literal, one_of
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.fate import RUNNING
from poolbot.grouping import grouped
from poolbot.history import daemons
from poolbot.history.evidence import NEGOTIATOR, Evidence, Share
from poolbot.history.free_slots import FreeSlots, weigh
from poolbot.history.history import History
from poolbot.history.node_records import NEXT_JOB_WITHIN, NodeRecords, is_first_look, plain_values
from poolbot.history.run import Run, reason_in
from poolbot.history.runs_table import StoredRun
from poolbot.parallel import ask_each
from poolbot.reply.errors import DaemonDead, DaemonHung, PoolError
from poolbot.units import DAY

log = logging.getLogger(__name__)
JUST_AFTER = 600  # for how long priorities and free slots still say something about an eviction
_SHORTEST_PAUSE = 10  # before a daemon that was too busy is asked again
_FREE_SLOTS_EXAMINED = 100
_PREEMPTION_CODES = (codes.UNSPECIFIED, codes.BY_RANK, codes.BY_PRIORITY, codes.RECONNECT_FAILED)
_STOPPED_BY_SCHEDD = (codes.NONE, codes.CLAIM_DEACTIVATED)


def investigate(history: History, runs: Sequence[StoredRun]) -> None:
    if runs:
        _Investigation(history, runs).carry_out()


def _heard_out(run: Run, evidence: Evidence) -> bool:
    """Whether the node has told all that it will. What happens to it afterwards, such as a restart, is no evidence."""
    complete = evidence.by_preemption is not None and (
        evidence.winner or evidence.by_draining or run.code not in _PREEMPTION_CODES
    )
    return not evidence.unreachable and evidence.looked - run.ended > (5 if complete else NEXT_JOB_WITHIN)


class _Investigation:
    """One round. What several runs need is read once."""

    def __init__(self, history: History, runs: Sequence[StoredRun]) -> None:
        self.history, self.now = history, history.clock.now()
        self.by_node = grouped(sorted(runs, key=lambda stored: stored.run.ended), lambda stored: stored.run.node)
        # A listing made since these runs ended, and since they were last looked at, has all that a new one would add.
        latest = max(moment for stored in runs for moment in (stored.run.ended + 1, stored.evidence.looked))
        max_age = min(max(0, self.now - latest), 2 * history.collector.poll_interval)
        self.listed, self._just_now = history.collector.view(max_age), history.collector.view(min(max_age, 5))
        self._negotiators: dict[str, Daemon] = {}
        self._priorities: dict[str, dict[str, float]] = {}  # by negotiator
        self._postponed: set[Run] = set()  # part of their evidence is with a daemon that was too busy to give it

    def carry_out(self) -> None:
        nodes = self.listed.read("Startd", "Defrag").nodes
        self.now = self.history.clock.now()  # after the listing, which therefore will not do for the next look
        for name in (*filter(lambda key: key.startswith(NEGOTIATOR), list(self.history.policy_retries)), *self.by_node):
            self.history.policy_retries.pop(name, None)
        daemons.note_defrag(self.history, self.listed)
        with contextlib.suppress(PoolError):
            self._negotiators = daemons.note_negotiators(self.history)
        daemons.note_startds(self.history, [nodes[name] for name in self.by_node if name in nodes])
        for name, records in ask_each(self._read_records, self.by_node).items():
            for stored in self.by_node[name]:
                self._look_at(stored, records)
            if isinstance(records, NodeRecords):
                records.note_counters()

    def _look_at(self, stored: StoredRun, records: NodeRecords | PoolError) -> None:
        try:
            evidence = self._evidence(stored, records)
        except Exception:  # job owners write much of what is read, and one such run must not block all the others
            log.exception("unreadable evidence", extra={"job": stored.run.global_id})
            evidence = replace(stored.evidence, looked=self.now, unreachable="Its records could not be read.")
        look_again = self._next_look(stored.run, evidence)
        self.history.runs.put_evidence(stored.id, evidence, look_again, after=stored.evidence.looked)

    def _read_records(self, name: str) -> NodeRecords:
        if name not in self.listed.nodes:
            raise DaemonDead(f"{name} is no longer in the pool.")
        node = self.history.pool.node(self.listed.nodes[name].startd)
        daemons.note_drains(self.history.observations, [node], self.history.clock.now())
        # 23.9 tells its start time only to the collector, and may have restarted since an older listing.
        started = node.started or self._just_now.nodes.get(name, node).started
        return NodeRecords(
            self.history,
            node,
            started,
            [stored.run for stored in self.by_node[name]],
            self.now,
            self._negotiators or [NEGOTIATOR],
        )

    def _evidence(self, stored: StoredRun, records: NodeRecords | PoolError) -> Evidence:
        run, evidence = stored.run, replace(stored.evidence, looked=self.now)
        age = self.now - run.ended
        if not _heard_out(run, stored.evidence):
            evidence = self._from_the_node(run, evidence, records)
        if run.code in _PREEMPTION_CODES and not evidence.by_draining and not run.stopped_by_schedd:
            if isinstance(records, NodeRecords):
                with self._if_answered(run):
                    evidence = self._about_the_winner(run, evidence, records)
            with self._if_answered(run):
                evidence = self._about_groups(run, evidence)
            with self._if_answered(run):
                evidence = self._about_priorities(run, evidence)
        if run.code in _STOPPED_BY_SCHEDD and not run.remove_reason and not evidence.stop_reason and age < DAY:
            with self._if_answered(run):
                evidence = replace(evidence, stop_reason=self._hold_reason(run))
        return evidence

    def _from_the_node(self, run: Run, evidence: Evidence, records: NodeRecords | PoolError) -> Evidence:
        if isinstance(records, NodeRecords):
            return records.add_to(run, replace(evidence, negotiator=self._negotiator_of(run, records.node)))
        gone = isinstance(records, DaemonDead) and is_first_look(
            self.now - run.ended, self.history.collector.poll_interval
        )
        return replace(evidence, unreachable=str(records), vanished=evidence.vanished or (gone and not evidence.slot))

    @contextlib.contextmanager
    def _if_answered(self, run: Run) -> Iterator[None]:
        with contextlib.suppress(PoolError):  # the diagnosis says what is missing
            try:
                yield
            except DaemonHung:  # as a negotiator seems to be while it waits for a schedd
                self._postponed.add(run)

    def _next_look(self, run: Run, evidence: Evidence) -> float | None:
        age = self.now - run.ended
        if evidence.unreachable:
            return self.now + max(age, 1) if age < DAY else None
        if not _heard_out(run, evidence):
            return self.now
        later = self.history.clock.now() + max(_SHORTEST_PAUSE, age / 4)
        return later if run in self._postponed and later < run.ended + JUST_AFTER else None

    def _hold_reason(self, run: Run) -> str:
        schedd = self.listed.schedds.get(run.job.schedd.lower())
        names = ("HoldReason", "RemoveReason", "LastHoldReason", "NumShadowStarts", "NumHolds", "LastJobStatus")
        for ad in self.history.pool.jobs(schedd, run.job.constraint, names, 1) if schedd else ():
            if ad.integer("NumShadowStarts") == run.number and ad.integer("LastJobStatus") == RUNNING:
                return reason_in(ad, "RemoveReason") or reason_in(ad, "HoldReason")
            if ad.integer("NumHolds") == 1 and run.code == codes.NONE:  # else it can be a vacate, and the hold later
                return reason_in(ad, "LastHoldReason")
        return ""

    def _about_the_winner(self, run: Run, evidence: Evidence, records: NodeRecords) -> Evidence:
        winner, fresh = evidence.winner, self.now - run.ended < JUST_AFTER
        if not winner or evidence.free or (winner.attributes and not fresh):
            return evidence
        ad = self._job_ad(winner.global_id)
        if ad:
            names_victim = ad.text("MachineAttrGlobalJobId0") == run.global_id
            winner = replace(winner, attributes=plain_values(ad, records.names), names_victim=names_victim)
            evidence = replace(evidence, winner=winner)
        policy = self.history.observations.policy_at(evidence.negotiator, run.ended)
        taken = next((slot for slot in records.node.slots if slot.text("Name").lower() == winner.slot), None)
        if not (fresh and ad and policy and taken and policy.since <= run.ended):
            return evidence
        free, sample = self._free_slots
        # The collector may still show the victim's slot as it was between the two jobs.
        sample = [slot for slot in sample if slot.text("Name").lower() not in (run.slot, winner.slot)]
        return replace(
            evidence, free=weigh(free, sample, taken.updated({"RemoteOwner": run.user}), ad, Knobs(policy.knobs))
        )

    def _about_priorities(self, run: Run, evidence: Evidence) -> Evidence:
        users = {run.user, evidence.winner.user} if evidence.winner and run.code != codes.BY_RANK else set()
        if users <= evidence.priorities.keys() or self.now - run.ended >= JUST_AFTER:
            return evidence
        priorities = self._priorities_at(evidence.negotiator)
        found = {user: priorities[user] for user in users if user in priorities}
        return replace(evidence, priorities=found | evidence.priorities)

    def _about_groups(self, run: Run, evidence: Evidence) -> Evidence:
        if not evidence.winner or evidence.shares is not None or self.now - run.ended >= JUST_AFTER:
            return evidence
        users = [user for user in (run.user, evidence.winner.user) if "." in user]  # a member is named group.user
        if users and not self._accounts.updated:  # the collector has none yet, which is not to say there is no group
            return evidence
        shares = {
            user: Share(
                group.text("Name"), group.number("WeightedResourcesUsed") or 0, group.number("EffectiveQuota") or 0
            )
            for user in users
            for group in self._accounts.groups_of(user)[:1]
        }
        return replace(evidence, shares=shares)

    def _job_ad(self, global_id: str) -> Ad | None:
        job = JobId.parse(global_id) if global_id else None
        schedd = self.listed.schedds.get(job.schedd.lower()) if job else None
        if not job or not schedd:
            return None
        found = self.history.pool.jobs(schedd, job.constraint, (), 1)
        until = f"EnteredCurrentStatus < {int(self.now) - JUST_AFTER}"
        found = found or self.history.pool.history(
            schedd, "jobs", f"GlobalJobId == {literal(global_id)}", (), limit=1, until=until
        )
        return found[0] if found else None

    def _negotiator_of(self, run: Run, node: Node) -> str:
        if not (keys := daemons.negotiator_keys(self.history)):
            return NEGOTIATOR
        slot = next((slot for slot in node.slots if slot.text("Name").lower() == parent_slot(run.slot)), node.slots[0])
        return daemons.negotiator_of(slot, {key: self.history.observations.policy_at(key, run.ended) for key in keys})

    def _priorities_at(self, key: str) -> dict[str, float]:
        if key not in self._priorities and key in self._negotiators:
            priorities = self.history.pool.priorities(self._negotiators[key])
            self._priorities[key] = {name.partition("@")[0]: priority for name, priority in priorities.items()}
        return self._priorities.get(key, {})

    @cached_property
    def _accounts(self) -> Accounts:
        return Accounts(self.history.pool.ads("Accounting", ACCOUNT_ATTRIBUTES))

    @cached_property
    def _free_slots(self) -> tuple[FreeSlots, list[Ad]]:
        slots = [slot for slot in self._just_now.slots if slot.text("State") == "Unclaimed" and slot.integer("Cpus")]
        slots.sort(key=lambda slot: (node_of(slot.text("Name")) not in self.by_node, slot.integer("Cpus")))
        # The fullest nodes are the negotiator's favourites, and the emptiest the likeliest to fit.
        half = _FREE_SLOTS_EXAMINED // 2
        names = {slot.text("Name") for slot in (*slots[:half], *slots[-half:])}
        sample = self.history.pool.ads("Startd", (), one_of("Name", names)) if names else []
        return FreeSlots(len(slots), sum(slot.integer("Cpus") for slot in slots)), sample
