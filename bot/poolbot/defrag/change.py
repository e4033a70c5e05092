"""Changing condor_defrag's runtime configuration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from poolbot.access.people import Caller, Role
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag import plan_view
from poolbot.defrag.cancel import cancel_drains
from poolbot.defrag.cycle import Tuning
from poolbot.defrag.daemon import Defrag, find_daemon
from poolbot.defrag.defrags import Defrags
from poolbot.defrag.escalation import Escalation
from poolbot.defrag.knobs import KNOBS
from poolbot.defrag.plan import Plan
from poolbot.defrag.preview import Previewer
from poolbot.defrag.requests import Asking
from poolbot.defrag.stored import DEFRAG_PLAN
from poolbot.eviction.prediction import HeavyLoss, heavy_loss
from poolbot.operations.change import Change, Command, Report, Unforeseen
from poolbot.operations.model import Operation, Result
from poolbot.operations.view import no_longer_in_force
from poolbot.overrides.wanted import Wanted
from poolbot.reply import Reply, Step
from poolbot.reply.errors import Refused
from poolbot.reply.words import listing


def propose_defrag(
    asking: Asking, wanted: Wanted, summary: str, command: Sequence[str], *, evict: bool = False, cancel: bool = False
) -> Reply:
    same = wanted.overrides == asking.present.overrides == asking.defrag.wanted.overrides
    if same and not cancel and asking.defrag.persisted_as_wanted(asking.live):
        off = Tuning(asking.live).off
        return Reply(
            "There is nothing for poolbot to change." + (f" Defrag drains nothing, because {off}." if off else ""),
            steps=[Step("See what poolbot overrides:", ("defrag",))],
            data={"operation": None},
        )
    plan = plan_change(asking.defrag, asking.live, asking.present, wanted, summary, cancel=cancel)
    defrags = asking.defrag.defrags
    if not wanted.pause:
        plan = replace(plan, looking_back=defrags.look_back(plan.new_values))
    if plan.harm and not evict:
        return plan_view.show_refusal(plan, command)
    return defrags.operations.propose(asking.caller, DefragChange(defrags, plan), command)


def plan_change(defrag: Defrag, live: Knobs, present: Wanted, wanted: Wanted, summary: str, *, cancel: bool) -> Plan:
    stages = _stages(defrag, live, present, wanted)
    _, at_once = stages[0]
    previewer = Previewer(defrag, *(new for _, new in stages))
    harm, harmful = _first_harm(previewer, stages)
    until = next((each.until for each in wanted.overrides if each not in present.overrides), None)
    later = defrag.applied(wanted.at(until), live, present) if until else None
    touched = {each.knob for each in {*present.overrides} ^ {*wanted.overrides}}
    lasting = defrag.lasting(wanted, live)
    return Plan(
        title=summary,
        present=present,
        wanted=wanted,
        rows=[(knob, live[knob], at_once[knob], later[knob] if later else "") for knob in sorted(touched)],
        old_pace=Tuning(live).pace,
        preview=previewer.preview(at_once),
        until=until,
        afterwards=previewer.preview(later) if later else None,
        harm=harm,
        at_worst=previewer.preview(harmful) if harmful else None,
        cancel=cancel,
        seen={knob: live[knob] for knob in KNOBS},
        forgotten=[knob for knob in defrag.wanted.values if knob not in present.values],
        lasting=lasting,
        obstacle=defrag.persistent.obstacle(live, defrag.process(live)),
        no_longer_lasting=[knob for knob, held in defrag.persistent.record.values.items() if lasting.get(knob) != held],
    )


def _stages(defrag: Defrag, live: Knobs, present: Wanted, wanted: Wanted) -> list[tuple[Knobs, Knobs]]:
    """The knobs without and with a change, now and after each expiry: a faster rate does nothing until a pause ends."""
    now = defrag.defrags.clock.now()
    ends = sorted({each.until for each in (*present.overrides, *wanted.overrides) if each.until and each.until > now})
    later = [
        (defrag.applied(present.at(end), live, present), defrag.applied(wanted.at(end), live, present)) for end in ends
    ]
    return [(live, defrag.applied(wanted.at(now), live, present)), *later]


def _first_harm(previewer: Previewer, stages: Sequence[tuple[Knobs, Knobs]]) -> tuple[Escalation | None, Knobs | None]:
    for old, new in stages:
        if harm := previewer.more_harm(old, new):
            return harm, new
    return None, None


@dataclass(frozen=True)
class DefragChange(Change):
    kind = "defrag"

    defrags: Defrags
    plan: Plan

    def stored(self) -> str:
        return DEFRAG_PLAN.dump(self.plan)

    @property
    def summary(self) -> str:
        return self.plan.title

    @property
    def targets(self) -> list[str]:
        return [self.plan.wanted.daemon]

    @property
    def role(self) -> Role:
        return Role.ADMIN if self.plan.about_the_list else Role.OPERATOR

    @property
    def evicts(self) -> bool:
        return bool(self.plan.harm)

    def unforeseen(self, shown: Change | None, caller: Caller) -> Unforeseen | None:
        if not self.plan.at_worst:
            return None
        seen = shown.plan.at_worst if isinstance(shown, DefragChange) else None
        foreseen = seen and set(seen.exposed).issuperset(self.plan.at_worst.exposed)
        return None if foreseen else Unforeseen("defrag evicts")

    @property
    def heavy_loss(self) -> HeavyLoss | None:
        worst = self.plan.at_worst
        return heavy_loss(worst.doomed_jobs, self.defrags.one_operators_limit) if worst else None

    def lasts(self, operation: Operation) -> bool:
        return not self.defrags.is_over(operation, set_any=bool(self.plan.added))

    def show(self, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if results:
            outcome = plan_view.show_outcome(self.plan, result := results[self.plan.wanted.daemon])
            over = result.succeeded and not self.lasts(operation)
            return no_longer_in_force(outcome, self.summary) if over else outcome
        return plan_view.show_plan(
            self.plan, operation.command, self.defrags.clock, served=self.defrags.database.served
        )

    def apply(self, operation: Operation, pending: Sequence[str], report: Report) -> None:
        for name in pending:
            defrag = find_daemon(self.defrags, name)
            defrag.settle()
            live = defrag.read()
            present = defrag.still_ours(live)
            began_before_a_crash = any(each.operation == operation.id for each in present.overrides)
            already_so = self.plan.rows and present.overrides == self.plan.wanted.overrides
            if not began_before_a_crash and not already_so:
                self._change(defrag, live, present, operation)
            obstacle = defrag.persist(live)
            ends = (each.until for each in defrag.wanted.overrides if each.operation == operation.id)
            text = plan_view.success(self.plan, next(ends, None), self.defrags.clock) + (
                cancel_drains(defrag) if self.plan.cancel else ""
            )
            at_a_restart = plan_view.at_a_restart(self.plan, obstacle, served=self.defrags.database.served)
            report(Result(name, "done", " ".join([text, *at_a_restart])))

    def _change(self, defrag: Defrag, live: Knobs, present: Wanted, operation: Operation) -> None:
        wanted = self.plan.wanted.confirmed(self.plan.added, operation.id, self.defrags.clock.now() - operation.created)
        self._require_as_shown(defrag, live, present, wanted)
        defrag.adopt(live, present, wanted, self.plan.new_values)

    def _require_as_shown(self, defrag: Defrag, live: Knobs, present: Wanted, wanted: Wanted) -> None:
        # What a harmful change costs depends on every knob, not only on those that it sets.
        seen = (self.plan.seen if self.plan.harm else {}) | self.plan.old_values
        moved = [knob for knob, old in seen.items() if live[knob] != old]
        if moved or present.overrides != self.plan.present.overrides:
            what = listing(moved) or "Another override"
            raise Refused(f"{what} changed after this plan was made, so nothing was sent.")
        if not any(defrag.may_evict_more(old, new) for old, new in _stages(defrag, live, present, wanted)):
            return
        fresh = plan_change(defrag, live, present, wanted, self.plan.title, cancel=self.plan.cancel).at_worst
        if fresh and not (self.plan.at_worst and set(self.plan.at_worst.exposed).issuperset(fresh.exposed)):
            raise Refused("It would now expose jobs that the plan did not show, so nothing was sent.")

    def condor_commands(self) -> list[Command]:
        address = find_daemon(self.defrags, self.plan.wanted.daemon).daemon.address
        settings = [
            ["-runset", knob] if value is None else ["-rset", f"{knob} = {value}"]
            for knob, value in self.plan.wanted.differences(self.plan.present).items()
        ]
        config_val, lasting = (
            ["condor_config_val", "-address", address],
            {} if self.plan.obstacle else self.plan.lasting,
        )
        return [
            *([*config_val, "-unset", knob] for knob in self.plan.no_longer_lasting),
            *([*config_val, *setting] for setting in settings),
            ["condor_reconfig", "-addr", address],
            *([*config_val, "-set", f"{knob} = {value}"] for knob, value in lasting.items()),
            *(["condor_drain", "-cancel", node] for node in self.plan.preview.draining if self.plan.cancel),
        ]
