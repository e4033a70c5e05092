"""Leaving out the steps that are for other causes than those of the latest evictions."""

from collections.abc import Mapping

from poolbot.access.people import Caller
from poolbot.history.history import History
from poolbot.history.intent import Meant
from poolbot.history.recorder import catch_up
from poolbot.history.runs_table import Selection
from poolbot.reply.errors import Refused
from poolbot.reply.words import listing
from poolbot.runbooks.model import Runbook, words_of
from poolbot.runbooks.runbooks import Runbooks
from poolbot.units import HOUR


def for_recent_causes(
    runbooks: Runbooks, previewer: Caller, runbook: Runbook, values: Mapping[str, str]
) -> tuple[Runbook, list[str]]:
    """Decided for the plan, so that the steps that are confirmed are the ones that are taken. With notes for that plan."""
    if not any(step.if_cause for step in runbook.steps):
        return runbook, []
    causes = _recent_causes(runbooks.history)
    steps = [step for step in runbook.steps if not step.if_cause or causes.intersection(step.if_cause)]
    if not steps:
        raise Refused(f"No step of this runbook is for the last two hours' evictions ({listing(sorted(causes))}).")
    # One remedy that cannot be had must not hold up another.
    remedies = [step.run for step in steps if step.if_cause and step.run and not runbook.each]
    previews = {run: runbooks.commands.run(previewer, words_of(run, values)) for run in remedies if len(remedies) > 1}
    refused = {run: reply.answer for run, reply in previews.items() if reply.failure}
    refused = refused if len(refused) < len(previews) else {}
    notes = [f"Left out: {run}. {why}" for run, why in refused.items()]
    return runbook.model_copy(update={"steps": [step for step in steps if step.run not in refused]}), notes


def _recent_causes(history: History) -> set[str]:
    """Those that removed a job, or account for a tenth of the evictions."""
    catch_up(history)
    now = history.clock.now()
    totals = history.runs.totals(Selection(now - 2 * HOUR, now, meant=[Meant.NO]), "cause")
    in_all = sum(total.evictions for total in totals.values())
    return {cause for cause, total in totals.items() if total.removed or total.evictions >= in_all / 10} or {"none"}
