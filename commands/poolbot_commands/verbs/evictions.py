"""Count evictions and the work they cost"""

from dataclasses import replace
from pathlib import Path

import click

from poolbot.access.people import Role
from poolbot.ads.names import in_group, matcher, means_user, node_of
from poolbot.history.causes import causes_meant
from poolbot.history.jobs_view import jobs_steps, show_evicted_jobs
from poolbot.history.log_view import show_log
from poolbot.history.names import members_of, nodes_meant, users_meant
from poolbot.history.negotiator_log import LoggedPreemption
from poolbot.history.recorder import record_evictions
from poolbot.history.runs_table import Selection
from poolbot.history.view import show_evictions
from poolbot.parsing.times import parse_duration
from poolbot.reply import Reply
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, span
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER, terminal_parameters=("log",))
@click.argument("period", required=False)
@click.option("--user", metavar="U", help="Only this user's or accounting group's jobs.")
@click.option("--group", metavar="G", help="Only this accounting group's jobs, with its subgroups'.")
@click.option("--node", metavar="N", help="Only on these nodes.")
@click.option("--cause", metavar="C", help="Only this cause. preemption includes all its kinds.")
@click.option(
    "--explain", is_flag=True, help="Add the story of the worst eviction, and the config that would prevent it."
)
@click.option("--jobs", is_flag=True, help="List the jobs, worst first, in place of the totals.")
@click.option("--log", metavar="FILE", help="In a terminal: read a NegotiatorLog instead, from any release.")
def evictions(
    call: Call,
    period: str | None,
    user: str | None,
    group: str | None,
    node: str | None,
    cause: str | None,
    explain: bool,
    jobs: bool,
    log: str | None,
) -> Reply:
    """Sums up the evictions of the last PERIOD (default 24h) by cause, user and node, and says what was not recorded."""
    site, chosen = call.site, causes_meant(cause) if cause else None
    means_node = matcher(node) if node else None
    if log is not None:
        if period:
            raise BadUsage("A log is read whole, since old ones give no year.", "Leave out the period.")

        def wanted(found: LoggedPreemption) -> bool:
            return (
                (not user or means_user(user, found.victim) or means_user(user, found.winner))
                and (not means_node or means_node(node_of(found.slot)))
                and (not group or in_group(group, found.victim) or in_group(group, found.winner))
                and (not chosen or found.cause in chosen)
            )

        return show_log(Path(log), wanted)
    seconds = parse_duration(period or "24h")
    if seconds > site.settings.keep:
        raise BadUsage(
            f"poolbot keeps {span(site.settings.keep)} of history.", "Ask for less, or raise the keep setting."
        )
    if not site.database.served:
        call.progress("No service is recording, so the schedds are read now.")
        record_evictions(site.history)
        site.catch_up_on_advice()
    now = site.clock.now()
    start = now - seconds
    users = users_meant(site.history, user) if user else None
    if group:
        users = [name for name in members_of(site.history, group) if users is None or name in users]
    on = nodes_meant(site.history, node) if node else None
    scope = "".join(
        f" {word} {clip(value, 60)}"
        for word, value in (("of", user), ("in", group), ("on", node), ("by", cause))
        if value
    )
    selection = Selection(start, now, users, on, chosen)
    if jobs:
        reply = show_evicted_jobs(site.history, selection, scope)
    else:
        reply = show_evictions(site.history, selection, scope, explain=explain)
        causes = list(reply.data["by_cause"])
        reply = replace(reply, steps=[*reply.steps, *(jobs_steps(call.words, causes) if causes else ())])
    polled = min(
        (source.polled for source in site.history.sources.all() if source.polled and not source.error), default=0
    )
    return replace(reply, footnote=f"Recorded up to {span(now - polled)} ago" if polled else "")
