"""An operation as people see it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import tzinfo

from poolbot.eviction.prediction import HeavyLoss
from poolbot.operations.change import Change
from poolbot.operations.model import Operation, Result
from poolbot.reply import Failure, Reply, Step
from poolbot.reply.words import core_hours, count, date_and_time, listing

_WORST_FIRST: tuple[Failure, ...] = ("outcome-unknown", "unreachable", "denied", "refused")


def plan_again(operation: Operation) -> Step:
    return Step("Make a fresh plan:", operation.command, "Plan again")


def show_operation(operation: Operation, change: Change, results: Mapping[str, Result], zone: tzinfo) -> Reply:
    finished = operation.state in ("done", "failed", "unknown")
    reply = change.show(operation, results if finished else {})
    data = {**reply.data, "operation": operation.id, "state": operation.state}
    people = f"Operation {operation.id}, asked for by {operation.requester.name}"
    if operation.confirmers:
        people += f", confirmed by {listing(person.name for person in operation.confirmers)}"
    reply = replace(reply, data=data, source=("ops", operation.id), footnote=people)
    match operation.state:
        case "planned":
            steps = [*reply.steps, *_to_confirm(operation, change, zone)]
            return replace(reply, steps=steps, unconfirmed=operation.id)
        case "applying":
            return replace(reply, answer=f"In progress: {operation.summary}", steps=(), tone="plain")
        case "expired" | "cancelled":
            answer = f"{operation.state.capitalize()}, and nothing was changed: {operation.summary}"
            return replace(reply, answer=answer, blocks=(), steps=[plan_again(operation)], tone="plain")
    statuses = {result.status for result in results.values()}
    if failure := next((kind for kind in _WORST_FIRST if kind in statuses), None):
        return replace(reply, failure=failure, tone="bad", steps=[*reply.steps, plan_again(operation)])
    return reply


def no_longer_in_force(outcome: Reply, summary: str) -> Reply:
    return replace(
        outcome,
        answer=f"This was done, and has since ended or been replaced: {summary}.",
        blocks=(),
        steps=(),
        tone="plain",
    )


def _to_confirm(operation: Operation, change: Change, zone: tzinfo) -> Iterator[Step]:
    if loss := change.heavy_loss:
        waiting = "A second operator must now confirm" if operation.confirmers else "Two operators must confirm"
        yield Step(f"{waiting}, because {_describe(loss)}.", slack_only=True)
    yield Step(
        f"Nothing changes unless this is confirmed by {date_and_time(operation.expires, zone)}:",
        ("ops", "confirm", operation.id),
        "Confirm",
        "danger" if change.evicts else "primary",
    )
    yield Step("", ("ops", "cancel", operation.id), "Cancel", slack_only=True)
    yield Step("", ("ops", operation.id, "--commands"), "Show condor commands", slack_only=True)


def _describe(loss: HeavyLoss) -> str:
    if loss.removed:
        return f"it removes {count(loss.removed, 'job')} for good"
    return f"it loses {core_hours(loss.core_seconds)} core-hours, and the limit for one is {loss.limit:g}"
