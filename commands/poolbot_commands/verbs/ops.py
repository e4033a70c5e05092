"""Show, confirm or cancel operations"""

import time
from dataclasses import replace

import click

from poolbot.core.errors import PoolError, Refused
from poolbot.core.names import fold
from poolbot.core.people import Role
from poolbot.core.reply import Code, Reply, Step, Table
from poolbot.core.words import agree, count, span
from poolbot.ops import engine
from poolbot.ops.closing.observe import observe
from poolbot.ops.operation_view import plan_of, view
from poolbot_commands.verb import Call, verb

_RECENT = 5


@verb(Role.VIEWER)
@click.argument("operation_id", required=False, metavar="ID")
@click.option("--commands", is_flag=True, help="Show the same change as condor_* commands, for when Slack is down.")
def ops(call: Call, operation_id: str | None, commands: bool) -> Reply:
    """Lists the open operations, or shows one."""
    site = call.site
    if operation_id is None:
        return _open_operations(call)
    operation = engine.find(site, operation_id)
    change = plan_of(site, operation)
    if not commands:
        return view(site, operation, change)
    lines = change.condor_commands(site)
    caution = Step("They are safe only for the jobs in this plan, and poolbot neither checks nor audits them.")
    answer = f"These commands do the same as operation {operation.id}: {operation.summary}"
    return Reply(answer, [Code("\n".join(lines))], [caution], {"operation": operation.id, "commands": lines})


def _open_operations(call: Call) -> Reply:
    site, store = call.site, call.site.store
    engine.expire_plans(site)
    states = {operation.id: operation.state for operation in store.operations.in_state("planned", "applying")}
    following: dict[str, str] = {closure.operation: "keeping nodes closed" for closure in store.closures.all()} | states
    open_ones = [engine.find(site, operation_id) for operation_id in following]
    ended = [
        each
        for each in store.operations.in_state("done", "failed", "unknown", limit=_RECENT)
        if each.id not in following
    ]
    operations = [*sorted(open_ones, key=lambda each: -each.created), *ended]
    rows = [
        (
            each.id,
            following.get(each.id, each.state),
            each.requester.name,
            span(site.now() - each.created),
            each.summary,
        )
        for each in operations
    ]
    answer = (
        f"{count(len(open_ones), 'operation')} {agree(len(open_ones), 'is', 'are')} open."
        if open_ones
        else "No operation is open."
    )
    steps = [Step("For one in detail:", ("ops", operations[0].id))] if operations else []
    data = [
        {"operation": each.id, "state": each.state, "open": each.id in following, "summary": each.summary}
        for each in operations
    ]
    return Reply(answer, [Table(("Id", "State", "Asked by", "Age", "What"), rows)], steps, {"operations": data})


@verb(Role.OPERATOR)
@click.argument("operation_id", metavar="ID")
def ops_confirm(call: Call, operation_id: str) -> Reply:
    """Applies a plan, after checking that it would do no harm that it did not show."""
    return engine.confirm(call.site, call.caller, operation_id)


@verb(Role.OPERATOR)
@click.argument("operation_id", metavar="ID")
def ops_cancel(call: Call, operation_id: str) -> Reply:
    """Withdraws a plan."""
    return engine.cancel(call.site, call.caller, operation_id)


@verb(Role.VIEWER, terminal_only=True)
@click.argument("operation_id", metavar="ID")
def ops_wait(call: Call, operation_id: str) -> Reply:
    """Shows a drain's progress until its nodes are empty."""
    site, operation, last = call.site, engine.find(call.site, operation_id), ""
    change = plan_of(site, operation)
    while True:
        closures = [closure for closure in site.store.closures.all() if closure.node in change.targets]
        if not closures:
            raise Refused(
                f"Operation {operation.id} keeps no node closed.", Step("See how it went:", ("ops", operation.id))
            )
        seen = [sighting.closure for sighting in observe(site, closures)]
        busy = [closure for closure in seen if closure.state != "drained"]
        if not busy:
            names = fold(closure.label for closure in seen)
            step = Step("When the work is done:", ("undrain", names))
            return replace(
                view(site, operation, change),
                answer=f"{names} {agree(len(seen), 'is', 'are')} closed and empty.",
                blocks=(),
                steps=[step],
            )
        if not site.served and (astray := [closure.label for closure in busy if closure.state != "draining"]):
            raise PoolError(
                f"{fold(astray)} reopened or stopped answering.", Step("See its state:", ("nodes", fold(astray)))
            )
        if (
            text
            := f"Waiting for {count(sum(each.jobs_left for each in busy), 'job')} on {fold(each.label for each in busy)}"
        ) != last:
            call.progress(last := text)
        time.sleep(min(site.settings.poll_interval, 2 + len(closures) / 20))
