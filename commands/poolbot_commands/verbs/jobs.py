"""Group jobs by why they run, wait or are held"""

import click

from poolbot.access.people import Role
from poolbot.history.names import users_meant
from poolbot.jobs.kinds import JobFilter, State, read_kinds
from poolbot.jobs.kinds_view import show_jobs
from poolbot.nodes.choosing import resolve
from poolbot.nodes.where import narrowed
from poolbot.reply import Reply
from poolbot.reply.words import clip
from poolbot_commands.verb import Call, verb, where_option


@verb(Role.VIEWER)
@click.argument("nodes", nargs=-1)
@click.option("--user", metavar="U", help="Only this user's or accounting group's jobs.")
@click.option("--held", is_flag=True, help="Only held jobs.")
@click.option("--idle", is_flag=True, help="Only idle jobs.")
@where_option
def jobs(call: Call, nodes: tuple[str, ...], where: str | None, user: str | None, held: bool, idle: bool) -> Reply:
    """Groups the queued jobs by cause, largest first, with an example of each. NODES are where they run, or last ran."""
    collector = call.site.nodes.collector
    text = narrowed(collector, ",".join(nodes), where).nodes
    asked: dict[State, bool] = {"running": False, "idle": idle, "held": held}
    states = [state for state in asked if asked[state]] or list(asked)
    names = resolve(collector.last_polled(), text) if text else []
    scope = (f" of {clip(user, 60)}" if user else "") + (f" on {clip(text, 60)}" if text else "")
    found = read_kinds(collector, JobFilter(states, user or "", names))
    if user and not found.kinds and not found.unread:
        users_meant(call.site.history, user)  # one that the pool has never had is not found
    return show_jobs(found, states, scope)
