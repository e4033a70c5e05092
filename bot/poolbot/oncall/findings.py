"""What needs a person. `status`, Home, the digests, the handover and the alerts all tell these."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

from poolbot.ads.names import fold
from poolbot.grouping import grouped
from poolbot.jobs.explanation import Explanation
from poolbot.nodes.status import NodeStates, NodeStatus
from poolbot.nodes.view import describe_astray, describe_missing, drain_failing, labels_of, reason_for
from poolbot.oncall.queues import QueueState
from poolbot.oncall.settings import AlertSettings
from poolbot.reply import Step
from poolbot.reply.words import clip, count, one_line, sentence, span

# Worst first.
Kind = Literal[
    "evictions",
    "failing",
    "negotiator",
    "astray",
    "deadline",
    "holds",
    "missing",
    "reopened",
    "override",
    "unavailable",
    "held",
    "unmatched",
]
_MOST_LINES = 3  # of one kind


@dataclass(frozen=True)
class Finding:
    kind: Kind
    text: str
    step: Step
    nodes: tuple[str, ...] = ()


def node_findings(states: NodeStates, zone: tzinfo) -> Iterator[Finding]:
    troubled = [status for status in states.statuses if status.state != "open" or status.closed]
    if failing := [status for status in troubled if status.failing]:
        worst = max(failing, key=lambda status: status.failing.deaths if status.failing else 0)
        verdict = "is failing:" if len(failing) == 1 else f"are failing. On {worst.label},"
        text = f"{labels_of(failing)} {verdict} {reason_for(worst)}."
        yield Finding("failing", text, drain_failing(failing), _names(failing))
    if astray := [status for status in troubled if status.astray]:
        yield Finding("astray", f"{describe_astray(astray)}.", _show(astray))
    if late := [status for status in troubled if _is_overdue(status, states.at)]:
        jobs = count(sum(status.jobs for status in late), "job")
        text = f"The deadline for {labels_of(late)} has passed, with {jobs} still running."
        evict = ("drain", fold(status.label for status in late), "--evict", "--now", "--", "its deadline has passed")
        yield Finding(
            "deadline", text, Step("Nothing is evicted unless a plan is confirmed:", evict, "Plan the eviction")
        )
    if missing := [status for status in troubled if _is_lost(status)]:
        (cause, _), *others = Counter(map(reason_for, missing)).most_common()
        why = cause if len(missing) == 1 else f"for {'most' if others else 'each'}, {cause}"
        yield Finding("missing", sentence(f"{describe_missing(missing, zone)}: {why}"), _show(missing), _names(missing))
    unavailable = grouped((status for status in troubled if status.blocker and not status.transient), reason_for)
    groups = sorted(unavailable.values(), key=len, reverse=True)
    if len(groups) > _MOST_LINES:
        groups[_MOST_LINES - 1 :] = [[status for group in groups[_MOST_LINES - 1 :] for status in group]]
    for group in groups:
        example = f"on {group[0].label}, " if len(group) > 1 else ""
        text = f"{labels_of(group)} can start no job: {example}{reason_for(group[0])}."
        yield Finding("unavailable", text, _show(group))


def queue_findings(queues: QueueState, limits: AlertSettings, now: float) -> Iterator[Finding]:
    if isinstance(down := queues.negotiator, Explanation):
        yield Finding(
            "negotiator",
            f"{sentence(down.message[0].upper() + down.message[1:])} {down.remedy}",
            Step("For the jobs that wait:", ("jobs", "--idle"), "Idle jobs"),
        )
    held = Step("For the held jobs:", ("jobs", "--held"), "Held jobs")
    recent = [hold for hold in queues.holds or () if hold.at >= now - limits.window]
    if len(recent) >= limits.holds:
        commonest = max(grouped(recent, lambda hold: hold.code).values(), key=len)
        text = (
            f"{count(len(recent), 'job')} were held in the last {span(limits.window)}, {len(commonest):,} like this: "
        )
        yield Finding("holds", text + sentence(clip(one_line(commonest[0].reason), 150)), held)
    told: dict[Kind, tuple[str, str, Step]] = {
        "held": ("held", "are held", held),
        "unmatched": ("idle", "match no node", Step("For the jobs that wait:", ("jobs", "--idle"), "Idle jobs")),
    }
    for kind, (state, words, step) in told.items():
        groups = [each for each in queues.analysis.stuck if each.state == state]
        number = sum(each.count for each in groups)
        if number >= limits.stuck and not (kind == "held" and len(recent) >= max(number, limits.holds)):
            example = sentence(clip(groups[0].example, 200))
            yield Finding(
                kind, f"{count(number, 'job')} {words}. The commonest cause is {groups[0].cause}: for {example}", step
            )


def _is_overdue(status: NodeStatus, now: float) -> bool:
    closed = status.closed
    if not closed or closed.reopening or closed.method == "evict" or status.state != "draining":
        return False
    return status.jobs > 0 and closed.deadline is not None and closed.deadline <= now


def _is_lost(status: NodeStatus) -> bool:
    """One that we closed and emptied may well be switched off, and after a collector restart only time will tell."""
    if status.state != "missing" or status.transient or status.cause == "collector restart":
        return False
    if closed := status.closed:
        at_work = closed.jobs_left > 0 or closed.close_by > closed.last_seen_closed > 0
        return closed.failed or (at_work and not closed.rebooting)
    return True


def _names(statuses: list[NodeStatus]) -> tuple[str, ...]:
    return tuple(status.node for status in statuses)


def _show(statuses: list[NodeStatus]) -> Step:
    """Named nodes are each asked, which takes a timeout for every few that are off."""
    names = [fold(status.label for status in statuses)] if len(statuses) <= 20 else []
    return Step(f"For {labels_of(statuses)}:", ("nodes", *names), f"Show {clip(labels_of(statuses), 30)}")
