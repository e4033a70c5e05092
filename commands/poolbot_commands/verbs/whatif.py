"""Say what another policy would have saved and cost"""

import click

from poolbot.access.people import Role
from poolbot.history.names import nodes_meant
from poolbot.history.recorder import catch_up
from poolbot.history.runs_table import Selection
from poolbot.history.schedds import recorded_gaps
from poolbot.history.view import describe_gaps
from poolbot.parsing.pairs import NotAPair, read_pairs
from poolbot.parsing.times import parse_duration
from poolbot.reply import Reply
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, listing, span
from poolbot.whatif.answers import USUAL_PERIOD, try_retirement_times, try_values
from poolbot.whatif.past import present_policies
from poolbot.whatif.values import knob_named, read_values
from poolbot.whatif.view import show_replay, show_trade_off
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
@click.argument("settings", nargs=-1, required=True, metavar="KNOB=VALUE")
@click.option("--over", metavar="TIME", help="The period to go through again (default 30d).")
@click.option("--node", metavar="NODES", help="Only on these nodes.")
def whatif(call: Call, settings: tuple[str, ...], over: str | None, node: str | None) -> Reply:
    """Goes through the record again with other values, such as retirement=24h or rate=10. It changes nothing.

    "whatif retirement", with no value, recommends one.
    """
    history, keep = call.site.history, call.site.settings.keep
    seconds = min(USUAL_PERIOD, keep) if over is None else parse_duration(over)
    if seconds > keep:
        raise BadUsage(f"poolbot keeps {span(keep)} of history.", "Ask for less, or raise the keep setting.")
    recommend = len(settings) == 1 and "=" not in settings[0] and knob_named(settings[0]) == "retirement"
    pairs = [] if recommend else _pairs(settings)
    values = read_values(pairs)
    catch_up(history)
    now = history.clock.now()
    selection = Selection(now - seconds, now, nodes=nodes_meant(history, node) if node else None)
    scope = f"in the last {span(seconds)}" + (f" on {clip(node, 60)}" if node else "")
    gaps = describe_gaps(recorded_gaps(history, selection.start, selection.end), history.clock)
    if recommend:
        return show_trade_off(try_retirement_times(history, selection), seconds, scope, present_policies(history), gaps)
    asked = listing(f"{name}={clip(text, 80)}" for name, text in pairs)
    return show_replay(try_values(history, selection, values), values, asked, scope, gaps)


def _pairs(words: tuple[str, ...]) -> list[tuple[str, str]]:
    try:
        return read_pairs(words)
    except NotAPair as error:
        raise BadUsage(
            f'"{clip(error.word, 60)}" is not KNOB=VALUE.', "Write it like retirement=24h vacate=5m."
        ) from None
