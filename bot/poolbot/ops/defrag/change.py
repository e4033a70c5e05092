"""Changing condor_defrag's runtime configuration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from poolbot.core.defrag.cycle import Tuning
from poolbot.core.defrag.knobs import KNOBS
from poolbot.core.defrag.wanted import Wanted
from poolbot.core.errors import Refused
from poolbot.core.knobs import Knobs
from poolbot.core.operation import Operation, Result
from poolbot.core.people import Caller, Role
from poolbot.core.reply import Reply, Step
from poolbot.core.words import clip, listing
from poolbot.ops import engine
from poolbot.ops.change import Change, Command, Report
from poolbot.ops.defrag.cancel import cancel_drains
from poolbot.ops.defrag.daemon import Defrag, find_daemon
from poolbot.ops.defrag.plan import Plan
from poolbot.ops.defrag.preview import Previewer
from poolbot.ops.defrag.requests import Asking, still_ours
from poolbot.ops.fates import beyond_one_operator
from poolbot.ops.site import Site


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
    change = plan_change(asking.defrag, asking.live, asking.present, wanted, summary, cancel=cancel)
    if change.harm and not evict:
        return change.refusal(command)
    return engine.propose(asking.defrag.site, asking.caller, change, command)


def plan_change(
    defrag: Defrag, live: Knobs, present: Wanted, wanted: Wanted, summary: str, *, cancel: bool
) -> DefragChange:
    """Harm is judged now and after each expiry: a faster rate under a pause does nothing until the pause ends."""
    now = defrag.site.now()
    ends = sorted({each.until for each in (*present.overrides, *wanted.overrides) if each.until and each.until > now})
    stages = [
        (present.at(moment).applied_to(live, present), wanted.at(moment).applied_to(live, present))
        for moment in (now, *ends)
    ]
    stages[0] = live, stages[0][1]
    previewer = Previewer(defrag, *(knobs for stage in stages for knobs in stage))
    harm, harmful = next(((why, new) for old, new in stages if (why := previewer.more_harm(old, new))), ("", None))
    until = next((each.until for each in wanted.overrides if each not in present.overrides), None)
    later = wanted.at(until).applied_to(live, present) if until else None
    touched = {each.knob for each in {*present.overrides} ^ {*wanted.overrides}}
    lasting = wanted.lasting(live)
    return DefragChange(
        title=summary,
        present=present,
        wanted=wanted,
        rows=[(knob, live[knob], stages[0][1][knob], later[knob] if later else "") for knob in sorted(touched)],
        old_pace=Tuning(live).pace,
        preview=previewer.preview(stages[0][1]),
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


@dataclass(frozen=True)
class DefragChange(Plan, Change):
    @property
    def summary(self) -> str:
        return self.title

    @property
    def targets(self) -> list[str]:
        return [self.wanted.daemon]

    @property
    def role(self) -> Role:
        return Role.ADMIN if self._about_the_list else Role.OPERATOR

    @property
    def evicts(self) -> bool:
        return bool(self.harm)

    def beyond(self, shown: Change | None, caller: Caller) -> str:
        seen = set(shown.at_worst.exposed) if isinstance(shown, DefragChange) and shown.at_worst else None
        unseen = self.at_worst and (seen is None or not seen.issuperset(self.at_worst.exposed))
        return "defrag would evict jobs that the plan did not show" if unseen else ""

    def second_operator_reason(self, site: Site) -> str:
        return beyond_one_operator(site, self.at_worst.doomed_jobs) if self.at_worst else ""

    def show(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        return self.outcome(site, results[self.wanted.daemon]) if results else self.proposal(site, operation.command)

    def apply(self, site: Site, operation: Operation, pending: Sequence[str], report: Report) -> None:
        for name in pending:
            defrag = find_daemon(site, name)
            defrag.settle()
            live = defrag.read()
            present = still_ours(defrag, live)
            resumed = any(each.operation == operation.id for each in present.overrides) or (
                self.rows and present.overrides == self.wanted.overrides
            )
            if not resumed:
                self._change(defrag, live, present, operation)
            obstacle = defrag.persist(live)
            ends = (each.until for each in defrag.wanted.overrides if each.operation == operation.id)
            text = self.success(site, next(ends, None)) + (cancel_drains(defrag) if self.cancel else "")
            report(Result(name, "done", " ".join([text, *self.at_a_restart(site, obstacle)])))

    def _change(self, defrag: Defrag, live: Knobs, present: Wanted, operation: Operation) -> None:
        delay = defrag.site.now() - operation.created  # a timed change lasts as long as was asked, from now
        wanted = self.wanted.keeping(
            [
                replace(each, operation=operation.id, since=each.since + delay, until=each.until and each.until + delay)
                if each in self.added
                else each
                for each in self.wanted.overrides
            ]
        )
        self._require_as_shown(defrag, live, present, wanted)
        present = Wanted(defrag.name, present.overrides, defrag.process(live))
        defrag.keep(present)
        # The files' value cannot be read under an override, so only afterwards does it show whether it was edited.
        surprises: dict[str, str] = {}

        def commit(after: Knobs) -> None:
            surprises.update({knob: after[knob] for knob, _, new, _ in self.rows if after[knob] != new})
            if surprises:
                edited = listing(f"{knob} = {clip(value, 100)}" for knob, value in surprises.items())
                raise Refused(f"The config files now have {edited}, which the plan did not show. The override stays.")
            defrag.keep(Wanted(defrag.name, wanted.overrides, defrag.process(after)))

        try:
            defrag.change(wanted.differences(present), live, commit)
        finally:
            if surprises:
                defrag.keep(defrag.wanted.over(surprises))

    def _require_as_shown(self, defrag: Defrag, live: Knobs, present: Wanted, wanted: Wanted) -> None:
        # What a harmful change costs depends on every knob, not only on those that it sets.
        seen = (self.seen if self.harm else {}) | {knob: old for knob, old, *_ in self.rows}
        moved = [knob for knob, old in seen.items() if live[knob] != old]
        if moved or present.overrides != self.present.overrides:
            what = listing(moved) or "Another override"
            raise Refused(f"{what} changed after this plan was made, so nothing was sent.")
        fresh = plan_change(defrag, live, present, wanted, self.title, cancel=self.cancel).at_worst
        if fresh and not (self.at_worst and set(self.at_worst.exposed).issuperset(fresh.exposed)):
            raise Refused("It would now expose jobs that the plan did not show, so nothing was sent.")

    def condor_commands(self, site: Site) -> list[Command]:
        address = find_daemon(site, self.wanted.daemon).daemon.address
        settings = [
            ["-runset", knob] if value is None else ["-rset", f"{knob} = {value}"]
            for knob, value in self.wanted.differences(self.present).items()
        ]
        config_val, lasting = ["condor_config_val", "-address", address], {} if self.obstacle else self.lasting
        return [
            *([*config_val, "-unset", knob] for knob in self.no_longer_lasting),
            *([*config_val, *setting] for setting in settings),
            ["condor_reconfig", "-addr", address],
            *([*config_val, "-set", f"{knob} = {value}"] for knob, value in lasting.items()),
            *(["condor_drain", "-cancel", node] for node in self.preview.draining if self.cancel),
        ]
