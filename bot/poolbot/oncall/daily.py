"""The daily digest: what needs attention, most urgent first, and one line if nothing does."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from poolbot.ads.names import brief
from poolbot.defrag.daemon import Defrag, all_daemons
from poolbot.defrag.preview import Previewer
from poolbot.history.jobs_view import jobs_steps
from poolbot.history.runs_table import Selection
from poolbot.history.schedds import recorded_gaps
from poolbot.history.view import chart, describe_gaps
from poolbot.nodes.status import NodeStatus
from poolbot.nodes.view import closed_by, reason_for
from poolbot.oncall.sources import DigestSources
from poolbot.oncall.survey import survey
from poolbot.overrides.view import describe_override
from poolbot.policy.view import describe, findings_of
from poolbot.reply import Block, Bullets, Reply, Step
from poolbot.reply.errors import PoolbotError
from poolbot.reply.words import agree, clip, core_hours, count, listing, span
from poolbot.units import DAY, HOUR

_LONG_CLOSED = 3 * DAY
_PAST_PERIODS = 7
_WORTH_TELLING = 90  # seconds of age. Less is a small pool's ordinary poll


@dataclass
class Daily:
    sources: DigestSources
    since: float
    known: Sequence[str]  # the findings that the last digest knew
    findings: Sequence[str] = ()
    unread: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    age: float = 0  # of the oldest reading that it rests on

    def write(self) -> Reply:
        sources, now = self.sources, self.sources.clock.now()
        present = survey(sources)
        lines, self.steps, self.unread = present.lines, present.steps, list(present.unknown)
        read_at = [present.nodes.at if present.nodes else now, present.queues.analysis.at if present.queues else now]
        self.findings, self.age = self.known, now - min(read_at)
        period = Selection(self.since, now)
        sections: dict[str, Callable[[], Iterator[str]]] = {
            "evictions": lambda: self._losses(period),
            "the nodes": self._nodes,
            "defrag": self._defrag,
            "overrides": self._endings,
            "the pool's policy": self._new_findings,
        }
        for name, section in sections.items():
            try:
                lines += section()
            except PoolbotError as error:
                self.unread.append(f"{name.capitalize()}: {error}")
        unread = list(
            dict.fromkeys(
                [*self.unread, *describe_gaps(recorded_gaps(sources.history, self.since, now), sources.clock)]
            )
        )
        data = {"attention": lines, "unknown": unread}
        as_of = f"Nodes and queues as of {span(self.age)} ago" if self.age >= _WORTH_TELLING else ""
        if not lines and not unread:
            answer = f"All clear: in the last {span(now - self.since)} nothing needed attention."
            return Reply(answer, data=data, tone="good", footnote=as_of)
        blocks: list[Block] = [
            Bullets(lines[1:]),
            *([chart(sources.history, period)] if sources.history.runs.total(period).evictions else []),
        ]
        shown = unread if len(unread) <= 4 else [*unread[:4], f"{len(unread) - 4} more."]
        blocks.append(Bullets(shown, "Could not be read"))
        answer = lines[0] if lines else "Nothing that could be read needs attention, but not everything could be read."
        footnote = ". ".join(filter(None, [f"Digest of the last {span(now - self.since)}", as_of]))
        return Reply(answer, blocks, self.steps, data, "warning", footnote=footnote)

    def _losses(self, period: Selection) -> Iterator[str]:
        runs, length = self.sources.history.runs, period.end - period.start
        total = runs.total(period)
        if not total.evictions:
            return
        earlier = [
            Selection(period.start - length * (back + 1), period.start - length * back) for back in range(_PAST_PERIODS)
        ]
        past = [
            runs.total(each).core_seconds
            for each in earlier
            if not recorded_gaps(self.sources.history, each.start, each.end)
        ]
        usual = f"usually {core_hours(statistics.median(past))}" if past else "too early to say what is usual"
        causes = listing(
            (f"{each.evictions:,} by {cause}" for cause, each in runs.totals(period, "cause").items()), most=4
        )
        removed = f"; {count(total.removed, 'job')} removed for good" if total.removed else ""
        asked = ("evictions", f"{max(1, round(length / HOUR))}h")
        self.steps += [Step("For the cause and the fix:", (*asked, "--explain"), "Evictions"), *jobs_steps(asked, ())]
        lost = f"Core-hours lost: {core_hours(total.core_seconds)} ({usual})"
        yield f"{lost}, in {count(total.evictions, 'eviction')}: {causes}{removed}."
        if measured := self.sources.history.measured():
            self.steps.append(Step("For the trade-off:", ("whatif", "retirement"), "What if"))
            yield f"Retirement time: {measured}."

    def _nodes(self) -> Iterator[str]:
        now, statuses = self.sources.clock.now(), self.sources.nodes.recent().statuses
        closed = [each for each in statuses if each.state in ("draining", "drained") and each.cause != "defrag"]
        old = [each for each in closed if each.since and now - each.since > _LONG_CLOSED]
        empty = [each for each in closed if each.state == "drained" and each not in old]
        missing = [each for each in statuses if each.state == "missing" and each.closed]
        late = [
            each
            for each in closed
            if each.jobs and each.closed and each.closed.deadline and each.closed.deadline < now + DAY
        ]
        if empty:
            yield f"Empty and waiting: {_nodes(empty)}, with {count(sum(each.cores for each in empty), 'core')} idle."
        if old:
            yield f"Closed for over {span(_LONG_CLOSED)}: {_nodes(old)}."
        if missing:
            yield f"Not back, or not answering: {brief(each.label for each in missing)}."
        if late:
            yield f"Deadline within a day: {_nodes(late)}, with {count(sum(each.jobs for each in late), 'job')} still running."
        if empty or old or missing or late:
            self.steps.append(Step("For the nodes:", ("nodes",), "Nodes"))

    def _defrag(self) -> Iterator[str]:
        demand, age = self.sources.alerts.queues.demand()
        self.age = max(self.age, age)
        if demand.jobs and demand.longest_wait > HOUR:
            doing = list(map(_doing, all_daemons(self.sources.defrags)))
            boost = Step("To speed defrag up:", ("runbook", "run", "multicore-boost"), "Plan a multicore boost")
            self.steps += [boost] if demand.fragmented else []
            yield f"Multicore: {demand}; {listing(dict.fromkeys(doing)) if doing else 'the pool has no defrag daemon'}."

    def _endings(self) -> Iterator[str]:
        for wanted in self.sources.defrags.wanted.all():
            for each in wanted.overrides:
                if each.until and each.until < self.sources.clock.now() + DAY:
                    what = "pause" if each.pause else f"override {each.knob} = {clip(each.value, 60)}"
                    yield f"Defrag's {what}, by {each.owner.name}, ends {self.sources.clock.show(each.until)}."
                elif each.pause:
                    yield f"Defrag has been paused for {span(self.sources.clock.now() - each.since)}, by {each.owner.name}."

        for wanted in self.sources.pauses.wanted.all():
            if wanted.pause:
                yield f"Preemption is {describe_override(wanted.pause, self.sources.clock)}."

    def _new_findings(self) -> Iterator[str]:
        policy = self.sources.read_policy()
        self.unread += policy.unread
        self.age = max(self.age, self.sources.clock.now() - policy.listed_at)
        found = {
            f"{each.rule} {each.message}": each
            for each in findings_of(policy, self.sources.silenced)[0]
            if each.severity != "info"
        }
        # What could not be read today is not new tomorrow.
        self.findings = list(dict.fromkeys([*found, *(self.known if policy.unread else ())]))
        if new := [each for key, each in found.items() if key not in self.known]:
            self.steps.append(Step("For the policy:", ("check",), "Check"))
            more = f" {len(new) - 1} more {agree(len(new) - 1, 'is', 'are')} new." if len(new) > 1 else ""
            yield f"New from check: {clip(describe(new[0]), 250)}{more}"


def _doing(defrag: Defrag) -> str:
    knobs = defrag.read()
    previewer = Previewer.to_show(defrag, knobs)
    ahead = previewer.forecast(knobs)
    if previewer.partial:
        return f"what defrag is doing is unknown, because {previewer.partial.because}"
    if ahead.idle:
        return f"defrag is idle, because {ahead.idle}"
    return f"defrag has {count(len(ahead.draining), 'node')} draining"


def _nodes(statuses: Sequence[NodeStatus]) -> str:
    whose = listing(dict.fromkeys(f"{closed_by(each)}: {clip(reason_for(each), 40)}" for each in statuses), most=3)
    return f"{brief(each.label for each in statuses)} ({whose})"
