"""Driving runs, and pausing, resuming and cancelling them. The service and a terminal use the same code."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from poolbot.access.people import SERVICE, Caller
from poolbot.access.roles import authorise
from poolbot.ads.names import brief, short
from poolbot.operations.model import Operation
from poolbot.parallel import ask_each
from poolbot.reply import Reply, Step
from poolbot.reply.errors import Refused
from poolbot.reply.words import count
from poolbot.runbooks.change import RUNBOOK_PLAN, StartRun
from poolbot.runbooks.model import fill
from poolbot.runbooks.order import busy_hosts
from poolbot.runbooks.progress import note_of
from poolbot.runbooks.run import Lane, RunbookRun, RunState
from poolbot.runbooks.runbooks import Runbooks
from poolbot.runbooks.steps import Stepper

_LOOKS_AT_BUDGET = 2  # at the first, the collector may not know yet that a node has just reopened


def unattended(runbooks: Runbooks) -> list[str]:
    """The ids of the runs that nobody is advancing right now."""
    runs = runbooks.runs.open()
    busy = [run.id for run in runs if run.state == "running" or run.unclosed]
    return [run_id for run_id in busy if not runbooks.database.locks.held(f"run {run_id}")]


def advance(runbooks: Runbooks, run_id: str) -> None:
    """Takes every step that can be taken now. A pause takes hold between two steps, and stops no failed node's closing."""
    with runbooks.database.locks.hold(f"run {run_id}") as ours:
        stepper = _stepper(runbooks, runbooks.operations.find(run_id))
        if (each := stepper.plan.runbook.each) and each.order == "emptiest":
            stepper.busy = busy_hosts(runbooks.nodes.collector)
        while ours and (run := _update(stepper, _direct)).state in ("running", "paused"):
            lanes = run.having("active") + [lane for lane in run.having("asking") if lane.operation]
            if _halting(stepper, run):
                lanes = [lane for lane in lanes if lane.boot]
            lanes = run.unclosed + (lanes if run.state == "running" else [])
            if True not in ask_each(lambda lane: _take(stepper, lane), lanes).values():
                return


def drive(runbooks: Runbooks, operation: Operation, progress: Callable[[str], None]) -> Reply:
    """For a terminal: until the run ends or needs a person."""
    while True:
        advance(runbooks, operation.id)
        run, reply = _run_of(runbooks, operation), runbooks.operations.show(operation)
        if run.state != "running" or (run.having("asking") and not run.having("active")):
            return reply
        progress(reply.answer)
        runbooks.nodes.clock.sleep(0.5)


def _stepper(runbooks: Runbooks, operation: Operation) -> Stepper:
    return Stepper(
        runbooks, operation, StartRun(runbooks, RUNBOOK_PLAN.load(runbooks.operations.table.plan(operation)))
    )


def _run_of(runbooks: Runbooks, operation: Operation) -> RunbookRun:
    run = runbooks.runs.get(operation.id)
    if run is None:
        raise Refused(
            f"Operation {operation.id} is not a runbook that has started.", Step("See it:", ("ops", operation.id))
        )
    return run


def _update(stepper: Stepper, change: Callable[[Stepper, RunbookRun], RunbookRun]) -> RunbookRun:
    runbooks = stepper.runbooks
    with runbooks.database.transaction():
        before = _run_of(runbooks, stepper.operation)
        if (run := change(stepper, before)) != before:
            runbooks.runs.put(run.id, run)
            runbooks.operations.announce(stepper.operation, stepper.change)
        return run


def _take(stepper: Stepper, lane: Lane) -> bool:
    after = stepper.take(lane)

    def store(_: Stepper, run: RunbookRun) -> RunbookRun:
        if lane not in run.lanes:  # a person has moved it on meanwhile
            return run
        if after.state in ("asking", "failed") and after.state != lane.state and (lane.node or after.state == "asking"):
            # A question may stop being true, so it stands only in the run's own message, which is kept up to date.
            is_question = after.state == "asking" and not after.operation
            note = (
                f"{stepper.plan.name} stopped here to ask you something. See above." if is_question else note_of(after)
            )
            _tell(stepper, f"{short(lane.node)}: {note}" if lane.node else note, after.state, lane.node)
        elif lane.unclosed and not after.unclosed:
            _tell(stepper, f"{short(lane.node)}: {after.fallback}", "settled", lane.node)
        reports, stepper.reports = (*run.reports, *stepper.reports)[-4:], []
        lanes = tuple(after if each == lane else each for each in run.lanes)
        if after.state == "done":  # it may have made room
            lanes = tuple(map(_look_again, lanes))
        new_question = after.state == "asking" and lane.state != "asking"
        return replace(run, lanes=lanes, reports=reports, turn=run.turn + 1 if new_question else run.turn)

    if after != lane:
        _update(stepper, store)
    return replace(after, checked=lane.checked, note=lane.note, fallback=lane.fallback) != lane


def _look_again(lane: Lane) -> Lane:
    return replace(lane, over_budget=0, checked=0) if lane.over_budget or lane.unclosed else lane


def _halting(stepper: Stepper, run: RunbookRun) -> bool:
    """After too many failures, only the nodes that are halfway through their reboot are seen through."""
    each = stepper.plan.runbook.each
    return each is not None and len(run.having("failed")) - run.forgiven >= each.pause_after


def _direct(stepper: Stepper, run: RunbookRun) -> RunbookRun:
    """Tops up the lanes that are under way, pauses when it cannot or should not go on, and ends the run."""
    if run.state in ("running", "paused") and not run.having("queued", "active", "asking") and not run.unclosed:
        return _end(stepper, run)
    if run.state != "running":
        return run
    each, failures = stepper.plan.runbook.each, len(run.having("failed"))
    if _halting(stepper, run):
        if any(lane.boot for lane in run.having("active")):
            return run
        why = f"It has had {count(failures, 'failure')}. Look at the failed nodes before you resume."
        return _pause(stepper, run, why)
    under_way, out = run.having("active", "asking"), _still_out(stepper.runbooks, run)
    room = (int(fill(each.at_once, stepper.plan.values)) if each else 1) - len(under_way) - len(out)
    starting = sorted(run.having("queued"), key=lambda lane: lane.node in stepper.busy)[: max(0, room)]
    if not starting and all(lane.over_budget >= _LOOKS_AT_BUDGET for lane in under_way):
        return _pause(stepper, run, _standstill(run, out))
    now = stepper.runbooks.nodes.clock.now()
    return replace(
        run, lanes=tuple(replace(lane, state="active", since=now) if lane in starting else lane for lane in run.lanes)
    )


def _still_out(runbooks: Runbooks, run: RunbookRun) -> list[Lane]:
    """The failed nodes that keep their places, or more than at_once would be out without anyone's having agreed."""
    if not (failed := [lane for lane in run.having("failed") if not lane.excused]):
        return []
    closed = {each.machine for each in runbooks.nodes.closed.all() if each.owner.within == run.id}
    return [lane for lane in failed if lane.unclosed or lane.node in closed]


def _standstill(run: RunbookRun, out: list[Lane]) -> str:
    if run.having("active"):
        return "The drain budget has no room for the next node. Undrain some nodes, then resume."
    if not run.having("queued"):
        return "It ends when every failed node is closed or undrained."
    names = brief(short(lane.node) for lane in out)
    return f"With {names} out of service, the next node would be more than at_once. Resume to accept that."


def _pause(stepper: Stepper, run: RunbookRun, why: str) -> RunbookRun:
    _tell(stepper, f"{stepper.plan.name} has paused. {why}", "paused")
    return replace(run, state="paused", note=why, forgiven=len(run.having("failed")))


def _end(stepper: Stepper, run: RunbookRun) -> RunbookRun:
    stepper.runbooks.hooks.forget(run.id)
    failures = len(run.having("failed"))
    outcome = f"has ended, with {count(failures, 'failure')}" if failures else "is done"
    _tell(stepper, f"{stepper.plan.name} {outcome}.", "ended")
    return replace(run, state="failed" if failures else "done", note="")


def _tell(stepper: Stepper, text: str, action: str, target: str = "") -> None:
    runbooks, operation = stepper.runbooks, stepper.operation
    runbooks.operations.audit.add(SERVICE, f"runbook {action}", text, operation=operation.id, target=target)
    runbooks.operations.tell(operation.requester, operation.id, Reply(text))


def steer(runbooks: Runbooks, caller: Caller, operation: Operation, state: RunState, seen: int | None = None) -> Reply:
    """To "running" also answers the question that the run is waiting on, if it is still at the turn `seen`."""
    authorise(caller, operation.role, runbooks.operations.access)
    _run_of(runbooks, operation)
    stepper, now = _stepper(runbooks, operation), runbooks.nodes.clock.now()

    def answered(lane: Lane) -> Lane:
        if not lane.operation:
            return lane.next(now)
        if runbooks.operations.find(lane.operation).state == "planned":
            raise Refused(
                "It is waiting for a plan to be confirmed or cancelled.",
                Step("See that:", ("ops", lane.operation), "Show the plan"),
            )
        return replace(lane, state="active", note="")

    def turn(_: Stepper, run: RunbookRun) -> RunbookRun:
        if run.state not in ("running", "paused"):
            raise Refused(f"That run has ended: it is {run.state}.", Step("See it:", ("ops", run.id)))
        answering = state == run.state == "running"
        if answering and run.having("asking") and seen not in (None, run.turn):
            raise Refused(
                "The run has moved on since that was shown, so this is not taken as the answer to its question.",
                Step("Read the question, then continue:", ("ops", run.id), "Show it"),
            )
        lanes = tuple(answered(lane) if answering and lane.state == "asking" else lane for lane in run.lanes)
        runbooks.operations.audit.add(
            caller, "runbook " + {"running": "resumed"}.get(state, state), operation.summary, operation=operation.id
        )
        if state == "running" and run.state == "paused":
            lanes = tuple(replace(_look_again(lane), excused=lane.state == "failed") for lane in lanes)
        if state == "running":
            return replace(run, state=state, lanes=lanes, note="", turn=run.turn + 1)
        return replace(run, state=state, note=f"{caller.name} {state} it.")

    run = _update(stepper, turn)
    for lane in run.having("active", "asking") if state != "running" else ():
        stepper.host(lane).expect_reboot(expected=False)  # no health check will follow, so it must not stay open
    for lane in run.lanes if state == "cancelled" else ():
        if lane.operation and runbooks.operations.find(lane.operation).state == "planned":
            with suppress(Refused):  # confirmed in this instant
                runbooks.operations.cancel(caller, lane.operation)
    return runbooks.operations.announce(operation, stepper.change)
