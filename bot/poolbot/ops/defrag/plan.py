"""A change to defrag's overrides, and how it reads: as a refusal, a plan or an outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from poolbot.core.defrag.knobs import KNOBS
from poolbot.core.defrag.settable import DEFRAGS_LIST
from poolbot.core.defrag.wanted import Override, Wanted
from poolbot.core.operation import Result
from poolbot.core.outlook import eviction_table
from poolbot.core.reply import Block, Bullets, Code, Facts, Reply, Step, Tone
from poolbot.core.words import clip, listing
from poolbot.ops.defrag import view
from poolbot.ops.defrag.persistent import Obstacle
from poolbot.ops.defrag.preview import Preview
from poolbot.ops.site import Site


@dataclass(frozen=True)
class Plan:
    title: str
    present: Wanted
    wanted: Wanted
    rows: list[tuple[str, str, str, str]]  # knob, now, new, after expiry
    old_pace: str
    preview: Preview
    until: float | None = None
    afterwards: Preview | None = None
    harm: str = ""
    at_worst: Preview | None = None
    cancel: bool = False
    seen: dict[str, str] = field(default_factory=dict)  # every knob, when this was planned
    forgotten: list[str] = field(default_factory=list)  # overridden on record, but no longer in the daemon
    lasting: dict[str, str] = field(default_factory=dict)  # for the daemon's persistent config
    obstacle: Obstacle | None = None  # why that cannot be written
    no_longer_lasting: list[str] = field(default_factory=list)  # to be taken out of it

    @property
    def added(self) -> list[Override]:
        return [each for each in self.wanted.overrides if each not in self.present.overrides]

    @property
    def _about_the_list(self) -> bool:
        return any(row[0] == DEFRAGS_LIST for row in self.rows)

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
            "unknown": self.preview.partial.because if self.preview.partial else None,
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
        unknown = f" {worst.partial}" if worst.partial else ""
        would = "would" if worst.exposed or not worst.partial else "could"
        answer = f"Refused: this {would} make defrag evict more jobs, since {self.harm}.{because}{unknown}"
        blocks = [*self._forecast(worst), *([worst.fix.block()] if worst.fix else [])]
        first = "Make that change first. " if worst.fix else f"{worst.partial.way_out} " if worst.partial else ""
        accept = f"{first}Or, to accept the evictions:" if first else "To accept the evictions:"
        step = Step(accept, (*command, "--evict"), "Plan it with --evict")
        return Reply(answer, blocks, [step], self._data(), "bad", "refused")

    def proposal(self, site: Site, command: Sequence[str]) -> Reply:
        if self._about_the_list:
            note = "Whoever can set one knob can rewrite that daemon's whole config, by a newline in its value."
            return Reply(
                "This changes which of defrag's knobs are settable.",
                [self._values(), Bullets([note])],
                data=self._data(),
            )
        preview, steps = self.preview, []
        if self.wanted.pause and preview.draining and not self.cancel:
            cancel = (*(command if self._pauses else self._command("pause")), "--cancel-drains")
            steps.append(Step("To cancel those too:", cancel, "Also cancel its drains"))
        blocks = [*self._forecast(preview), Bullets(self._notes(site)), *([preview.fix.block()] if preview.fix else [])]
        tone: Tone = "warning" if self.harm else "plain"
        outlook = "is paused, and starts no drains" if self.wanted.pause else view.consequence(preview)
        return Reply(f"After this change, defrag {outlook}.", blocks, steps, self._data(), tone)

    @property
    def _pauses(self) -> bool:
        return any(each.pause for each in self.added)

    def _command(self, *words: str) -> tuple[str, ...]:
        return ("defrag", *words, "--daemon", self.wanted.daemon)

    def _notes(self, site: Site) -> list[str]:
        preview, notes = self.preview, []
        if self.harm:
            notes.append(f"This lets defrag evict more jobs, since {self.harm}.")
        if (pause := self.present.pause) and pause != self.wanted.pause:
            fate = "replaces" if self.wanted.pause else "ends"
            notes.append(f"Defrag is {view.describe_override(site, pause)}. This {fate} that pause.")
        if self.forgotten:
            notes.append(f"The daemon has lost poolbot's override of {listing(self.forgotten)}. This gives it up.")
        if self.until and self.afterwards:
            notes.append(f"It lasts until {site.clock(self.until)}. Defrag then {view.consequence(self.afterwards)}.")
        if self.at_worst and self.at_worst not in (preview, self.afterwards):
            notes.append(f"When an earlier override ends, defrag {view.consequence(self.at_worst)}.")
        if preview.because:
            notes.append(f"Jobs are at risk because {preview.because}.")
        if preview.partial:
            notes.append(f"{preview.partial} Drains may be in flight there.")
        if preview.picks:
            notes.append("Ranks move, so the next cycle may pick other nodes.")
        if self.cancel:
            notes.append(f"Drains to cancel, which spares their retiring jobs: {view.seen(preview.draining, preview)}.")
        elif self.wanted.pause and preview.draining:
            notes.append(f"Drains in flight, which go on and may evict jobs: {view.nodes(preview.draining)}.")
        notes += self.at_a_restart(site, self.obstacle)
        if self.lasting and self.added and not self.obstacle:
            notes.append(view.IF_NOT_RESTARTED)
        return notes

    def at_a_restart(self, site: Site, obstacle: Obstacle | None) -> list[str]:
        """What a restart of the daemon does to the overrides that this adds, or uncovers."""
        knobs = [knob for knob, *_ in self.rows if knob in self.wanted.values]
        safer = [knob for knob in knobs if knob in self.lasting]
        kept = [] if obstacle else safer
        undone = [knob for knob in knobs if knob not in kept]

        def named(some: list[str], whole: str) -> str:
            return whole if some == knobs else listing(KNOBS[knob].short if knob in KNOBS else knob for knob in some)

        sentences = [f"A restart of the daemon keeps {named(kept, 'this')}."] if kept else []
        if undone:
            then = (
                "poolbot puts it back only after the daemon's first cycle"
                if site.served
                else "no poolbot service is running to put it back"
            )
            sentences.append(f"A restart of the daemon undoes {named(undone, 'this')}, and {then}.")
        return [*sentences, view.TO_MAKE_IT_LAST[obstacle]] if safer and obstacle else sentences

    def success(self, site: Site, until: float | None) -> str:
        lasting = f" until {site.clock(until)}" if until else ""
        if self._pauses or self.cancel:
            return f"Defrag is paused{lasting}."
        if self.present.pause and not self.wanted.pause and not self.added:
            return "Defrag is no longer paused."
        return f"Defrag is using the new values{lasting}." + (" It is still paused." if self.wanted.pause else "")

    def outcome(self, site: Site, result: Result) -> Reply:
        if not result.succeeded:
            return Reply(result.text, data=self._data())
        blocks, steps = [self._values()], []
        if self.added:
            lines = "\n".join(f"{each.knob} = {each.value}" for each in self.added)
            blocks.append(Code(lines, "To make it permanent, on defrag's host"))
        if self._pauses:
            steps.append(Step("To end the pause:", self._command("resume")))
        elif self.added and not self._about_the_list:
            reset = self._command("reset", *(KNOBS[each.knob].short for each in self.added))
            steps.append(Step("To go back to the config files:", reset))
        return Reply(result.text, blocks, steps, self._data(), "good")
