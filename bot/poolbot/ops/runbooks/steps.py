"""Taking one step of one lane. Each is safe to take again after a crash."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from poolbot.core.errors import PoolbotError, Refused, StorageError
from poolbot.core.oncall import Lane
from poolbot.core.operation import Operation
from poolbot.core.people import Caller, Role
from poolbot.core.reply import Reply
from poolbot.core.times import parse_duration
from poolbot.core.words import span
from poolbot.ops import engine
from poolbot.ops.access import authorise
from poolbot.ops.operation_view import announce, plan_of, view
from poolbot.ops.roster import Roster
from poolbot.ops.runbooks.conditions import boot_of, unmet
from poolbot.ops.runbooks.hooks import Hook
from poolbot.ops.runbooks.model import Condition, RunbookStep, fill, words_of
from poolbot.ops.runbooks.plan import RunbookPlan
from poolbot.ops.site import Site

_SLOWEST_LOOK = 30


@dataclass
class Stepper:
    site: Site
    operation: Operation
    plan: RunbookPlan
    reports: list[Reply] = field(default_factory=list)

    @property
    def _starter(self) -> Caller:
        return replace(self.operation.requester, within=self.operation.id)

    def take(self, lane: Lane) -> Lane:
        """Returns the lane unchanged if there is nothing to do yet."""
        if lane.step == len(self.plan.runbook.steps):
            return replace(lane, state="done")
        step = self.plan.runbook.steps[lane.step]
        try:
            if step.run:
                return self._run(lane, step.run, optional=step.optional)
            if step.ask:
                return replace(lane, state="asking", note=fill(step.ask, self._values(lane)))
            return self._hook(lane, step, step.hook) if step.hook else self._await(lane, step)
        except StorageError:
            raise
        except PoolbotError as error:
            self.expect_reboot(lane, expected=False)
            return replace(lane, state="failed", note=f"{error} {self._after_failure(lane, step)}".strip())

    def _values(self, lane: Lane) -> dict[str, str]:
        return self.plan.values | {"node": lane.node}

    def _ask(self, lane: Lane, command: str) -> Reply:
        return self.site.grammar.run(self.site, self._starter, words_of(command, self._values(lane)))

    def _run(self, lane: Lane, command: str, *, optional: bool) -> Lane:
        if lane.operation:
            return self._see_through(lane, engine.find(self.site, lane.operation))
        reply = self._ask(lane, command)
        if reply.unconfirmed:  # noted before it is confirmed, so that a crash cannot make it happen twice
            return replace(lane, operation=reply.unconfirmed)
        if reply.failure not in (None, "findings") and not (optional and reply.failure == "not-found"):
            raise Refused(
                " ".join([reply.answer, *(item for block in reply.blocks[:1] for item in getattr(block, "items", ()))])
            )
        if not lane.node and self.site.grammar.role_needed(words_of(command, self._values(lane))) is Role.VIEWER:
            self.reports.append(replace(reply, data={}, steps=()))
        return lane.next(self.site.now())

    def _see_through(self, lane: Lane, child: Operation) -> Lane:
        site, change = self.site, plan_of(self.site, child)
        if lane.state == "asking" and child.state in ("planned", "expired"):
            return lane
        if child.state == "expired":
            return replace(lane, operation="")
        if child.state == "planned":
            if surprise := change.beyond(self.plan.shown(lane.step), self._starter):
                return self._stop_and_ask(lane, child, surprise)
            # As the person who started the run, and then as whoever else confirmed it, where that takes two.
            for person in {each.id: each for each in (self._starter, *self.operation.confirmers)}.values():
                if child.state == "planned" and person.id not in [each.id for each in child.confirmers]:
                    try:
                        engine.confirm(site, person, child.id)
                    except Refused as error:  # something else is changing the same thing
                        return replace(lane, note=str(error))
                    child = engine.find(site, child.id)
            if child.state == "planned":
                return self._stop_and_ask(lane, child, "a second operator must confirm this step")
        if child.state == "applying":
            with suppress(Refused):  # it is in other hands, unless its process died
                engine.confirm(site, self._starter, child.id)
            return lane
        results = site.store.operations.results(child).values()
        if child.state != "done":
            raise Refused(
                next((result.text for result in results if not result.succeeded), f"Plan {child.id} was {child.state}.")
            )
        if not lane.node:
            self.reports.append(Reply(view(site, child, change).answer))
        return lane.next(site.now())

    def _stop_and_ask(self, lane: Lane, child: Operation, why: str) -> Lane:
        announce(self.site, child, under=self.operation.message_key)
        return replace(lane, state="asking", note=f"It stopped, because {why}. Confirm or cancel plan {child.id}.")

    def _unmet(self, lane: Lane, step: RunbookStep, condition: Condition) -> str | None:
        """None if it is too soon to look again."""
        site = self.site
        if site.now() - lane.checked < min(site.settings.poll_interval, _SLOWEST_LOOK):
            return None
        return unmet(site, Roster(site), condition, fill(step.nodes, self._values(lane)), lane.boot)

    def _await(self, lane: Lane, step: RunbookStep) -> Lane:
        why, now = self._unmet(lane, step, step.condition or "open"), self.site.now()
        if why is None:
            return lane
        if not why:
            if step.wait == "rebooted":
                self._let_go(lane)
            return lane.next(now)
        limit = parse_duration(fill(step.timeout, self._values(lane))) if step.timeout else None
        if step.require or (limit and now - lane.since > limit):
            raise Refused(
                f"Not {'back' if step.wait == 'rebooted' else step.wait} after {span(limit)}. {why}" if limit else why
            )
        return replace(lane, checked=now, note=why)

    def _hook(self, lane: Lane, step: RunbookStep, name: str) -> Lane:
        site, now = self.site, self.site.now()
        if step.optional and name not in site.settings.hooks:
            return lane.next(now)
        hook = Hook(
            site, name, f"{self.operation.id}-{lane.step}-{self.plan.machines.index(lane.node) if lane.node else 0}"
        )
        if outcome := hook.outcome():
            succeeded, text = outcome
            site.audit(self._starter, "hook ended", text, operation=self.operation.id, target=lane.node)
            if succeeded or (succeeded is None and step.reboots):  # whether it rebooted is about to be seen
                return lane.next(now)
            raise Refused(text)
        if hook.begun:
            return lane
        why = self._unmet(lane, step, step.only_when) if step.only_when else ""
        if why is None:
            return lane
        if why:
            self.expect_reboot(lane, expected=False)
            return replace(lane, checked=now, note=why, boot=0 if step.reboots else lane.boot)
        # Read at the last moment, or a restart during the drain would pass for the reboot. Stored before the hook
        # starts, or after a crash the new boot would be taken for the old.
        if step.reboots and (boot := boot_of(Roster(site), lane.node)) != lane.boot:
            return replace(lane, boot=boot, checked=0)
        if step.reboots:
            self.expect_reboot(lane, expected=True)
        run = site.store.runbook_runs.get(self.operation.id)
        if not run or run.state != "running":  # stopped while the node was being looked at
            self.expect_reboot(lane, expected=False)
            return lane
        authorise(self._starter, self.operation.role, site.settings.access)
        site.audit(self._starter, "hook started", name, operation=self.operation.id, target=lane.node)
        hook.start(lane.node)
        return replace(lane, checked=now, note=f"The {name} hook is running.")

    def expect_reboot(self, lane: Lane, *, expected: bool) -> None:
        """While a reboot is expected, the node is not closed again when it comes back open."""
        store = self.site.store
        for node in [
            each.node for each in store.closures.all() if each.machine == lane.node and each.rebooting != expected
        ]:
            with store.locks.hold(node, wait=15):
                if closure := store.closures.get(node):
                    store.closures.put(node, replace(closure, rebooting=expected))

    def _let_go(self, lane: Lane) -> None:
        store = self.site.store
        for node in [
            closure.node for closure in store.closures.all() if closure.machine == lane.node and closure.rebooting
        ]:
            with store.locks.hold(node, wait=15), store.transaction():
                store.closures.delete(node)
                self.site.audit(
                    self._starter, "rebooted", "It is back after a new boot.", operation=self.operation.id, target=node
                )

    def _after_failure(self, lane: Lane, step: RunbookStep) -> str:
        if not step.on_failure:
            return ""
        reply = self._ask(lane, step.on_failure)
        if not reply.unconfirmed:
            return reply.answer
        child = engine.find(self.site, reply.unconfirmed)
        if not plan_of(self.site, child).beyond(None, self._starter):
            reply = self.site.grammar.run(self.site, replace(self._starter, within=""), ["ops", "confirm", child.id])
        if (child := engine.find(self.site, child.id)).state != "planned":
            return reply.answer
        announce(self.site, child, under=self.operation.message_key)
        return f"Its on_failure step has not been taken. Confirm or cancel plan {child.id}."
