"""The names of nodes, as people type them and as HTCondor writes them."""

import math
import re
from collections.abc import Iterable

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip

MOST_NODES = 10_000
_LONGEST_NAME = 255
_HOW = "Name nodes like wn1, wn1,wn7 or wn[101-120]."
_LETTER = "[A-Za-z0-9_.@-]"
_RANGES = r"\[[0-9]+(?:-[0-9]+)?(?:,[0-9]+(?:-[0-9]+)?)*+\]"
_ITEM = rf"(?:{_LETTER}|{_RANGES})++"


def expand(text: str) -> list[str]:
    """The names in a list or range, in lower case. Those after a ! are left out."""
    text = re.sub("[\u2010-\u2014\u2212]", "-", text.lower())
    text = ",".join(filter(None, map(str.strip, text.split(","))))
    if not re.fullmatch(f"{_ITEM}(?:[,!]{_ITEM})*+", text) or re.search(r"\d{19}", text):
        raise BadUsage(f'"{clip(text, 60)}" is not a node name, a list or a range.', _HOW)
    items = re.findall(f"([,!]?)({_ITEM})", text)
    # Sized first, because expanding a huge range takes seconds.
    if sum(_size(item) for _, item in items) > MOST_NODES:
        raise BadUsage(f"{clip(text, 60)} names more than {MOST_NODES:,} nodes.", "Give a smaller range.")
    names: set[str] = set()
    for sign, item in items:  # one by one, because ClusterShell merges names with several numbers in quadratic time
        (names.difference_update if sign == "!" else names.update)(_members(item))
    if not names:
        raise BadUsage(f"{clip(text, 60)} names no node.", _HOW)
    return sorted(names, key=lambda name: (natural(name), name))


def _members(item: str) -> list[str]:
    if len(re.sub(_RANGES, "0", item)) > _LONGEST_NAME:
        raise BadUsage(f'"{clip(item, 60)}" is over {_LONGEST_NAME} characters long.', _HOW)
    try:
        # Without NOGROUP, a name such as @rack could run a shell command from ClusterShell's own config.
        return list(NodeSet(item, resolver=RESOLVER_NOGROUP)) if "[" in item else [item]
    except NodeSetException as error:
        raise BadUsage(f'"{clip(item, 60)}" is not a valid range: {clip(str(error), 80)}.', _HOW) from None


def _size(item: str) -> int:
    return math.prod(
        sum(abs(int(last or first) - int(first)) + 1 for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges))
        for ranges in re.findall(_RANGES, item)
    )


def fold(names: Iterable[str]) -> str:
    """wn1, wn2 and wn3 as wn[1-3]."""
    unique = set(names)
    # A site can give a startd any name, and ClusterShell would read a!b as "a without b".
    odd = {name for name in unique if not re.fullmatch(f"{_LETTER}+", name) or re.search(r"\d{19}", name)}
    folded = str(NodeSet.fromlist(sorted(unique - odd), resolver=RESOLVER_NOGROUP))
    return ",".join(filter(None, [folded, *sorted(odd)]))


def brief(names: Iterable[str]) -> str:
    """For a sentence. A command needs `fold`, which leaves none out."""
    return clip(fold(names), 150)


def node_of(slot_name: str) -> str:
    """The name of the startd that gave a slot this name, for records that hold no more than that.

    A startd puts its own name, the host's or name@host, after the slot's prefix and number, whatever that prefix is.
    """
    return slot_name.lower().split("@", 1)[-1]


def meant_by(typed: str) -> set[str]:
    """What a name may stand for when no pool is there to ask: gpu2@wn1 is a startd, or a slot of wn1."""
    return {typed, node_of(typed)} if re.match(r"[^@]*\d@", typed) else {typed}


def host_of(node: str) -> str:
    return node.rpartition("@")[2]


def short(node: str) -> str:
    return node if re.search(r"(^|@)[\d.]+$", node) else re.sub(r"\.[^@]*$", "", node)


def spellings(node: str) -> set[str]:
    """The names by which someone may mean this node."""
    name, host = node.lower(), host_of(node.lower())
    return {name, short(name), host, short(host), name.partition("@")[0]}


def natural(name: str) -> list[str | int]:
    """A sort key that puts wn9 before wn10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name))]


def means_user(wanted: str, name: str) -> bool:
    """alice is also group_a.alice, and group_a is all its members."""
    name, wanted = name.lower().partition("@")[0], wanted.lower().partition("@")[0]
    return name == wanted or name.endswith(f".{wanted}") or name.startswith(f"{wanted}.")
