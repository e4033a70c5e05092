"""Finding the nodes that a person means by a name, a list, a range or a glob."""

import re

from poolbot.ads.names import brief, choices, fits_glob, host_of, is_glob, items_of, natural, node_of, short
from poolbot.nodes.collector import CollectorView, no_nodes
from poolbot.reply import Step
from poolbot.reply.errors import BadUsage, NotFound, PoolError
from poolbot.reply.words import clip, did_you_mean, listing


def resolve(listed: CollectorView, text: str) -> list[str]:
    found = {name: _meant_by(listed, name) for name, wanted in choices(text).items() if wanted}
    if unknown := [name for name, nodes in found.items() if not nodes] or _left_out_in_vain(listed, text):
        raise _unknown(listed, unknown)
    for name, nodes in found.items():
        if not is_glob(name) and len(hosts := sorted(set(map(host_of, nodes)))) > 1:
            raise BadUsage(f"{name} could mean {listing(hosts, joint='or')}.", "Give the full host name.")
    if chosen := chosen_by(listed, text):
        return sorted(chosen, key=natural)
    raise BadUsage(f"{clip(text, 60)} leaves out every node that it names.", "Leave out fewer.")


def _left_out_in_vain(listed: CollectorView, text: str) -> list[str]:
    """After a mistyped one, the node that was to be spared would be chosen. A gap in a range or a glob is no mistake."""
    items = items_of(text) if "!" in text else []
    named = {name for wanted, names in items if wanted for name in names}

    def counts(name: str) -> bool:
        return name in named or is_glob(name) or bool(_meant_by(listed, name))

    return [name for wanted, names in items if not wanted and not any(map(counts, names)) for name in names]


def chosen_by(listed: CollectorView, text: str) -> set[str]:
    """As `resolve`, but a name that is unknown or ambiguous is no error."""
    asked = choices(text)
    found = (_meant_by(listed, name) for name, wanted in asked.items() if wanted)
    left_out = (_meant_by(listed, name) for name, wanted in asked.items() if not wanted)
    return set().union(*found).difference(*left_out)


def _meant_by(listed: CollectorView, name: str) -> set[str]:
    # Stopped nodes may cost another query, so they are looked among only for a name that is not found otherwise.
    if found := matches(listed, name) or listed.stopped.find(name):
        return found
    return {node for node in listed.names if fits_glob(name, node)} if is_glob(name) else set()


def matches(listed: CollectorView, name: str) -> set[str]:
    """The nodes that have this name, are on this host, or have a slot of this name."""
    name = name.lower()
    return listed.named(name) or _with_slot(listed, name)


def _with_slot(listed: CollectorView, name: str) -> set[str]:
    if "@" not in name:
        return set()
    slot, startd = name.partition("@")[0], node_of(name).rstrip(".")
    parent = re.sub(r"_\d+$", "", slot)  # dynamic slots are not listed
    wanted = {f"{slot}@{startd}", f"{parent}@{startd}"}

    def has_it(node: str) -> bool:
        if node not in listed.nodes:  # only our own record tells of it, so its slots are not known
            return startd in (node, short(node))
        names = [each.text("Name").lower() for each in listed.nodes[node].slots]
        return not wanted.isdisjoint([*names, *map(short, names)])

    return set(filter(has_it, listed.named(startd)))


def _unknown(listed: CollectorView, names: list[str]) -> NotFound | PoolError:
    if not listed.nodes and not listed.without_startd:
        return no_nodes()
    if (partial := listed.partial) and not partial.bounded:
        return PoolError(f"The state of {brief(names)} is unknown, because {partial.because}.", partial.way_out)
    hint = did_you_mean(names[0], map(short, listed.names)) if len(names) == 1 else ""
    return NotFound(f"The pool has no node {brief(names)}.{hint}", Step("See its nodes:", ("nodes",)))
