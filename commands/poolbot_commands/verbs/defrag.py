"""Show or change what condor_defrag does"""

import click

from poolbot.access.people import Role
from poolbot.condor_config.knobs import SETTABLE_LIST
from poolbot.defrag import settable
from poolbot.defrag.change import propose_defrag
from poolbot.defrag.daemon import Defrag, all_daemons, find_daemon
from poolbot.defrag.demand import Demand
from poolbot.defrag.knobs import KNOBS, find_knob, safe_value
from poolbot.defrag.requests import Asking
from poolbot.defrag.status import show_status
from poolbot.history.history import History
from poolbot.history.recorder import catch_up
from poolbot.parsing.pairs import NotAPair, read_pairs
from poolbot.parsing.times import parse_duration
from poolbot.reply import Bullets, Field, Form, Reply, Step
from poolbot.reply.errors import BadUsage, PoolError
from poolbot.reply.words import agree, clip, count, span
from poolbot_commands.verb import Call, verb

_daemon = click.option("--daemon", metavar="NAME", help="Which one, if the pool has several.")
_evict = click.option("--evict", is_flag=True, help="Accept a change that makes defrag evict more jobs.")
_for = click.option(
    "--for", "period", metavar="TIME", help="Go back to the config files' value after this long, such as 6h."
)


@verb(Role.VIEWER)
@_daemon
def defrag(call: Call, daemon: str | None) -> Reply:
    """Says what defrag is doing or why it is idle, with its knobs, the demand for it and the work it has cost."""
    defrags, history = call.site.defrags, call.site.history
    daemons = all_daemons(defrags)
    if daemons:
        catch_up(history)
    if daemon or len(daemons) < 2:
        chosen = find_daemon(defrags, daemon, daemons)
        return show_status(chosen, history, ("--daemon", daemon) if daemon else (), call.site.alerts.queues.demand())
    waiting = call.site.alerts.queues.demand()
    replies = {each.name: _status_or_error(each, history, waiting) for each in daemons}
    lines = Bullets([f"{name}: {reply.answer}" for name, reply in replies.items()])
    steps = [Step(f"For {name}:", ("defrag", "--daemon", name), name) for name in replies]
    data = {"knobs": {}, "daemons": {name: reply.data for name, reply in replies.items()}}
    return Reply(f"The pool has {len(daemons)} defrag daemons.", [lines], steps, data)


def _status_or_error(daemon: Defrag, history: History, waiting: tuple[Demand, float]) -> Reply:
    try:
        return show_status(daemon, history, (), waiting)
    except PoolError as error:
        return error.reply()


@verb(Role.OPERATOR)
@click.argument("settings", nargs=-1, required=True, metavar="KNOB=VALUE")
@_for
@_evict
@_daemon
def defrag_set(call: Call, settings: tuple[str, ...], period: str | None, evict: bool, daemon: str | None) -> Reply:
    """Changes knobs in the running daemon, all or none, after a preview. KNOB is a full name, or rate, concurrent or whole."""
    values: dict[str, str] = {}
    for name, text in _pairs(settings):
        knob = find_knob(name)
        if knob.name in values:
            raise BadUsage(f"{knob.name} is given twice.", "Give it once.")
        values[knob.name] = safe_value(knob, text, call.site.settings.defrag.limits.get(knob.name))
    asking = _asking(call, daemon, period)
    summary = " ".join(f"{KNOBS[name].short}={clip(value, 60)}" for name, value in values.items())
    return propose_defrag(
        asking, asking.set(values), f"defrag set {summary}{_lasting(asking)}", call.words, evict=evict
    )


def _pairs(words: tuple[str, ...]) -> list[tuple[str, str]]:
    try:
        pairs = read_pairs(words)
    except NotAPair as error:
        raise BadUsage(
            f'"{clip(error.word, 60)}" is not KNOB=VALUE.',
            'Write it like rate=5 --for 6h, and quote a value with spaces: rank="Cpus * 2".',
        ) from None
    return [(name, value.rstrip(",") if value[:-1].isdigit() else value) for name, value in pairs]  # rate=5, whole=2


@verb(Role.OPERATOR)
@_daemon
def defrag_edit(call: Call, daemon: str | None) -> Reply:
    """In Slack, opens a form with the settable knobs."""
    chosen = find_daemon(call.site.defrags, daemon)
    knobs = chosen.read()
    fields = [
        Field(f"{knob.short}=", f"{knob.short}: {knob.meaning}", knobs[name])
        for name, knob in KNOBS.items()
        if knobs.settable(name)
    ]
    if not fields:
        return Reply("None of defrag's knobs is settable.", steps=[Step("See why:", ("defrag", "settable"), "See why")])
    fields.append(Field("--for=", "For how long, such as 6h. Empty means until further notice"))
    form = Form("Edit defrag", "Preview", ("defrag", "set", "--daemon", chosen.name), fields)
    return Reply("Change the values that should differ. You get a preview before anything is sent.", form=form)


@verb(Role.OPERATOR)
@_for
@click.option("--cancel-drains", is_flag=True, help="Also cancel this daemon's drains in flight, and nobody else's.")
@_evict
@_daemon
def defrag_pause(call: Call, period: str | None, cancel_drains: bool, evict: bool, daemon: str | None) -> Reply:
    """Stops defrag from starting drains."""
    asking = _asking(call, daemon, period)
    # Cancelling the drains of a daemon that is paused already leaves that pause as it is.
    wanted = asking.present if cancel_drains and asking.present.pause and not period else asking.pause()
    summary = f"defrag pause{_lasting(asking)}" + (", cancelling its drains" if cancel_drains else "")
    return propose_defrag(asking, wanted, summary, call.words, evict=evict, cancel=cancel_drains)


@verb(Role.OPERATOR)
@_evict
@_daemon
def defrag_resume(call: Call, evict: bool, daemon: str | None) -> Reply:
    """Ends a pause. An override that lay under it returns."""
    asking = _asking(call, daemon)
    return propose_defrag(asking, asking.resume(), "defrag resume", call.words, evict=evict)


@verb(Role.OPERATOR)
@click.argument("knobs", nargs=-1, metavar="KNOB")
@_evict
@_daemon
def defrag_reset(call: Call, knobs: tuple[str, ...], evict: bool, daemon: str | None) -> Reply:
    """Returns these knobs, or all that poolbot overrides, to the config files' values."""
    names = [find_knob(name.rstrip(",")).name for name in knobs]
    asking = _asking(call, daemon)
    return propose_defrag(asking, asking.reset(names), " ".join(["defrag reset", *names]), call.words, evict=evict)


@verb(Role.VIEWER)
@_daemon
def defrag_settable(call: Call, daemon: str | None) -> Reply:
    """Shows which knobs the daemon lets an administrator set, and what is wrong with that list."""
    knobs = find_daemon(call.site.defrags, daemon).read(settable.ANY_SPELLING)
    entries, usable = (
        [entry.upper() for entry in knobs.items(SETTABLE_LIST)],
        [name for name in KNOBS if knobs.settable(name)],
    )
    problems = settable.problems(knobs)
    answer = f"{count(len(usable), 'knob')} of defrag's {len(KNOBS)} {agree(len(usable), 'is', 'are')} settable."
    steps = [Step("To add one, or get the lines that would:", ("defrag", "settable", "add", "KNOB"))]
    blocks = [Bullets(entries, "The list in force"), Bullets(problems, "Look out")]
    return Reply(answer, blocks, steps, {"settable": entries, "problems": problems}, "warning" if problems else "plain")


@verb(Role.ADMIN)
@click.argument("knob")
@_daemon
def defrag_settable_add(call: Call, knob: str, daemon: str | None) -> Reply:
    """Makes one DEFRAG_* knob settable, if the site has made the list itself settable. Otherwise prints the lines to add."""
    return _change_list(call, knob, daemon, add=True)


@verb(Role.ADMIN)
@click.argument("knob")
@_daemon
def defrag_settable_remove(call: Call, knob: str, daemon: str | None) -> Reply:
    """Takes one knob off that list, in the same way."""
    return _change_list(call, knob, daemon, add=False)


def _change_list(call: Call, knob: str, daemon: str | None, *, add: bool) -> Reply:
    name, asking = find_knob(knob).name, _asking(call, daemon)
    return propose_defrag(
        asking, asking.list_settable(name, add=add), f"defrag settable {'add' if add else 'remove'} {name}", call.words
    )


def _asking(call: Call, daemon: str | None, period: str | None = None) -> Asking:
    seconds = None if period is None else parse_duration(period)
    if seconds:
        call.site.require_service("--for")
    return Asking.of(find_daemon(call.site.defrags, daemon), call.caller, seconds)


def _lasting(asking: Asking) -> str:
    return f" for {span(asking.seconds)}" if asking.seconds else ""
