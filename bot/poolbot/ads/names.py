"""The names of nodes, as people type them and as HTCondor writes them."""

import math
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip

MOST_NODES = 10_000
_LONGEST_NAME = 255
_HOW = "Name nodes like wn1, wn1,wn7, wn[101-120], wn* or all."
_LETTER = "[A-Za-z0-9_.@-]"
_RANGES = r"\[[0-9]+(?:-[0-9]+)?(?:,[0-9]+(?:-[0-9]+)?)*+\]"
_ITEM = rf"(?:{_LETTER}|[*?]|{_RANGES})++"
_MOST_GLOBS = 50  # each is tried on every node


def expand(text: str) -> list[str]:
    """The names in a list or range, in lower case. Those after a ! are left out."""
    return [name for name, wanted in choices(text).items() if wanted]


def choices(text: str) -> dict[str, bool]:
    """Each name or glob in a list or range, in lower case, and whether it is wanted or left out by a !."""
    names = {name: wanted for wanted, members in items_of(text) for name in members}
    if sum(map(is_glob, names)) > _MOST_GLOBS:
        raise BadUsage(f"{clip(text, 60)} has more than {_MOST_GLOBS} globs.", "Give fewer.")
    if not any(names.values()):
        raise BadUsage(f"{clip(text, 60)} names no node.", _HOW)
    return {name: names[name] for name in sorted(names, key=lambda name: (natural(name), name))}


def items_of(text: str) -> list[tuple[bool, list[str]]]:
    """For each item of a list, whether it is wanted, and its names."""
    text = re.sub("[\u2010-\u2014\u2212]", "-", text.lower())
    text = ",".join(filter(None, map(str.strip, text.split(","))))
    if not re.fullmatch(f"{_ITEM}(?:[,!]{_ITEM})*+", text) or re.search(r"\d{19}", text):
        raise BadUsage(f'"{clip(text, 60)}" is not a node name, a list or a range.', _HOW)
    items = re.findall(f"([,!]?)({_ITEM})", text)
    # Sized first, because expanding a huge range takes seconds.
    if sum(_size(item) for _, item in items) > MOST_NODES:
        raise BadUsage(f"{clip(text, 60)} names more than {MOST_NODES:,} nodes.", "Give a smaller range.")
    # One by one, because ClusterShell merges names with several numbers in quadratic time.
    return [(sign != "!", list(_members(item))) for sign, item in items]


def matcher(text: str) -> Callable[[str], bool]:
    """Whether a list or range means a node, for records of nodes that may have left the pool."""

    def among(names: list[str]) -> Callable[[str], bool]:
        plain, globs = {meant for name in names for meant in meant_by(name)}, list(filter(is_glob, names))
        return lambda node: not plain.isdisjoint(spellings(node)) or any(fits_glob(glob, node) for glob in globs)

    asked = choices(text)
    wanted, left_out = (among([name for name in asked if asked[name] is sign]) for sign in (True, False))
    return lambda node: wanted(node) and not left_out(node)


def is_glob(name: str) -> bool:
    return name == "all" or "*" in name or "?" in name


def fits_glob(glob: str, node: str) -> bool:
    return glob == "all" or any(fnmatchcase(name, glob) for name in spellings(node))


def _members(item: str) -> list[str]:
    if len(re.sub(_RANGES, "0", item)) > _LONGEST_NAME:
        raise BadUsage(f'"{clip(item, 60)}" is over {_LONGEST_NAME} characters long.', _HOW)
    try:
        # Without NOGROUP, a name such as @rack could run a shell command from ClusterShell's own config.
        # It has its own meaning for * and ?, so they pass through it as capitals, which no name has by now.
        hidden = item.replace("*", "S").replace("?", "Q")
        found = NodeSet(hidden, resolver=RESOLVER_NOGROUP) if "[" in item else [hidden]
        return [name.replace("S", "*").replace("Q", "?") for name in found]
    except NodeSetException as error:
        raise BadUsage(f'"{clip(item, 60)}" is not a valid range: {clip(str(error), 80)}.', _HOW) from None


def _size(item: str) -> int:
    return math.prod(
        sum(abs(int(last or first) - int(first)) + 1 for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges))
        for ranges in re.findall(_RANGES, item)
    )


def fold(names: Iterable[str]) -> str:
    return _folded(tuple(names))


@lru_cache(maxsize=32)  # it takes 50 ms for a large pool
def _folded(names: tuple[str, ...]) -> str:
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


def is_glidein_name(node: str) -> bool:
    return node.startswith("glidein_")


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


def in_group(group: str, user: str) -> bool:
    """Subgroups too."""
    return user.lower().startswith(f"{group.lower()}.")


def parent_slot(name: str) -> str:
    """A dynamic slot has its parent's name, with _N after the number."""
    return re.sub(r"^([^@]*\d)_\d+@", r"\1@", name)
