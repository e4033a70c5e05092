"""Reading ordinary words as a command, by rule. Only a question is ever answered this way: a change is offered."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from poolbot.ads.names import short
from poolbot.history.names import known_nodes, known_users, nodes_meant, users_meant
from poolbot.parsing.times import parse_duration
from poolbot.reply import Step
from poolbot.reply.errors import BadUsage, NotFound
from poolbot.reply.words import clip, did_you_mean
from poolbot.site import Site
from poolbot.units import DAY, HOUR


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LONGEST = 20  # words
_FILLERS = _words("""
    a about an and any anything are at be been by can could did didn't do does doesn't doing for from get give got has
    have how i in is isn't it last list many me much my no not now of on our over past please pool show since still tell
    that the there this to up us user want was wasn't we were what what's when where which with within won't you
    job cluster happened happening going
""")
_LOSSES = _words("evictions eviction evicted killed preempted preemptions lost interrupted die died")
_NODES = _words("nodes node machines machine hosts host drained draining closed missing down")
_JOBS = _words("jobs queue running")
_IDLE, _HELD = _words("idle waiting stuck pending"), _words("held holds")
_STATUS = _words("status state health healthy wrong broken ok okay alerts")
_LOG = _words("who log history audit")
# The first that a phrase has a word of.
_OTHER_TOPICS = {
    ("defrag",): _words("defrag defragmentation"),
    ("preemption",): _words("preemption preempting"),
    ("ops",): _words("ops operations"),
    ("digest", "handover"): _words("handover"),
    ("runbook", "list"): _words("runbook runbooks"),
    ("check",): _words("check config policy"),
}
_STOP, _START = _words("stop pause off disable halt"), _words("start resume enable unpause restart")
_CLOSE, _OPEN = _words("drain close cordon offline"), _words("undrain reopen uncordon")
_ORDERS = _words("turn kill evict remove delete hold release cancel confirm forget set reset reboot") | _STOP | _START
_ORDERS |= _CLOSE | _OPEN
_ASKING = _words("why what what's who when is isn't was did does has can explain")
_KNOWN = _FILLERS.union(_LOSSES, _NODES, _JOBS, _IDLE, _HELD, _STATUS, _LOG, _ORDERS, _ASKING, *_OTHER_TOPICS.values())
_KNOWN |= _words("open paused failed fail run")
_PERIODS = {"hour": HOUR, "day": DAY, "overnight": 12 * HOUR, "night": 12 * HOUR, "week": 7 * DAY, "month": 30 * DAY}
_NAME = re.compile(r"[a-z][\w.@,*\[\]-]*")
_JOB_ID = re.compile(r"([^#\s]+#)?\d+(\.\d+)?(#\d+)?", re.ASCII)


@dataclass
class _Phrase:
    known: list[str] = field(default_factory=list)
    jobs: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of nodes or users, if they are anything
    period: list[str] = field(default_factory=list)

    def has(self, words: frozenset[str] | str) -> bool:
        return words in self.known if isinstance(words, str) else not words.isdisjoint(self.known)


def read_phrase(site: Site, words: Sequence[str]) -> list[str] | None:
    """The words of the command that is meant. Options, and all after the first, are kept as they are."""
    loose = next((index for index, word in enumerate(words) if word.startswith("--")), len(words))
    if not 0 < loose <= _LONGEST:
        return None
    phrase = _taken_apart(site, words[:loose])
    if len(phrase.names) > 2 or len(phrase.jobs) > 1 or len(phrase.period) > 1:
        return None
    if not all(map(_NAME.fullmatch, phrase.names)):
        return None
    asks = phrase.known[:1] and phrase.known[0] in _ASKING and not phrase.has("you")
    if phrase.has(_ORDERS) and not asks and not (phrase.has(_LOSSES) and phrase.has("by")):
        _offer(phrase, words[loose:])
        return None
    if (phrase.names and phrase.has("not") and not phrase.has("why")) or (
        phrase.has("yesterday") and not phrase.has("since")
    ):
        return None  # no verb takes these, and the nearest command would answer another question
    command = _question(site, phrase)
    return [*command, *words[loose:]] if command else None


def _taken_apart(site: Site, typed: Sequence[str]) -> _Phrase:
    phrase, waiting = _Phrase(), [word.strip("?!,;:").removesuffix(".") for word in typed]
    while waiting:
        word = (as_typed := waiting.pop(0)).lower()
        if waiting and word.isdecimal() and (seconds := _duration(f"{word} {waiting[0]}")):
            phrase.period.append(_in_units(seconds))
            waiting.pop(0)
        elif seconds := _PERIODS.get(word) or _since_midnight(site, word) or _duration(as_typed):
            phrase.period.append(_in_units(seconds))
            phrase.known += [word] * (word == "yesterday")
        elif word in _KNOWN:
            phrase.known.append(word)
        elif word:
            (phrase.jobs if _JOB_ID.fullmatch(word) else phrase.names).append(word.removesuffix("'s"))
    return phrase


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except BadUsage:
        return 0


def _since_midnight(site: Site, word: str) -> float:
    if word not in ("today", "yesterday"):
        return 0
    now = datetime.fromtimestamp(site.clock.now(), site.clock.zone)
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    return max(1, now.timestamp() - midnight.timestamp()) + DAY * (word == "yesterday")


def _in_units(seconds: float) -> str:
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    if hours and not minutes:
        return f"{hours}h" if hours % 24 else f"{hours // 24}d"
    return f"{hours}h{minutes}m" if hours else f"{minutes}m"


def _offer(phrase: _Phrase, options: Sequence[str]) -> None:
    command: tuple[str, ...] = ()
    if daemon := next(filter(phrase.has, ("defrag", "preemption")), ""):
        lasting = ("--for", *phrase.period) if phrase.period else options
        command = (daemon, "pause", *lasting) if phrase.has(_STOP) else (daemon, "resume") if phrase.has(_START) else ()
    elif nodes := ",".join(phrase.names):
        undone = phrase.has(_STOP | _words("cancel"))
        meanings = {
            _OPEN: () if undone else ("undrain", nodes),
            _CLOSE: ("undrain", nodes) if undone else ("drain", nodes, "REASON"),
            _words("reboot"): () if undone else ("runbook", "run", "rolling-reboot", f"nodes={nodes}"),
        }
        command = next((each for words, each in meanings.items() if phrase.has(words)), ())
    if command:
        button = "" if "REASON" in command else clip(f"Plan: {' '.join(command)}", 60)
        raise BadUsage("A change is never guessed, so nothing was done.", Step("If you mean this:", command, button))


def _question(site: Site, phrase: _Phrase) -> list[str] | None:
    if phrase.jobs:  # a number beside a word such as evictions may be a period that lacks its unit
        plain = not phrase.names and not phrase.has(_words("evictions eviction jobs nodes"))
        return ["why", *phrase.jobs] if plain else None
    if _FILLERS.issuperset(phrase.known) and phrase.names and not _could_be_a_name(site, phrase.names):
        return None
    nodes, users = _nodes_and_users(site, phrase)
    if len(users) > 1:
        return None
    by_user, about_nodes = ["--user", users[0]] if users else [], phrase.has(_words("nodes machines hosts"))
    if (phrase.has(_LOSSES) and (not about_nodes or phrase.has("evictions"))) or (
        phrase.period and phrase.has("happened")
    ):
        on_nodes = ["--node", ",".join(nodes)] if nodes else []
        listed = ["--jobs"] if phrase.has(_words("which list")) and phrase.has("jobs") else []
        return ["evictions", *phrase.period, *on_nodes, *by_user, *_cause(phrase), *listed]
    if phrase.period:  # no other verb takes one, and leaving it out would answer another question
        return None
    if not phrase.names and phrase.has(_words("defrag preemption")):
        return _other_topic(phrase)
    if users or (phrase.has(_JOBS | _IDLE | _HELD) and (phrase.has("jobs") or not about_nodes)):
        return ["jobs", *nodes, *by_user, *["--held"] * phrase.has(_HELD), *["--idle"] * phrase.has(_IDLE)]
    if phrase.has(_LOG):
        return ["log", *nodes]
    return ["nodes", *nodes] if nodes or phrase.has(_NODES) else _other_topic(phrase)


def _other_topic(phrase: _Phrase) -> list[str] | None:
    if command := next((command for command, words in _OTHER_TOPICS.items() if phrase.has(words)), None):
        return list(command)
    if phrase.has(_STATUS | _words("going happening")):
        return ["status"]
    return ["help"] if phrase.has("can") and phrase.has("do") else None


def _cause(phrase: _Phrase) -> list[str]:
    if phrase.has(_words("preempted preemptions preemption")):
        return ["--cause", "preemption"]
    return next((["--cause", cause] for cause in ("defrag", "drain") if phrase.has(cause)), [])


def _could_be_a_name(site: Site, names: Sequence[str]) -> bool:
    """A lone word is more often a mistyped verb."""
    return len(names) == 1 and (any(map(str.isdecimal, names[0])) or _kind_of(site, names[0]) is not None)


def _nodes_and_users(site: Site, phrase: _Phrase) -> tuple[list[str], list[str]]:
    kinds = {name: _kind_of(site, name) for name in phrase.names}
    for name in (name for name, kind in kinds.items() if kind is None):
        hint = did_you_mean(name, {*map(short, known_nodes(site.history)), *known_users(site.history)})
        raise NotFound(
            f'No node or user "{clip(name, 60)}" is known here.{hint}',
            Step("For what can be asked:", ("help",), "Help"),
        )
    return [name for name in kinds if kinds[name] == "node"], [name for name in kinds if kinds[name] == "user"]


def _kind_of(site: Site, name: str) -> str | None:
    for kind, meant in (("node", nodes_meant), ("user", users_meant)):
        try:
            meant(site.history, name)
        except NotFound, BadUsage:
            continue
        return kind
    return None
