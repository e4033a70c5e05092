"""Choosing nodes by an expression on their slots."""

from typing import NamedTuple

from poolbot.ads.names import brief, fold
from poolbot.ads.slots import OutOfTime, Slots
from poolbot.classads.expr import builds_names, canonical, name_of, needs, references
from poolbot.nodes.choosing import resolve
from poolbot.nodes.collector import Collector
from poolbot.reply.errors import BadUsage, NotFound
from poolbot.reply.words import clip

_LONGEST, _SECONDS = 1000, 3
_HOW = """Write it in quotes, like --where 'Rack == "r1" && TotalCpus > 8'."""


class Narrowed(NamedTuple):
    nodes: str
    unjudged: str = ""  # those that have no slot to try it on


def narrowed(collector: Collector, nodes: str, where: str | None) -> Narrowed:
    """Those of `nodes` that have a slot for which it is true. It is evaluated here, so it cannot slow the collector."""
    if where is None:
        return Narrowed(nodes)
    if len(where) > _LONGEST or not canonical(where) or builds_names(where):
        raise BadUsage(f'"{clip(where, 80)}" is not a plain ClassAd expression of up to {_LONGEST:,} characters.', _HOW)
    listed = collector.view(also=needs(where))
    names = resolve(listed, nodes or "all")
    pairs = [(name, slot) for name in names if name in listed.nodes for slot in listed.nodes[name].slots]
    deadline = collector.clock.monotonic() + _SECONDS
    try:
        chosen = Slots([slot for _, slot in pairs], lambda: collector.clock.monotonic() > deadline).where(where)
    except OutOfTime:
        raise BadUsage("That expression takes too long to evaluate.", "Simplify it.") from None
    if chosen:
        unjudged = brief(listed.label(name) for name in names if name not in listed.nodes)
        return Narrowed(fold(listed.label(pairs[index][0]) for index in chosen), unjudged)
    lacking = [name for name in references(where) if not any(name_of(name) in slot for slot in listed.slots)]
    why = f" No node has an attribute {clip(lacking[0], 60)}." if lacking else ""
    raise NotFound(f"No listed node{f' of {clip(nodes, 60)}' if nodes else ''} meets {clip(where, 100)}.{why}", _HOW)
