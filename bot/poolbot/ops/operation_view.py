"""An operation as people see it, and its one message in Slack."""

from dataclasses import replace

from poolbot.core.operation import Operation
from poolbot.core.reply import Failure, Reply, Step
from poolbot.core.words import listing
from poolbot.ops.change import Change, load_change
from poolbot.ops.site import Site

_WORST_FIRST: tuple[Failure, ...] = ("outcome-unknown", "unreachable", "denied", "refused")


def plan_of(site: Site, operation: Operation) -> Change:
    return load_change(operation.kind, site.store.operations.plan(operation))


def plan_again(operation: Operation) -> Step:
    return Step("Make a fresh plan:", operation.command, "Plan again")


def open_operations(site: Site, *, closures: bool = True) -> list[tuple[Operation, str]]:
    """Newest first, each with what it is doing. A runbook stands for its steps."""
    store = site.store
    states: dict[str, str] = {each.operation: "keeping nodes closed" for each in store.closures.all() if closures}
    states |= {
        each.id: each.state
        for each in store.operations.in_state("planned", "applying")
        if each.state != "planned" or each.expires > site.now()
    }
    states |= {
        run.id: "asking" if run.having("asking") else run.state
        for run in store.runbook_runs.in_state("running", "paused")
    }
    operations = [
        operation
        for key in states
        if (operation := store.operations.get(key)) and operation.requester.within not in states
    ]
    return [(operation, states[operation.id]) for operation in sorted(operations, key=lambda each: -each.created)]


def announce(site: Site, operation: Operation, change: Change | None = None, *, under: str = "") -> Reply:
    """Posts or updates the operation's message. A terminal's plan is posted only once it has been confirmed.

    A runbook's step has no message of its own, unless it has to ask: then it is posted `under` the runbook's.
    """
    with site.store.transaction():
        # The caller's copy may be old, and would put an earlier state over a later one for good.
        operation = site.store.operations.get(operation.id) or operation
        reply, requester = view(site, operation, change or plan_of(site, operation)), operation.requester
        quiet = (
            not under and not site.store.outbox.has(operation.message_key)
            if requester.within
            else requester.at_terminal and not operation.confirmers
        )
        if quiet:
            return reply
        return replace(reply, posted_in=site.post(operation.message_key, reply, near=requester, parent=under))


def view(site: Site, operation: Operation, change: Change) -> Reply:
    results = site.store.operations.results(operation)
    finished = operation.state in ("done", "failed", "unknown")
    reply = change.show(site, operation, results if finished else {})
    data = {**reply.data, "operation": operation.id, "state": operation.state}
    people = f"Operation {operation.id}, asked for by {operation.requester.name}"
    if operation.confirmers:
        people += f", confirmed by {listing(person.name for person in operation.confirmers)}"
    reply = replace(reply, data=data, source=("ops", operation.id), footnote=people)
    match operation.state:
        case "planned":
            return _with_confirmation(site, operation, change, reply)
        case "applying":
            return replace(reply, answer=f"In progress: {operation.summary}", steps=(), tone="plain")
        case "expired" | "cancelled":
            answer = f"{operation.state.capitalize()}, and nothing was changed: {operation.summary}"
            return replace(reply, answer=answer, blocks=(), steps=[plan_again(operation)], tone="plain")
    statuses = {result.status for result in results.values()}
    if failure := next((kind for kind in _WORST_FIRST if kind in statuses), None):
        return replace(reply, failure=failure, tone="bad", steps=[*reply.steps, plan_again(operation)])
    return reply


def _with_confirmation(site: Site, operation: Operation, change: Change, reply: Reply) -> Reply:
    steps = list(reply.steps)
    if reason := change.second_operator_reason(site):
        waiting = "A second operator must now confirm" if operation.confirmers else "Two operators must confirm"
        steps.append(Step(f"{waiting}, because {reason}.", slack_only=True))
    confirm = Step(
        f"Nothing changes unless this is confirmed by {site.clock(operation.expires)}:",
        ("ops", "confirm", operation.id),
        "Confirm",
        "danger" if change.evicts else "primary",
    )
    steps += [
        confirm,
        Step("", ("ops", "cancel", operation.id), "Cancel", slack_only=True),
        Step("", ("ops", operation.id, "--commands"), "Show condor commands", slack_only=True),
    ]
    return replace(reply, steps=steps, unconfirmed=operation.id)
