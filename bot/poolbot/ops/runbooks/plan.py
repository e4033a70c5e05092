"""Starting a runbook. Its plan is a copy of its steps, with what each change among them would do now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from poolbot.core.errors import BadUsage, Refused
from poolbot.core.names import brief, fold, natural, short
from poolbot.core.oncall import Lane, RunbookRun
from poolbot.core.operation import Operation, Result
from poolbot.core.people import PREVIEW, Caller, Role
from poolbot.core.reply import Block, Bullets, Reply, Text
from poolbot.core.words import clip, count, did_you_mean, listing
from poolbot.ops import engine
from poolbot.ops.change import Change, Command, Report, load_change
from poolbot.ops.closing.budget import require_budget
from poolbot.ops.closing.cordon import how_nodes_boot
from poolbot.ops.roster import Roster
from poolbot.ops.runbooks.conditions import unmet
from poolbot.ops.runbooks.model import Each, Runbook, fill, words_of
from poolbot.ops.runbooks.progress import show_progress
from poolbot.ops.site import Site


def values_for(runbook: Runbook, given: Mapping[str, str]) -> dict[str, str]:
    usage = " ".join(f"{name}={parameter.default or name.upper()}" for name, parameter in runbook.parameters.items())
    step = f"Its parameters are: {usage}" if usage else "It takes none."
    if unknown := [name for name in given if name not in runbook.parameters]:
        raise BadUsage(
            f"This runbook has no parameter {clip(unknown[0], 40)}.{did_you_mean(unknown[0], runbook.parameters)}", step
        )
    if missing := [
        name for name, parameter in runbook.parameters.items() if parameter.default is None and name not in given
    ]:
        raise BadUsage(f"This runbook needs {listing(missing)}.", step)
    return {name: each.checked(name, given.get(name, each.default or "")) for name, each in runbook.parameters.items()}


def propose_run(
    site: Site, caller: Caller, name: str, runbook: Runbook, values: dict[str, str], command: Sequence[str]
) -> Reply:
    roster, machines, notes = Roster(site), [], []
    _require_hooks(site, runbook)
    if runbook.each:
        names = roster.resolve(fill(runbook.each.nodes, values))
        machines = sorted(
            {roster.machine(each) for each in names}, key=natural
        )  # a reboot takes every startd of a host
        require_budget(site, roster, roster.resolve(",".join(machines[: int(fill(runbook.each.at_once, values))])))
    everyone = values | {"node": fold(map(roster.label, machines))}
    previews, roles = {}, [Role.OPERATOR]
    for index, step in enumerate(runbook.steps):
        if step.require and index == 0 and (why := unmet(site, roster, step.require, fill(step.nodes, everyone))):
            leave_out = "Undrain those nodes, or leave them out, as in wn[1-9]!wn4."
            raise Refused(f"{name} cannot start. {why}", *([leave_out] if step.require == "open" else []))
        if step.reboots:
            notes += how_nodes_boot(site, [node for node in roster.nodes.values() if node.machine in machines])
            if not any(
                later.run and words_of(later.run, values)[0].lower() == "undrain" for later in runbook.steps[index:]
            ):
                notes.append("No step undrains a node after its reboot, so one that comes back closed stays closed.")
        if step.hook and step.hook not in site.settings.hooks:
            notes.append(f"The site has no {step.hook} hook, so that step is skipped.")
        if step.on_failure:
            roles.append(site.grammar.role_needed(words_of(step.on_failure, everyone)))
        if step.run and (role := site.grammar.role_needed(words_of(step.run, everyone))) > Role.VIEWER:
            roles.append(role)
            preview = site.grammar.run(site, replace(caller, within=PREVIEW), words_of(step.run, everyone))
            if preview.failure and not (step.optional and preview.failure == "not-found"):
                return _refusal(name, index, preview, runbook)
            if preview.plan:
                previews[index] = replace(preview, data={}, steps=())
    return engine.propose(
        site, caller, RunbookPlan(name, runbook, values, machines, previews, notes, max(roles)), command
    )


def _require_hooks(site: Site, runbook: Runbook) -> None:
    for step in runbook.steps:
        hook = site.settings.hooks.get(step.hook or "")
        if step.hook and not hook and not step.optional:
            raise Refused(
                f"This runbook needs the site's {step.hook} hook.",
                f"Add [hooks.{step.hook}] with its command to the settings.",
            )
        if hook and not runbook.each and any("{node}" in word for word in hook.command):
            raise Refused(
                f"The {step.hook} hook takes a node, and this runbook has none to give it.",
                "Add an [each] table to the runbook.",
            )


def _when_it_pauses(each: Each) -> str:
    return (
        f"It pauses after {count(each.pause_after, 'failure')}, or sooner if failed nodes fill its places "
        "or the drain budget is used up."
    )


def _refusal(name: str, index: int, preview: Reply, runbook: Runbook) -> Reply:
    """Without the step's own buttons, which would run that step outside the runbook."""
    steps = [
        replace(step, button="")
        for step in preview.steps
        if "--evict" not in step.command or "evict" not in runbook.parameters
    ]
    if len(steps) < len(preview.steps):
        steps.append(
            replace(preview.steps[-1], text="Make that change first, or add evict=yes.", command=(), button="")
        )
    return replace(preview, answer=f"{name} cannot start, because of step {index + 1}. {preview.answer}", steps=steps)


@dataclass(frozen=True)
class RunbookPlan(Change):
    name: str
    runbook: Runbook
    values: dict[str, str]
    machines: list[str]
    previews: dict[int, Reply]  # by step
    notes: list[str]
    needs: Role

    def shown(self, step: int) -> Change | None:
        """The change that the person saw for this step."""
        plan = self.previews[step].plan if step in self.previews else None
        return load_change(*plan) if plan else None

    @property
    def _changes(self) -> list[Change]:
        return [change for step in self.previews if (change := self.shown(step))]

    @property
    def summary(self) -> str:
        given = (
            f"{name}={value}"
            for name, value in self.values.items()
            if value and value != self.runbook.parameters[name].default
        )
        return clip(" ".join(["runbook", self.name, *given]), 200)

    @property
    def targets(self) -> list[str]:
        return [f"runbook {self.name}"]

    @property
    def role(self) -> Role:
        return max([self.needs, *(change.role for change in self._changes)])

    @property
    def evicts(self) -> bool:
        return any(change.evicts for change in self._changes)

    def second_operator_reason(self, site: Site) -> str:
        return next(filter(None, (change.second_operator_reason(site) for change in self._changes)), "")

    def apply(self, site: Site, operation: Operation, pending: Sequence[str], report: Report) -> None:
        with site.store.transaction():
            if not site.store.runbook_runs.get(operation.id):
                lanes = tuple(map(Lane, self.machines or [""]))
                site.store.runbook_runs.put(operation.id, RunbookRun(operation.id, lanes))
            report(Result(self.targets[0], "done", "Started."))

    def show(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if run := site.store.runbook_runs.get(operation.id):
            return show_progress(self.name, self.runbook, self.values, run)
        values, each = self.values | {"node": "the node"}, self.runbook.each
        title = (
            f"For each of {brief(map(short, self.machines))}, {fill(each.at_once, values)} at a time" if each else ""
        )
        blocks: list[Block] = [Bullets([step.describe(values) for step in self.runbook.steps], title or "Steps")]
        for preview in self.previews.values():
            blocks += [Text(preview.answer, "As things stand"), *preview.blocks]
        notes = [*self.notes, *([_when_it_pauses(each)] if each else [])]
        blocks.append(Bullets([*notes, "A step that would harm a job beyond this plan stops, and asks."]))
        harm = "It evicts jobs." if self.evicts else "It evicts no job."
        return Reply(
            f"{self.name}: {self.runbook.description}. {harm}", blocks, tone="warning" if self.evicts else "plain"
        )

    def condor_commands(self, site: Site) -> list[Command]:
        return [command for change in self._changes for command in change.condor_commands(site)]
