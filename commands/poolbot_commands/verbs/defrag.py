"""Show or change what condor_defrag does"""

import click

from poolbot.core.defrag.knobs import KNOBS, find_knob, safe_value
from poolbot.core.errors import BadUsage, Refused
from poolbot.core.knobs import RUNTIME_CONFIG, SETTABLE_LIST
from poolbot.core.people import Role
from poolbot.core.reply import Reply, Table
from poolbot.ops import engine
from poolbot.ops.changes.defrag import DefragChange, find_daemon
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
def defrag(call: Call) -> Reply:
    """Shows defrag's knobs."""
    knobs = call.site.pool.knobs(find_daemon(call.site), [*KNOBS, SETTABLE_LIST, RUNTIME_CONFIG])
    rows = [(name, knobs[name], "yes" if knobs.settable(name) else "no") for name in KNOBS]
    data = {"knobs": {name: {"value": knobs[name], "settable": knobs.settable(name)} for name in KNOBS}}
    return Reply("Defrag is running.", [Table(("Knob", "Value", "Settable"), rows)], data=data)


@verb(Role.OPERATOR)
@click.argument("settings", nargs=-1, required=True, metavar="KNOB=VALUE")
@click.option("--evict", is_flag=True, help="Allow a change that may make defrag evict more jobs.")
def defrag_set(call: Call, settings: tuple[str, ...], evict: bool) -> Reply:
    """Changes knobs in the running daemon, and reads them back."""
    if not all("=" in setting for setting in settings):
        raise BadUsage("A setting is KNOB=VALUE.", "Write it like concurrent=10.")
    pairs = [setting.split("=", 1) for setting in settings]
    new = {find_knob(name).name: safe_value(find_knob(name), value) for name, value in pairs}
    old = call.site.pool.knobs(find_daemon(call.site), new)
    lowers = all(
        value.isdigit() and int(value) <= (old.number(name) or 0) and "MAX" in name for name, value in new.items()
    )
    if not lowers and not evict:
        raise Refused("That may make defrag evict more jobs.", "Add --evict to go ahead.")
    return engine.propose(call.site, call.caller, DefragChange({name: old[name] for name in new}, new), call.words)
