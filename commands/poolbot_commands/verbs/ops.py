"""Show, confirm, pause or cancel operations"""

import shlex

import click

from poolbot.access.people import Role
from poolbot.oncall.open_operations import open_operations
from poolbot.reply import Code, Reply, Step, Table
from poolbot.reply.words import agree, count, span
from poolbot_commands.verb import Call, verb
lazy from poolbot.drain.wait import wait_until_empty
lazy from poolbot.runbooks import runs

_RECENT = 5


@verb(Role.VIEWER)
@click.argument("operation_id", required=False, metavar="ID")
@click.option("--commands", is_flag=True, help="Show the same change as condor_* commands, for when Slack is down.")
def ops(call: Call, operation_id: str | None, commands: bool) -> Reply:
    """Lists the open operations, or shows one."""
    site = call.site
    if not site.database.served and not commands:  # or a node that has reopened would still be shown as closed
        site.nodes.refresh_closed(site.database)
    if operation_id is None:
        return _open_operations(call)
    operation = site.operations.find(operation_id)
    change = site.operations.change_of(operation)
    if not commands:
        return site.operations.show(operation, change)
    lines = list(map(shlex.join, change.condor_commands()))
    caution = Step("They are safe only for the jobs in this plan, and poolbot neither checks nor audits them.")
    answer = f"These commands do the same as operation {operation.id}: {operation.summary}"
    return Reply(answer, [Code("\n".join(lines))], [caution], {"operation": operation.id, "commands": lines})


def _open_operations(call: Call) -> Reply:
    site = call.site
    open_ones = open_operations(site.operations.table, site.runs, site.nodes.closed.all(), site.clock.now())
    ids = {operation.id for operation, _ in open_ones}
    ended = site.operations.table.in_state("done", "failed", "unknown", limit=_RECENT)
    listed = [*open_ones, *((each, each.state) for each in ended if each.id not in ids and not each.requester.within)]
    rows = [
        (each.id, state, each.requester.name, span(site.clock.now() - each.created), each.summary)
        for each, state in listed
    ]
    answer = f"{count(len(ids), 'operation')} {agree(len(ids), 'is', 'are')} open." if ids else "No operation is open."
    steps = [Step("For one in detail:", ("ops", each.id), f"Show {each.id}") for each, _ in listed[:1]]
    data = [
        {"operation": each.id, "state": each.state, "open": each.id in ids, "summary": each.summary}
        for each, _ in listed
    ]
    return Reply(answer, [Table(("Id", "State", "Asked by", "Age", "What"), rows)], steps, {"operations": data})


@verb(Role.OPERATOR, in_scripts=False, in_service=False)
@click.argument("operation_id", metavar="ID")
def ops_confirm(call: Call, operation_id: str) -> Reply:
    """Applies a plan, after checking that it would do no harm that it did not show. Also finishes one that was interrupted."""
    return _driven(call, operation_id, call.site.operations.confirm(call.caller, operation_id))


@verb(Role.OPERATOR, in_scripts=False)
@click.argument("operation_id", metavar="ID")
def ops_cancel(call: Call, operation_id: str) -> Reply:
    """Withdraws a plan, or stops a runbook for good."""
    operation = call.site.operations.find(operation_id)
    if call.site.runs.get(operation.id):
        return runs.steer(call.site.runbooks, call.caller, operation, "cancelled")
    return call.site.operations.cancel(call.caller, operation_id)


@verb(Role.OPERATOR, in_scripts=False)
@click.argument("operation_id", metavar="ID")
def ops_pause(call: Call, operation_id: str) -> Reply:
    """Holds a runbook before its next step."""
    return runs.steer(call.site.runbooks, call.caller, call.site.operations.find(operation_id), "paused")


@verb(Role.OPERATOR, in_scripts=False, in_service=False)
@click.argument("operation_id", metavar="ID")
@click.option("--turn", metavar="N", type=int, help="Answer no question that was asked after this was shown.")
def ops_resume(call: Call, operation_id: str, turn: int | None) -> Reply:
    """Lets a runbook go on, after a pause or a question."""
    return _driven(
        call,
        operation_id,
        runs.steer(call.site.runbooks, call.caller, call.site.operations.find(operation_id), "running", turn),
    )


def _driven(call: Call, operation_id: str, reply: Reply) -> Reply:
    """In Slack, the service takes a runbook forward."""
    operation = call.site.operations.find(operation_id)
    if call.caller.at_terminal and call.site.runs.get(operation.id):
        return runs.drive(call.site.runbooks, operation, call.progress)
    return reply


@verb(Role.VIEWER, terminal_only=True)
@click.argument("operation_id", metavar="ID")
def ops_wait(call: Call, operation_id: str) -> Reply:
    """Shows a drain's progress until its nodes are empty."""
    return wait_until_empty(call.site.drains, call.site.operations.find(operation_id), call.progress)
