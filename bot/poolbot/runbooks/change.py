"""A run as an operation. Its plan is a copy of its steps, with what each change among them would do now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from poolbot.access.people import Role
from poolbot.ads.names import brief, short
from poolbot.eviction.prediction import HeavyLoss
from poolbot.operations.change import Change, Command, Report
from poolbot.operations.model import Operation, Result
from poolbot.reply import Block, Bullets, Reply, Text
from poolbot.reply.words import clip, count
from poolbot.runbooks.model import Each, Runbook, fill
from poolbot.runbooks.present import as_it_stands
from poolbot.runbooks.progress import show_progress
from poolbot.runbooks.run import Lane, RunbookRun
from poolbot.runbooks.runbooks import Runbooks
from poolbot.store.forms import StoredForm


@dataclass(frozen=True)
class RunbookPlan:
    name: str
    runbook: Runbook
    values: dict[str, str]
    machines: list[str]
    previews: dict[int, Reply]  # by step
    notes: list[str]
    needs: Role


RUNBOOK_PLAN = StoredForm("runbook-plan", RunbookPlan)


@dataclass(frozen=True)
class StartRun(Change):
    kind = "runbook"

    runbooks: Runbooks
    plan: RunbookPlan

    def stored(self) -> str:
        return RUNBOOK_PLAN.dump(self.plan)

    def shown(self, step: int) -> Change | None:
        """The change that the person saw for this step."""
        plan = self.plan.previews[step].plan if step in self.plan.previews else None
        return self.runbooks.operations.load_change(*plan) if plan else None

    @property
    def _changes(self) -> list[Change]:
        return [change for step in self.plan.previews if (change := self.shown(step))]

    @property
    def summary(self) -> str:
        given = (
            f"{name}={value}"
            for name, value in self.plan.values.items()
            if value and value != self.plan.runbook.parameters[name].default
        )
        return clip(" ".join(["runbook", self.plan.name, *given]), 200)

    @property
    def targets(self) -> list[str]:
        return [f"runbook {self.plan.name}"]

    @property
    def role(self) -> Role:
        return max([self.plan.needs, *(change.role for change in self._changes)])

    @property
    def evicts(self) -> bool:
        return any(change.evicts for change in self._changes)

    @property
    def heavy_loss(self) -> HeavyLoss | None:
        return next(filter(None, (change.heavy_loss for change in self._changes)), None)

    def apply(self, operation: Operation, pending: Sequence[str], report: Report) -> None:
        with self.runbooks.database.transaction():
            if not self.runbooks.runs.get(operation.id):
                lanes = tuple(map(Lane, self.plan.machines or [""]))
                self.runbooks.runs.put(operation.id, RunbookRun(operation.id, lanes))
            report(Result(self.targets[0], "done", "Started."))

    def show(self, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if run := self.runbooks.runs.get(operation.id):
            return show_progress(
                self.plan.name, self.plan.runbook, self.plan.values, as_it_stands(self.runbooks, self.plan.runbook, run)
            )
        values, each = self.plan.values | {"node": "the node"}, self.plan.runbook.each
        title = (
            f"For each of {brief(map(short, self.plan.machines))}, {fill(each.at_once, values)} at a time"
            if each
            else ""
        )
        blocks: list[Block] = [Bullets([step.describe(values) for step in self.plan.runbook.steps], title or "Steps")]
        for preview in self.plan.previews.values():
            blocks += [Text(preview.answer, "As things stand"), *preview.blocks]
        notes = [*self.plan.notes, *([_when_it_pauses(each)] if each else [])]
        blocks.append(Bullets([*notes, "A step that would harm a job beyond this plan stops, and asks."]))
        harm = "It evicts jobs." if self.evicts else "It evicts no job."
        return Reply(
            f"{self.plan.name}: {self.plan.runbook.description}. {harm}",
            blocks,
            tone="warning" if self.evicts else "plain",
        )

    def lasts(self, operation: Operation) -> bool:
        run = self.runbooks.runs.get(operation.id)
        closed = any(each.owner.within == operation.id for each in self.runbooks.nodes.closed.all())
        return closed or (run is not None and run.state in ("running", "paused"))

    def condor_commands(self) -> list[Command]:
        return [command for change in self._changes for command in change.condor_commands()]


def _when_it_pauses(each: Each) -> str:
    return (
        f"It pauses after {count(each.pause_after, 'failure')}, or sooner if failed nodes fill its places "
        "or the drain budget is used up."
    )
