"""A run's one message."""

from collections.abc import Mapping

from poolbot.core.groups import grouped
from poolbot.core.names import brief, short
from poolbot.core.oncall import Lane, RunbookRun
from poolbot.core.reply import Block, Bullets, Failure, Reply, Step, Table, Text, Tone
from poolbot.core.words import count, sentence
from poolbot.ops.runbooks.model import Runbook

_TONES: Mapping[str, Tone] = {"done": "good", "failed": "bad", "paused": "warning"}


def show_progress(name: str, runbook: Runbook, values: Mapping[str, str], run: RunbookRun) -> Reply:
    asking = run.state == "running" and run.having("asking")
    state = "is waiting for a person" if asking else "has failed" if run.state == "failed" else f"is {run.state}"
    detail, overview = (_by_node if runbook.each else _by_step)(runbook, values, run)
    blocks = [overview]
    for report in run.reports:
        blocks += [Text("" if report.answer == detail else report.answer), *report.blocks]
    lanes = [{"node": lane.node, "state": lane.state, "step": lane.step + 1, "note": lane.note} for lane in run.lanes]
    answer = f"{sentence(f'{name} {state}: {detail}' if detail else f'{name} {state}')} {run.note}".strip()
    tone = _TONES.get(run.state, "warning" if asking else "plain")
    failure: Failure | None = "refused" if run.state == "failed" else None
    return Reply(answer, blocks, _steps(run), {"run": run.state, "lanes": lanes}, tone, failure)


def _by_node(runbook: Runbook, values: Mapping[str, str], run: RunbookRun) -> tuple[str, Block]:
    detail = f"{len(run.having('done'))} of {count(len(run.lanes), 'node')} done"
    if failed := run.having("failed"):
        detail += f"; {_nodes(failed)} failed"
    lanes = sorted(run.lanes, key=lambda lane: ("failed", "asking", "active", "queued", "done").index(lane.state))
    groups = grouped(lanes, lambda lane: (lane.state, _doing(runbook, values, lane)))
    return detail, Table(("Nodes", "State", "Now"), [(_nodes(group), *key) for key, group in groups.items()])


def _by_step(runbook: Runbook, values: Mapping[str, str], run: RunbookRun) -> tuple[str, Block]:
    (lane,) = run.lanes
    finished = f"all {count(len(runbook.steps), 'step')}" if lane.state == "done" else ""
    detail = _doing(runbook, values, lane) or (run.reports[-1].answer if run.reports else finished)

    def mark(index: int) -> str:
        if index == lane.step:
            return "Failed" if lane.state == "failed" else "Now"
        return "Done" if index < lane.step else "To do"

    return detail, Bullets([f"{mark(index)}: {step.describe(values)}" for index, step in enumerate(runbook.steps)])


def _doing(runbook: Runbook, values: Mapping[str, str], lane: Lane) -> str:
    if lane.state in ("queued", "done") or lane.step == len(runbook.steps):
        return ""
    return lane.note or runbook.steps[lane.step].describe({**values, "node": short(lane.node)})


def _nodes(lanes: list[Lane]) -> str:
    return brief(short(lane.node) for lane in lanes)


def _steps(run: RunbookRun) -> list[Step]:
    cancel = Step("To stop it for good:", ("ops", "cancel", run.id), "Cancel")
    resume = ("ops", "resume", run.id, "--turn", str(run.turn))
    if run.state == "paused":
        return [cancel, Step("To go on:", resume, "Resume")]
    if run.state == "done":
        return []
    if run.state != "running":
        return [Step("Nodes that it closed stay closed. See them:", ("nodes",), "Show nodes")]
    if run.having("asking"):
        return [cancel, Step("To go on:", resume, "Continue")]
    return [Step("To hold it:", ("ops", "pause", run.id), "Pause"), cancel]
