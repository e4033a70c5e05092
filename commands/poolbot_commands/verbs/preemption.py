"""Show what can preempt jobs, or pause that"""

import click

from poolbot.access.people import Role
from poolbot.history.recorder import catch_up
from poolbot.parsing.times import parse_duration
from poolbot.preemption.change import propose_pause, propose_resume
from poolbot.preemption.status import show_preemption
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
def preemption(call: Call) -> Reply:
    """Says what can preempt a job now, how many jobs are exposed, and what preemption has cost in the last week."""
    catch_up(call.site.history)
    return show_preemption(call.site.pauses, call.site.history)


@verb(Role.OPERATOR)
@click.option("--for", "period", metavar="TIME", help="Go back to the config files' value after this long, such as 2h.")
def preemption_pause(call: Call, period: str | None) -> Reply:
    """Stops every negotiator from preempting, by user priority or by RANK."""
    seconds = None if period is None else parse_duration(period)
    if seconds:
        call.site.require_service("--for")
    return propose_pause(call.site.pauses, call.caller, seconds, call.words)


@verb(Role.OPERATOR)
@click.option("--evict", is_flag=True, help="Accept that the negotiator can evict jobs again.")
def preemption_resume(call: Call, evict: bool) -> Reply:
    """Ends a pause."""
    return propose_resume(call.site.pauses, call.caller, call.words, evict=evict)
