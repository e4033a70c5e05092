"""A run, with what its steps changed as that stands now. Someone may have undone it since."""

from dataclasses import replace

from poolbot.ads.names import brief, short
from poolbot.operations.change import Change
from poolbot.reply import Reply
from poolbot.reply.words import agree
from poolbot.runbooks.model import Runbook
from poolbot.runbooks.run import Lane, RunbookRun
from poolbot.runbooks.runbooks import Runbooks


def as_it_stands(runbooks: Runbooks, runbook: Runbook, run: RunbookRun) -> RunbookRun:
    """Of two changes to one thing, such as a drain and its undrain, only the later is told."""
    reports: dict[object, Reply] = {}
    changes: dict[object, Change] = {}
    for index, report in enumerate(run.reports):
        step = runbooks.operations.table.get(report.source[1]) if "ops" in report.source[:1] else None
        if step is None:
            reports[index] = report
            continue
        change = runbooks.operations.change_of(step)
        reports.pop(key := frozenset(change.targets), None)
        reports[key], changes[key] = Reply(runbooks.operations.show(step, change).answer), change
    drained = {node for change in changes.values() if change.kind == "drain" for node in change.targets}
    lanes = tuple(_checked(runbooks, runbook, run, lane, drained) for lane in run.lanes)
    return replace(run, lanes=lanes, reports=tuple(reports.values()))


def _checked(runbooks: Runbooks, runbook: Runbook, run: RunbookRun, lane: Lane, drained: set[str]) -> Lane:
    """A question that follows a wait for empty nodes hands them over, and must not once they are not."""
    if lane.state != "asking" or lane.operation or not lane.step or runbook.steps[lane.step - 1].wait != "empty":
        return lane
    if run.state not in ("running", "paused"):
        return replace(lane, note="It had been waiting for a person")
    empty = {
        name for each in runbooks.nodes.closed.all() if each.state == "drained" for name in (each.node, each.machine)
    }
    if lapsed := sorted(({lane.node} if lane.node else drained) - empty):
        names = f"{brief(map(short, lapsed))} {agree(len(lapsed), 'is', 'are')}"
        return replace(
            lane, note=f"{names} NO LONGER closed and empty, so do no work there. Cancel, or continue to reopen"
        )
    return lane
