"""The figures that put a period's evictions in proportion."""

from dataclasses import dataclass, replace

from poolbot.ads.names import in_group
from poolbot.history.every_run import Delivered
from poolbot.history.history import History
from poolbot.history.intent import Meant
from poolbot.history.runs_table import Selection, Total
from poolbot.history.schedds import recorded_gaps


@dataclass(frozen=True)
class Report:
    by_user: dict[str, Total]  # worst first
    delivered: Delivered
    delivered_since: float
    complete: bool  # every run of the period is on record
    by_group: dict[str, tuple[Total, float]]  # with the core-seconds delivered
    before: Total | None  # in as long a period before, if all of that is on record
    intended: Total
    elsewhere: Total


def read_report(history: History, selection: Selection) -> Report:
    runs, delivered = history.runs, history.every_run.delivered(selection)
    by_user, by_group = runs.totals(selection, "user"), dict[str, tuple[Total, float]]()
    groups = sorted(filter(None, history.every_run.names("group")), key=len, reverse=True)
    for user in {*by_user, *delivered} if groups else ():
        group = next((group for group in groups if in_group(group, user)), "no group")
        lost, given = by_group.get(group, (Total(), 0))
        by_group[group] = lost + by_user.get(user, Total()), given + delivered.get(user, Delivered()).core_seconds
    earlier = replace(selection, start=2 * selection.start - selection.end, end=selection.start - 1e-3)
    whole = earlier.start >= history.clock.now() - history.keep and not recorded_gaps(
        history, earlier.start, earlier.end
    )
    since = max(
        [
            selection.start,
            *(source.every_run_since or selection.end for source in history.sources.all() if source.runs_cursor),
        ]
    )
    return Report(
        by_user=by_user,
        delivered=Delivered(*map(sum, zip(*delivered.values(), strict=True))),
        delivered_since=since,
        complete=since <= selection.start,
        by_group=dict(sorted(by_group.items(), key=lambda each: (-each[1][0].core_seconds, each[0]))),
        before=runs.total(earlier) if whole else None,
        intended=runs.total(replace(selection, meant=[Meant.INTENDED])) if history.intentions.version else Total(),
        elsewhere=runs.total(replace(selection, meant=[Meant.ELSEWHERE])),
    )
