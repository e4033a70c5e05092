"""Show who changed what, and when"""

from dataclasses import asdict

import click

from poolbot.access.people import Role
from poolbot.ads.names import matcher, short
from poolbot.reply import Reply, Step, Table
from poolbot.reply.words import clip, span
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
@click.argument("nodes", required=False, metavar="NODES")
@click.option(
    "--limit", metavar="N", type=click.IntRange(1, 10_000), default=40, help="How many entries to show (default 40)."
)
def log(call: Call, nodes: str | None, limit: int) -> Reply:
    """Shows the audit trail, newest first. It needs no daemon, and also knows nodes that have left the pool."""
    site, targets = call.site, None
    if nodes:
        targets = list(filter(matcher(nodes), site.audit.targets()))
    entries = site.audit.latest(limit, targets)
    data = {"entries": [asdict(entry) for entry in entries]}
    about = f" for {clip(nodes, 60)}" if nodes else ""
    if not entries:
        return Reply(f"The audit trail has nothing{about}.", data=data)
    rows = [
        (
            site.clock.show(entry.at),
            entry.actor,
            entry.operation,
            f"{short(entry.target)} {entry.action}: {entry.text}".strip(),
        )
        for entry in entries
    ]
    answer = f"The last entry{about} is from {span(site.clock.now() - entries[0].at)} ago, by {entries[0].actor}."
    steps = [Step("For one operation in detail:", ("ops", entry.operation)) for entry in entries if entry.operation][:1]
    return Reply(answer, [Table(("When", "Who", "Operation", "What"), rows)], steps, data)
