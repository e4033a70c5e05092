"""The evicted jobs behind a total."""

from collections.abc import Sequence

from poolbot.ads.names import short
from poolbot.history.episode import Episode
from poolbot.history.history import History
from poolbot.history.runs_table import Selection
from poolbot.history.schedds import recorded_gaps
from poolbot.history.view import describe_gaps, show_evictions, why_steps
from poolbot.reply import Bullets, Reply, Step, Table
from poolbot.reply.words import core_hours, count, span

_MOST_LISTED = 100
_MOST_BUTTONS = 8


def show_evicted_jobs(history: History, selection: Selection, scope: str) -> Reply:
    episodes = [Episode.of(history, stored) for stored in history.runs.costliest(selection, _MOST_LISTED)]
    if not episodes:
        return show_evictions(history, selection, scope)
    total, gaps = history.runs.total(selection).evictions, recorded_gaps(history, selection.start, selection.end)
    which = "These are" if total == len(episodes) else f"These are the worst {len(episodes)} of"
    answer = (
        f"{which} the {count(total, 'eviction')}{scope} on record in the last {span(selection.end - selection.start)}."
    )
    rows = [
        (str(run.job), run.user, short(run.node), each.diagnosis.cause, core_hours(run.core_seconds_lost))
        for each in episodes
        for run in [each.run]
    ]
    table = Table(("Job", "User", "Node", "Cause", "Core-hours lost"), rows)
    steps = why_steps(history, selection, _MOST_BUTTONS)
    steps = [steps[0], *(Step("", step.command, step.button, slack_only=True) for step in steps[1:])]
    data = {"total": total, "runs": [each.data() for each in episodes]}
    return Reply(answer, [table, Bullets(describe_gaps(gaps, history.clock), "Not recorded")], steps, data)


def jobs_steps(asked: Sequence[str], causes: Sequence[str]) -> list[Step]:
    """`asked` are the words of the evictions command that gave the totals."""
    steps = [Step("For the jobs:", (*asked, "--jobs"), "Show jobs")]
    by_cause = (
        Step("", (*asked, "--cause", cause, "--jobs"), f"Jobs: {cause}", slack_only=True) for cause in causes[:5]
    )
    return [*steps, *by_cause] if len(causes) > 1 else steps
