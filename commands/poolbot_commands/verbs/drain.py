"""Close nodes and let their jobs finish"""

from typing import get_args

import click

from poolbot.access.people import Role
from poolbot.access.roles import authorise
from poolbot.drain.model import DrainRequest
from poolbot.drain.plan import propose_drain
from poolbot.nodes.closed import LONGEST_REASON, Method
from poolbot.nodes.where import narrowed
from poolbot.parsing.times import parse_deadline
from poolbot.reply import Reply
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import one_line
from poolbot_commands.verb import Call, verb, where_option


@verb(Role.OPERATOR, terminal_parameters=("wait",))
@click.argument("nodes")
@click.argument("reason", nargs=-1, required=True)
@click.option(
    "--method",
    metavar="M",
    type=click.Choice(get_args(Method)),
    help="cordon, empty, marked or peaceful, in place of the best that each node supports.",
)
@click.option(
    "--by", metavar="TIME", help='A deadline such as 6h or "Tue 08:00". At it, you are offered an eviction plan.'
)
@click.option("--backfill", is_flag=True, help="With --by: go on taking jobs whose declared run time ends before it.")
@where_option
@click.option(
    "--evict", is_flag=True, help="Evict each job when its retirement time runs out. The plan shows its fate."
)
@click.option("--now", is_flag=True, help="With --evict: kill the jobs that still have retirement time.")
@click.option("--over-budget", is_flag=True, help="Close more of the pool than the budget allows. Admins only.")
@click.option("--wait", is_flag=True, help="In a terminal: show progress until the nodes are empty.")
def drain(
    call: Call,
    nodes: str,
    reason: tuple[str, ...],
    method: Method | None,
    by: str | None,
    backfill: bool,
    where: str | None,
    evict: bool,
    now: bool,
    over_budget: bool,
    wait: bool,
) -> Reply:
    """Stops new jobs on NODES (wn1, wn1,wn7, wn[101-120], wn* or all) and kills none that are running, or refuses.

    The nodes stay closed until they are undrained.
    """
    site, words = call.site, list(reason)
    while nodes.endswith(",") and words:  # "wn1, wn2 kernel update"
        nodes += words.pop(0)
    text = one_line(" ".join(words))
    if not 0 < len(text) <= LONGEST_REASON:
        raise BadUsage(
            f"A drain needs a reason of up to {LONGEST_REASON} characters.", "Write it like: drain wn1 bad disk"
        )
    if evict and method not in (None, "evict"):
        raise BadUsage(f"--method {method} spares jobs, and --evict does not.", "Leave one of them out.")
    if not evict and (now or method == "evict"):
        raise BadUsage(
            f"{'--now' if now else '--method evict'} evicts jobs, so it needs --evict.", "Add it, or leave that out."
        )
    if backfill and (by is None or evict or method not in (None, "cordon")):
        raise BadUsage(
            "--backfill needs --by and the cordon, and evicts nothing.", 'Write it like: --by "Fri 08:00" --backfill'
        )
    if over_budget:
        authorise(call.caller, Role.ADMIN, site.settings.access)
    deadline = parse_deadline(by, site.clock.now(), site.settings.time_zone) if by is not None else None
    if deadline:
        site.require_service("--by")
    nodes, unjudged = narrowed(site.nodes.collector, nodes, where)
    request = DrainRequest(
        nodes, text, "evict" if evict else method, now, deadline, over_budget, by or "", backfill, unjudged
    )
    return propose_drain(site.drains, call.caller, request, [word for word in call.words if word.lower() != "--wait"])
