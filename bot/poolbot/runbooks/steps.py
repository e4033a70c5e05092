"""Taking one step of one lane. Each is safe to take again after a crash."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile

from poolbot.access.people import Caller, Role
from poolbot.access.roles import authorise
from poolbot.ads.names import host_of
from poolbot.operations.model import Operation
from poolbot.parsing.times import parse_duration
from poolbot.reply import Reply
from poolbot.reply.errors import Denied, PoolbotError, Refused, StorageError
from poolbot.reply.words import clip, span
from poolbot.runbooks.change import RunbookPlan, StartRun
from poolbot.runbooks.conditions import beyond_budget, boot_of, seen_closed, unmet
from poolbot.runbooks.hooks import Hook
from poolbot.runbooks.model import Condition, RunbookStep, fill, words_of
from poolbot.runbooks.progress import describe_unforeseen
from poolbot.runbooks.reboots import Host
from poolbot.runbooks.run import Lane
from poolbot.runbooks.runbooks import Runbooks

_SLOWEST_LOOK = 30
_CLOSE = "drain {node} failed after a reboot"  # for a step with no on_failure of its own


@dataclass
class Stepper:
    runbooks: Runbooks
    operation: Operation
    change: StartRun
    reports: list[Reply] = field(default_factory=list)
    busy: set[str] = field(default_factory=set)  # hosts that wait for those that are empty now

    @property
    def plan(self) -> RunbookPlan:
        return self.change.plan

    def host(self, lane: Lane) -> Host:
        return Host(self.runbooks.nodes, self.runbooks.database.locks, lane.node, self.operation.id)

    @property
    def _starter(self) -> Caller:
        return replace(self.operation.requester, within=self.operation.id)

    def take(self, lane: Lane) -> Lane:
        """Returns the lane unchanged if there is nothing to do yet."""
        if lane.unclosed:
            return self._close_again(lane)
        if lane.step == len(self.plan.runbook.steps):
            if lane.boot:
                self.host(lane).let_go()
            return replace(lane, state="done")
        step = self.plan.runbook.steps[lane.step]
        try:
            if step.run:
                return self._run_within_budget(lane, step.run, optional=step.optional)
            if step.ask:
                return replace(lane, state="asking", note=fill(step.ask, self._values(lane)))
            return self._hook(lane, step, step.hook) if step.hook else self._await(lane, step)
        except StorageError:
            raise
        except PoolbotError as error:
            return self._fail(lane, step, str(error))

    def _values(self, lane: Lane) -> dict[str, str]:
        return self.plan.values | {"node": lane.node}

    def _ask(self, lane: Lane, command: str) -> Reply:
        return self.runbooks.commands.run(self._starter, words_of(command, self._values(lane)))

    def _closes(self, lane: Lane, command: str) -> bool:
        """Whether it is a drain of this lane's node."""
        verb, *rest = words_of(command, self._values(lane))
        return verb.lower() == "drain" and lane.node in rest

    def _too_soon(self, lane: Lane) -> bool:
        return self.runbooks.nodes.clock.now() - lane.checked < min(
            self.runbooks.nodes.collector.poll_interval, _SLOWEST_LOOK
        )

    def _run_within_budget(self, lane: Lane, command: str, *, optional: bool) -> Lane:
        """A full budget is no fault of this node's, so it waits."""
        if not self._closes(lane, command) or "--over-budget" in words_of(command, self._values(lane)):
            return self._run(lane, command, optional=optional)
        if lane.over_budget and self._too_soon(lane):
            return lane
        if not lane.operation and (waiting := self._waiting_for_budget(lane)):
            return waiting
        if lane.repeated and (checks := self._checks_before(lane)):  # someone may have taken the node while it waited
            return Lane(lane.node, "active", lane.step - checks, since=self.runbooks.nodes.clock.now(), boot=lane.boot)
        try:
            return self._run(replace(lane, over_budget=0), command, optional=optional)
        except Refused:
            if waiting := self._waiting_for_budget(lane):  # someone else took the room meanwhile
                return waiting
            raise

    def _checks_before(self, lane: Lane) -> int:
        return len(list(takewhile(lambda step: step.require, reversed(self.plan.runbook.steps[: lane.step]))))

    def _waiting_for_budget(self, lane: Lane) -> Lane | None:
        runbooks, run = self.runbooks, self.runbooks.runs.get(self.operation.id)
        level = [each.node for each in run.having("active") if each.step <= lane.step] if run else []
        ahead = list(takewhile(lambda node: node != lane.node, level))
        if not (
            why := beyond_budget(runbooks.drain_limits, runbooks.nodes.collector.view(max_age=1), lane.node, ahead)
        ):
            return None
        note = f"It waits for room in the drain budget. {why}"
        return replace(
            lane,
            state="active",
            operation="",
            repeated=True,
            over_budget=lane.over_budget + 1,
            checked=runbooks.nodes.clock.now(),
            note=note,
        )

    def _run(self, lane: Lane, command: str, *, optional: bool) -> Lane:
        if lane.operation:
            return self._see_through(lane, self.runbooks.operations.find(lane.operation))
        reply = self._ask(lane, command)
        if reply.unconfirmed:  # noted before it is confirmed, so that a crash cannot make it happen twice
            return replace(lane, operation=reply.unconfirmed, note="")
        if reply.failure not in (None, "findings") and not (optional and reply.failure == "not-found"):
            raise Refused(_with_reasons(reply))
        if not lane.node and self.runbooks.commands.role_needed(words_of(command, self._values(lane))) is Role.VIEWER:
            self.reports.append(replace(reply, data={}, steps=(), source=()))
        return lane.next(self.runbooks.nodes.clock.now())

    def _see_through(self, lane: Lane, child: Operation) -> Lane:
        runbooks, change = self.runbooks, self.runbooks.operations.change_of(child)
        if lane.state == "asking" and child.state in ("planned", "expired"):
            return lane
        if child.state == "expired":
            return replace(lane, operation="")
        if child.state == "planned":
            if surprise := change.unforeseen(self.change.shown(lane.step), self._starter):
                return self._stop_and_ask(lane, child, describe_unforeseen(surprise))
            try:
                child = self._confirm(child)
            except Refused as error:  # something else is changing the same thing
                return replace(lane, note=str(error))
            if child.state == "planned":
                return self._stop_and_ask(lane, child, "a second operator must confirm this step")
        if child.state == "applying":
            with suppress(Refused):  # it is in other hands, unless its process died
                runbooks.operations.confirm(self._starter, child.id)
            return lane
        results = runbooks.operations.table.results(child).values()
        if child.state != "done":
            raise Refused(
                next((result.text for result in results if not result.succeeded), f"Plan {child.id} was {child.state}.")
            )
        # A node whose own files have the switch off is opened only by a second undrain.
        still_held = child.kind == "undrain" and any(result.status == "deferred" for result in results)
        if lane.boot and still_held and not lane.repeated:
            return replace(lane, operation="", repeated=True)
        if not lane.node:
            self.reports.append(Reply(child.summary, source=("ops", child.id)))  # it is shown as it then stands
        return lane.next(runbooks.nodes.clock.now())

    def _confirm(self, child: Operation) -> Operation:
        """For those who confirmed the run, once each. Asking for a run is not confirming it."""
        for person in self.operation.confirmers:
            if child.state == "planned" and person.id not in [each.id for each in child.confirmers]:
                self.runbooks.operations.confirm(person, child.id)
                child = self.runbooks.operations.find(child.id)
        return child

    def _stop_and_ask(self, lane: Lane, child: Operation, why: str) -> Lane:
        self.runbooks.operations.announce(child, under=self.operation.message_key)
        return replace(lane, state="asking", note=f"It stopped, because {why}. Confirm or cancel plan {child.id}.")

    def _unmet(self, lane: Lane, step: RunbookStep, condition: Condition) -> str | None:
        """None if it is too soon to look again."""
        if self._too_soon(lane):
            return None
        names = fill(step.nodes, self._values(lane))
        return unmet(self.runbooks.nodes, condition, names, lane.boot, working=bool(step.wait or lane.boot))

    def _await(self, lane: Lane, step: RunbookStep) -> Lane:
        why, now = self._unmet(lane, step, step.condition or "open"), self.runbooks.nodes.clock.now()
        if why is None:
            return lane
        if not why:
            if step.wait == "rebooted":
                text = "It is back after a new boot."
                for closed in self.host(lane).closed:
                    self.runbooks.operations.audit.add(
                        self._starter, "rebooted", text, operation=self.operation.id, target=closed.node
                    )
            return lane.next(now)
        limit = parse_duration(fill(step.timeout, self._values(lane)), could_be_months=False) if step.timeout else None
        if step.require or (limit and now - lane.since > limit):
            raise Refused(
                f"Not {'back' if step.wait == 'rebooted' else step.wait} after {span(limit)}. {why}" if limit else why
            )
        return replace(lane, checked=now, note=why)

    def _hook(self, lane: Lane, step: RunbookStep, name: str) -> Lane:
        runbooks, now = self.runbooks, self.runbooks.nodes.clock.now()
        if step.optional and name not in runbooks.hooks.settings:
            return lane.next(now)
        hook = Hook(
            runbooks.hooks,
            name,
            f"{self.operation.id}-{lane.step}-{self.plan.machines.index(lane.node) if lane.node else 0}",
        )
        if outcome := hook.outcome():
            succeeded, text = outcome
            runbooks.operations.audit.add(
                self._starter, "hook ended", text, operation=self.operation.id, target=lane.node
            )
            if succeeded or (succeeded is None and step.reboots):  # whether it rebooted is about to be seen
                return lane.next(now)
            raise Refused(text)
        if hook.begun:
            return lane
        why = self._unmet(lane, step, step.only_when) if step.only_when else ""
        if why is None:
            return lane
        if why:
            if step.reboots:
                self.host(lane).expect_reboot(expected=False)
            return replace(lane, checked=now, note=why, boot=0 if step.reboots else lane.boot)
        # Read at the last moment, or a restart during the drain would pass for the reboot. Stored before the hook
        # starts, or after a crash the new boot would be taken for the old.
        if step.reboots and (boot := boot_of(runbooks.nodes.collector.view(), lane.node)) != lane.boot:
            return replace(lane, boot=boot, checked=0)
        if step.reboots:
            self.host(lane).expect_reboot(expected=True)
        run = runbooks.runs.get(self.operation.id)
        if not run or run.state != "running":  # stopped while the node was being looked at
            self.host(lane).expect_reboot(expected=False)
            return lane
        authorise(self._starter, self.operation.role, runbooks.operations.access)
        runbooks.operations.audit.add(
            self._starter, "hook started", name, operation=self.operation.id, target=lane.node
        )
        hook.start(lane.node)
        return replace(lane, checked=now, note=f"The {name} hook is running.")

    def _fail(self, lane: Lane, step: RunbookStep, why: str) -> Lane:
        runbooks = self.runbooks
        lane = replace(lane, state="failed", note=why, since=runbooks.nodes.clock.now(), operation="", over_budget=0)
        if step.on_failure or (lane.boot and self.host(lane).back_open()):
            lane = self._fall_back(lane, step.on_failure or _CLOSE)
        self.host(lane).mark_failed(clip(f"failed in {self.plan.name}: {why}", 200))
        self.host(lane).expect_reboot(expected=False)
        return lane

    def _fall_back(self, lane: Lane, command: str) -> Lane:
        """Whether the node is closed is read from the node, and not from the answer."""
        runbooks = self.runbooks
        if not lane.operation:  # or its plan is with a person
            lane = self._try(lane, command)
        unclosed = self._closes(lane, command) and not seen_closed(runbooks.nodes, lane.node)
        fallback = "It is closed now." if lane.unclosed and not unclosed else lane.fallback
        return replace(lane, unclosed=unclosed, fallback=fallback, checked=runbooks.nodes.clock.now())

    def _try(self, lane: Lane, command: str) -> Lane:
        runbooks, reply = self.runbooks, self._ask(lane, command)
        if not reply.unconfirmed:
            return replace(lane, fallback=_with_reasons(reply) if reply.failure else reply.answer)
        child = runbooks.operations.find(reply.unconfirmed)
        change = runbooks.operations.change_of(child)
        try:
            child = child if change.unforeseen(None, self._starter) else self._confirm(child)
        except (Refused, Denied) as error:
            return replace(lane, fallback=str(error))
        if child.state != "planned":
            return replace(lane, fallback=runbooks.operations.show(child, change).answer)
        runbooks.operations.announce(child, under=self.operation.message_key)
        fallback = f"Its on_failure step has not been taken. Confirm or cancel plan {child.id}."
        return replace(lane, operation=child.id, fallback=fallback)

    def _close_again(self, lane: Lane) -> Lane:
        if self._too_soon(lane):
            return lane
        undrains = self.runbooks.operations.audit.of_actions(("undrain done", "undrain deferred"), lane.since)
        if people := [entry.actor for entry in undrains if host_of(entry.target) == lane.node]:
            return replace(lane, unclosed=False, fallback=f"{people[0]} has undrained it.")
        return self._fall_back(lane, self.plan.runbook.steps[lane.step].on_failure or _CLOSE)


def _with_reasons(reply: Reply) -> str:
    return " ".join([reply.answer, *(item for block in reply.blocks[:1] for item in getattr(block, "items", ()))])
