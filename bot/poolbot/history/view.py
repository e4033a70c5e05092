"""Evictions over a period, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from itertools import islice

from poolbot.ads.names import short
from poolbot.clock import Clock
from poolbot.grouping import grouped
from poolbot.history.causes import blamed_on
from poolbot.history.coverage import Gap
from poolbot.history.episode import Episode
from poolbot.history.history import History
from poolbot.history.report import Report, read_report
from poolbot.history.runs_table import Selection, Total
from poolbot.history.schedds import recorded_gaps
from poolbot.reply import Block, Bullets, Chart, Facts, Reply, Step, Table, Text
from poolbot.reply.words import core_hours, count, listing, span
from poolbot.units import DAY

_BUCKETS = 12
_TOP = 5
_TIME_FORMS = ((_BUCKETS * DAY, "%d %b"), (DAY + 1, "%a %H:%M"), (900, "%H:%M"), (0, "%H:%M:%S"))  # by the period


def show_evictions(history: History, selection: Selection, scope: str = "", *, explain: bool = False) -> Reply:
    """`scope` words the selection's filters, such as " on wn1"."""
    runs = history.runs
    by_cause = worst_first(runs.totals(selection, "cause"))
    total = sum(by_cause.values(), Total())
    gaps = recorded_gaps(history, selection.start, selection.end)
    report = read_report(history, selection)
    by_user, by_node = dict(islice(report.by_user.items(), _TOP)), runs.totals(selection, "node", _TOP)
    data = {
        "total": total.evictions,
        "core_hours_lost": total.core_seconds / 3600,
        "core_hours_delivered": report.delivered.core_seconds / 3600,
        "delivered_since": report.delivered_since,
        "gpu_hours_lost": total.gpu_seconds / 3600,
        "gpu_hours_delivered": report.delivered.gpu_seconds / 3600,
        "core_hours_lost_before": report.before.core_seconds / 3600 if report.before else None,
        "intended": report.intended.evictions,
        "elsewhere": report.elsewhere.evictions,
        "by_group": {
            group: {
                "evictions": lost.evictions,
                "core_hours_lost": lost.core_seconds / 3600,
                "core_hours_delivered": given / 3600,
            }
            for group, (lost, given) in report.by_group.items()
        },
        "removed_for_good": total.removed,
        "by_cause": {cause: each.evictions for cause, each in by_cause.items()},
        "top_users": {user: each.evictions for user, each in by_user.items()},
        "top_nodes": {node: each.evictions for node, each in by_node.items()},
        "gaps": [asdict(gap) for gap in gaps],
    }
    period = f"in the last {span(selection.end - selection.start)}"
    missing = Bullets(describe_gaps(gaps, history.clock), "Not recorded")
    if not total.evictions:
        answer = (
            f"No eviction{scope} is on record {period}, but the record has gaps."
            if gaps
            else f"There was no eviction{scope} {period}."
        )
        if report.intended.evictions:
            answer += f" That leaves out {report.intended.evictions:,} that the site intends."
        if report.elsewhere.evictions:
            answer += f" Other pools evicted {report.elsewhere.evictions:,} of this pool's jobs."
        return Reply(answer, [missing], data=data, tone="warning" if gaps else "good")
    removed = f", and {count(total.removed, 'job')} removed for good" if total.removed else ""
    worst, costliest = next(iter(by_cause)), max(by_cause, key=lambda cause: by_cause[cause].core_seconds)
    verdict = f"The costliest cause is {costliest}."
    if worst != costliest:
        verdict = (
            f"The worst cause is {worst}, which removed {by_cause[worst].removed:,}. The costliest is {costliest}."
        )
    answer = (
        f"{'At least ' if gaps else ''}{count(total.evictions, 'eviction')}{scope} {period}: {core_hours(total.core_seconds)} "
        f"core-hours lost{removed}. {verdict}"
    )
    leaders = Facts(
        [
            *_in_proportion(report, total),
            ("Users hit hardest", _leaders(by_user)),
            ("Nodes", _leaders({short(node): each for node, each in by_node.items()})),
        ]
    )
    if explain:
        detail = _explanation(history, replace(selection, causes=[worst]), "For example")
        if worst != costliest:  # a few removals must not hide the fix for a storm
            detail += _explanation(history, replace(selection, causes=[costliest]), "The costliest cause")
    else:
        detail = [leaders, _group_table(report), chart(history, selection)]
    blocks: list[Block] = [cause_table(by_cause), *detail, missing]
    return Reply(answer, blocks, why_steps(history, selection, 3), data)


def _in_proportion(report: Report, total: Total) -> Iterator[tuple[str, str]]:
    given = report.delivered
    if given.core_seconds and report.complete:
        yield (
            "Share lost",
            f"{_share(total.core_seconds, given.core_seconds)} of {core_hours(given.core_seconds)} core-hours delivered",
        )
    if given.gpu_seconds or total.gpu_seconds:
        least = "" if report.complete else "at least "
        yield (
            "GPU-hours",
            f"{least}{core_hours(total.gpu_seconds)} lost, of {least}{core_hours(given.gpu_seconds)} delivered",
        )
    if before := report.before:
        change = total.core_seconds / before.core_seconds - 1 if before.core_seconds else None
        trend = "" if change is None else f"{'Up' if change >= 0 else 'Down'} {abs(change):.0%}, from "
        yield (
            "Period before",
            f"{trend}{core_hours(before.core_seconds)} core-hours lost in {count(before.evictions, 'eviction')}",
        )
    for title, apart in (("Intended", report.intended), ("In other pools", report.elsewhere)):
        if apart.evictions:
            yield (
                f"{title}, and not counted",
                f"{count(apart.evictions, 'eviction')}, {core_hours(apart.core_seconds)} core-hours",
            )


def _share(part: float, whole: float) -> str:
    return f"{min(1, part / whole):.1%}" if whole else ""


def _group_table(report: Report) -> Table:
    rows = [
        (
            group,
            f"{lost.evictions:,}",
            core_hours(lost.core_seconds),
            core_hours(given),
            _share(lost.core_seconds, given),
        )
        for group, (lost, given) in report.by_group.items()
    ]
    columns = ("Group", "Evictions", "Core-hours lost", "Delivered", "Share lost")
    shown = len(columns) if report.complete else -2
    return Table(columns[:shown], [row[:shown] for row in rows])


def worst_first(by_cause: dict[str, Total]) -> dict[str, Total]:
    """A limit removes jobs on purpose, so it goes after the other causes that removed any."""
    meant = blamed_on("limit")
    return dict(sorted(by_cause.items(), key=lambda each: not each[1].removed or each[0] in meant))


def _explanation(history: History, selection: Selection, title: str) -> list[Block]:
    episode = Episode.of(history, history.runs.costliest(selection, 1)[0])
    return [Text(f"Job {episode.run.job} was {episode}.", title), *episode.advice()]


def cause_table(by_cause: dict[str, Total]) -> Table:
    rows = [
        (cause, f"{each.evictions:,}", core_hours(each.core_seconds), f"{each.removed:,}")
        for cause, each in by_cause.items()
    ]
    return Table(("Cause", "Evictions", "Core-hours lost", "Removed for good"), rows)


def chart(history: History, selection: Selection) -> Chart:
    length = selection.end - selection.start
    form = next(form for least, form in _TIME_FORMS if length >= least)
    starts = [
        datetime.fromtimestamp(selection.start + length * index / _BUCKETS, history.clock.zone)
        for index in range(_BUCKETS)
    ]
    bars = [
        (start.strftime(form), number)
        for start, number in zip(starts, history.runs.over_time(selection, _BUCKETS), strict=True)
    ]
    return Chart(
        bars, f"Evictions per {span(length / _BUCKETS)}", f"Start of period ({starts[0].tzname()})", "Evictions"
    )


def why_steps(history: History, selection: Selection, most: int) -> list[Step]:
    jobs = dict.fromkeys(stored.run.job for stored in history.runs.costliest(selection, most))
    return [Step(f"Why {job} was evicted:", ("why", str(job), "--schedd", job.schedd), f"Why {job}") for job in jobs]


def describe_gaps(gaps: Sequence[Gap], clock: Clock) -> list[str]:
    """One line per kind of gap, however many schedds share it."""
    lines = []
    for why, same in grouped(gaps, lambda gap: gap.why).items():
        between = f"{clock.show(min(gap.start for gap in same))} to {clock.show(max(gap.end for gap in same))}"
        schedds = dict.fromkeys(gap.schedd for gap in same)
        several = f"{len(same)} stretches within " if len(same) > len(schedds) else ""
        lines.append(f"{listing(schedds)}, {several}{between}: {why}.")
    return lines


def _leaders(totals: dict[str, Total]) -> str:
    return ", ".join(f"{name} ({each.evictions:,})" for name, each in totals.items())
