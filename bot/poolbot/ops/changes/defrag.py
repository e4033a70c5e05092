"""Changing condor_defrag's runtime configuration."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from poolbot.core.defrag.knobs import KNOBS
from poolbot.core.defrag.settable import DEFRAGS_LIST
from poolbot.core.defrag.wanted import Wanted
from poolbot.core.errors import Refused
from poolbot.core.knobs import Knobs
from poolbot.core.operation import Operation, Result
from poolbot.core.people import Role
from poolbot.core.reply import Block, Bullets, Code, Facts, Reply, Step
from poolbot.core.words import clip, count, listing
from poolbot.ops import engine
from poolbot.ops.changes import Change, Report
from poolbot.ops.closing.view import eviction_table
from poolbot.ops.defrag import view
from poolbot.ops.defrag.cancel import cancel_drains
from poolbot.ops.defrag.daemon import Defrag, find_daemon
from poolbot.ops.defrag.preview import Preview, Previewer
from poolbot.ops.defrag.requests import Asking, still_ours
from poolbot.ops.fates import beyond_one_operator
from poolbot.ops.site import Site


def propose_defrag(
    asking: Asking, wanted: Wanted, summary: str, command: Sequence[str], *, evict: bool = False, cancel: bool = False
) -> Reply:
    if wanted == asking.present and not cancel:
        return Reply(
            "There is nothing to change.",
            steps=[Step("See what poolbot overrides:", ("defrag",))],
            data={"operation": None},
        )
    change = plan_change(asking.defrag, asking.live, asking.present, wanted, summary, cancel=cancel)
    if change.harm and not evict:
        return change.refusal(command)
    return engine.propose(asking.defrag.site, asking.caller, change, command)


def plan_change(
    defrag: Defrag, live: Knobs, present: Wanted, wanted: Wanted, summary: str, *, cancel: bool
) -> "DefragChange":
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
    return DefragChange(
        title=summary,
        present=present,
        wanted=wanted,
        rows=[(knob, live[knob], stages[0][1][knob], later[knob] if later else "") for knob in sorted(touched)],
        old_pace=previewer.preview(live).pace,
        preview=previewer.preview(stages[0][1]),
        until=until,
        afterwards=previewer.preview(later) if later else None,
        harm=harm,
        at_worst=previewer.preview(harmful) if harmful else None,
        cancel=cancel,
    )


@dataclass(frozen=True)
class DefragChange(Change):
    title: str
    present: Wanted
    wanted: Wanted
    rows: list[tuple[str, str, str, str]]  # knob, now, new, after expiry
    old_pace: str
    preview: Preview
    until: float | None = None
    afterwards: Preview | None = None
    harm: str = ""
    at_worst: Preview | None = field(default=None)
    cancel: bool = False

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
    def _about_the_list(self) -> bool:
        return any(row[0] == DEFRAGS_LIST for row in self.rows)

    @property
    def evicts(self) -> bool:
        return bool(self.harm)

    def second_operator_reason(self, site: Site) -> str:
        return beyond_one_operator(site, self.at_worst.doomed_jobs) if self.at_worst else ""

    def _data(self) -> dict[str, object]:
        jobs = [
            {"job": job.job, "node": node, "verdict": job.verdict, "evicted_in": job.evicted_in}
            for node, job in self.preview.jobs
        ]
        knobs = {knob: {"old": old, "value": new, "settable": True} for knob, old, new, _ in self.rows}
        return {
            "daemon": self.wanted.daemon,
            "knobs": knobs,
            "until": self.until,
            "next": self.preview.picks,
            "jobs": jobs,
        }

    def _values(self) -> Block:
        rows = [
            (KNOBS[knob].short if knob in KNOBS else knob, *(clip(value, 250) for value in values))
            for knob, *values in self.rows
        ]
        return Facts(
            [
                (knob, f"{old or 'unset'} → {new or 'unset'}" + (f", then {later}" if later else ""))
                for knob, old, new, later in rows
            ]
        )

    def _forecast(self, preview: Preview) -> list[Block]:
        pace = preview.pace if preview.pace == self.old_pace else f"{preview.pace} (was {self.old_pace})"
        facts = [("Pace", pace), ("Next drains", view.next_drains(preview))]
        return [
            self._values(),
            Facts(facts),
            eviction_table(preview.jobs, "Jobs on those nodes, if they are still running then"),
        ]

    def refusal(self, command: Sequence[str]) -> Reply:
        worst = self.at_worst or self.preview
        because = f" They are at risk because {worst.because}." if worst.because else ""
        answer = f"Refused: this would make defrag evict more jobs, since {self.harm}.{because}"
        blocks = [*self._forecast(worst), *([worst.fix.block()] if worst.fix else [])]
        step = Step(
            "Make that change first. Or, to accept the evictions:", (*command, "--evict"), "Plan it with --evict"
        )
        return Reply(answer, blocks, [step], self._data(), "bad", "refused")

    def show(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if results:
            return self._outcome(site, results[self.wanted.daemon])
        if self._about_the_list:
            note = "Whoever can set one knob can rewrite that daemon's whole config, by a newline in its value."
            return Reply(
                "This changes which of defrag's knobs are settable.",
                [self._values(), Bullets([note])],
                data=self._data(),
            )
        preview, notes, steps = self.preview, [], []
        if self.until and self.afterwards:
            notes.append(f"It ends {site.clock(self.until)}. Defrag then {view.consequence(self.afterwards)}.")
        if self.at_worst and self.at_worst not in (preview, self.afterwards):
            notes.append(f"When an earlier override ends, defrag {view.consequence(self.at_worst)}.")
        if preview.unprotected and not preview.exposed:
            notes.append(
                f"Jobs that start later on {count(preview.unprotected, 'node')} would be evicted, because {preview.because}."
            )
        if preview.picks:
            notes.append("Ranks move, so the next cycle may pick other nodes.")
        if self.cancel:
            notes.append(
                f"Its drains in flight are cancelled, which spares their retiring jobs: {view.nodes(preview.draining)}."
            )
        elif self.wanted.pause and preview.draining:
            notes.append(f"Its drains in flight go on: {view.nodes(preview.draining)}.")
            steps.append(
                Step("To cancel those too:", (*operation.command, "--cancel-drains"), "Also cancel its drains")
            )
        blocks = [*self._forecast(preview), Bullets(notes), *([preview.fix.block()] if preview.fix else [])]
        tone = "warning" if self.harm else "plain"
        return Reply(f"After this change, defrag {view.consequence(preview)}.", blocks, steps, self._data(), tone)  # type: ignore[arg-type]

    def _outcome(self, site: Site, result: Result) -> Reply:
        if not result.succeeded:
            return Reply(result.text, data=self._data())
        blocks = [self._values()]
        if lines := [f"{knob} = {self.wanted.values[knob]}" for knob, *_ in self.rows if knob in self.wanted.values]:
            kept = (
                "poolbot puts it back, but only after the daemon's first cycle"
                if site.served
                else "no poolbot service is running to put it back"
            )
            blocks.append(Bullets([f"A restart of the daemon forgets this, and {kept}."]))
            blocks.append(Code("\n".join(lines), "To make it permanent, on defrag's host"))
        undo = Step(
            "To undo it:", ("defrag", "resume" if self.wanted.pause else "reset", "--daemon", self.wanted.daemon)
        )
        return Reply(result.text, blocks, [undo] if lines and not self._about_the_list else [], self._data(), "good")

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
            state = (
                "Defrag is paused"
                if self.wanted.pause and self.title.startswith("defrag pause")
                else "Defrag is using the new values"
            )
            timed = [each.until for each in defrag.wanted.overrides if each.operation == operation.id and each.until]
            text = state + (f" until {site.clock(timed[0])}." if timed else ".")
            report(Result(name, "done", text + (cancel_drains(defrag) if self.cancel else "")))

    def _change(self, defrag: Defrag, live: Knobs, present: Wanted, operation: Operation) -> None:
        moved = [knob for knob, old, *_ in self.rows if live[knob] != old]
        if moved or present.overrides != self.present.overrides:
            raise Refused(
                f"{listing(moved) or 'Another override'} changed after this plan was made, so nothing was sent."
            )
        fresh = plan_change(defrag, live, present, self.wanted, self.title, cancel=self.cancel)
        shown = set(self.at_worst.exposed) if self.at_worst else set()
        if fresh.at_worst and (not self.harm or not shown.issuperset(fresh.at_worst.exposed)):
            raise Refused("It would now expose jobs that the plan did not show, so nothing was sent.")
        defrag.keep(replace(present, process=defrag.process(live)))
        sent = self.wanted.differences(present)
        after = defrag.change(sent, live) if sent else live
        # The files' value cannot be read under an override, so only now does it show whether someone has edited it.
        if surprises := {knob: after[knob] for knob, _, new, _ in self.rows if after[knob] != new}:
            overrides = [
                replace(each, underneath=surprises.get(each.knob, each.underneath)) for each in present.overrides
            ]
            defrag.change(present.differences(self.wanted), after)
            defrag.keep(replace(defrag.wanted, overrides=tuple(overrides)))
            edited = listing(f"{knob} = {clip(value, 100)}" for knob, value in surprises.items())
            raise Refused(f"The config files now have {edited}, which the plan did not show. The override stays.")
        delay = defrag.site.now() - operation.created  # a timed change lasts as long as was asked, from now
        overrides = [
            each
            if each in present.overrides
            else replace(
                each, operation=operation.id, since=each.since + delay, until=each.until and each.until + delay
            )
            for each in self.wanted.overrides
        ]
        defrag.keep(Wanted(defrag.name, tuple(overrides), defrag.process(after)))

    def condor_commands(self, site: Site) -> list[str]:
        address = find_daemon(site, self.wanted.daemon).daemon.address
        commands = [
            [
                "condor_config_val",
                "-address",
                address,
                *(("-runset", knob) if value is None else ("-rset", f"{knob} = {value}")),
            ]
            for knob, value in self.wanted.differences(self.present).items()
        ]
        commands.append(["condor_reconfig", "-addr", address])
        commands += [["condor_drain", "-cancel", node] for node in self.preview.draining if self.cancel]
        return [shlex.join(command) for command in commands]
