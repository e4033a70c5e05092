"""A run's one message."""

from collections import defaultdict
from collections.abc import Mapping

from poolbot.core.names import fold, short
from poolbot.core.oncall import Lane, RunbookRun
from poolbot.core.reply import Block, Bullets, Reply, Step, Table, Text, Tone
from poolbot.core.words import clip, count, sentence
from poolbot.ops.runbooks.model import Runbook

_TONES: Mapping[str, Tone] = {"done": "good", "failed": "bad", "paused": "warning"}


def show_progress(name: str, runbook: Runbook, values: Mapping[str, str], run: RunbookRun) -> Reply:
    def doing(lane: Lane) -> str:
        if lane.state in ("queued", "done") or lane.step == len(runbook.steps):
            return ""
        return lane.note or runbook.steps[lane.step].describe({**values, "node": short(lane.node)})

    asking, failed = run.having("asking"), run.having("failed")
    state = (
        "is waiting for a person"
        if asking and run.state == "running"
        else {"failed": "has failed"}.get(run.state, f"is {run.state}")
    )
    if runbook.each:
        detail = f"{len(run.having('done'))} of {count(len(run.lanes), 'node')} done"
        detail += f"; {clip(fold(short(lane.node) for lane in failed), 100)} failed" if failed else ""
        groups = defaultdict(list)
        for lane in sorted(
            run.lanes, key=lambda lane: ("failed", "asking", "active", "queued", "done").index(lane.state)
        ):
            groups[lane.state, doing(lane)].append(short(lane.node))
        blocks: list[Block] = [
            Table(("Nodes", "State", "Now"), [(clip(fold(nodes), 150), *key) for key, nodes in groups.items()])
        ]
    else:
        (lane,) = run.lanes
        detail = doing(lane) or (
            run.reports[-1].answer
            if run.reports
            else f"all {count(len(runbook.steps), 'step')}" * (lane.state == "done")
        )
        marks = ["Done"] * lane.step + ["Failed" if failed else "Now"] + ["To do"] * len(runbook.steps)
        blocks = [
            Bullets([f"{mark}: {step.describe(values)}" for mark, step in zip(marks, runbook.steps, strict=False)])
        ]
    for report in run.reports:
        blocks += [Text("" if report.answer == detail else report.answer), *report.blocks]
    data = {
        "run": run.state,
        "lanes": [
            {"node": lane.node, "state": lane.state, "step": lane.step + 1, "note": lane.note} for lane in run.lanes
        ],
    }
    answer = f"{sentence(f'{name} {state}: {detail}' if detail else f'{name} {state}')} {run.note}".strip()
    tone = _TONES.get(run.state, "warning" if asking else "plain")
    return Reply(answer, blocks, _steps(run), data, tone, "refused" if run.state == "failed" else None)


def _steps(run: RunbookRun) -> list[Step]:
    cancel = Step("To stop it for good:", ("ops", "cancel", run.id), "Cancel")
    resume = ("ops", "resume", run.id, "--turn", str(run.turn))
    if run.state == "paused":
        return [cancel, Step("To go on:", resume, "Resume")]
    if run.state != "running":
        return (
            []
            if run.state == "done"
            else [Step("Nodes that it closed stay closed. See them:", ("nodes",), "Show nodes")]
        )
    if run.having("asking"):
        return [cancel, Step("To go on:", resume, "Continue")]
    return [Step("To hold it:", ("ops", "pause", run.id), "Pause"), cancel]
