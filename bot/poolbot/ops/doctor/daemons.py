"""Tries the database and each kind of daemon for real, and changes nothing."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil

from poolbot.condor.pool import ask_each
from poolbot.core import outdated
from poolbot.core.closure import Method
from poolbot.core.defrag import settable
from poolbot.core.defrag.knobs import CONCURRENT, RATE, REQUIREMENTS, WHOLE
from poolbot.core.errors import DaemonDead, DaemonDenied, DaemonHung, HistoryOff, PoolError, StorageError
from poolbot.core.knobs import PERSISTENT_CONFIG, SETTABLE_LIST, Knobs
from poolbot.core.names import short
from poolbot.core.node import Daemon
from poolbot.core.times import DAY
from poolbot.core.trial import Trial
from poolbot.core.words import count, listing, span
from poolbot.dropins import DEFAULT_IDENTITY, config_lines, token_command
from poolbot.ops.closing.look import Lookout
from poolbot.ops.closing.methods import MASTER_DENIES, MASTER_SILENT, Chooser
from poolbot.ops.doctor.tokens import examine_tokens
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

MOST_NODES = 200
_BUSY_METHODS: tuple[Method, ...] = ("cordon", "marked", "peaceful")
_PERSISTENCE = (PERSISTENT_CONFIG, "PERSISTENT_CONFIG_DIR")
_ADD = "Add the lines below last in its config.d"
Examination = Callable[[Site, Daemon], Iterator[Trial]]


def examine_site(site: Site, nodes: str = "") -> Iterator[Trial]:
    try:
        site.store.database.try_writing()
    except StorageError as error:
        yield Trial.of("database", error)
        yield Trial("note", "pool", "Not tried, because that needs the database.")
        return
    yield Trial("ok", "database", f"{site.store.database.path} can be written.")
    yield from _this_host(site)
    try:
        roster = Roster(site).read("Startd", "Master", "Defrag")
        names = roster.resolve(nodes) if nodes else sorted({*roster.nodes, *roster.without_startd})
        tasks = _tasks(site, roster, [name for name in names if name in roster.nodes or nodes])
    except PoolError as error:
        yield _collector_trouble(site, error)
        return
    yield Trial("ok", "collector", "Answers.")
    for name in names:
        if not roster.startd(name):
            message = "Not tried: the collector lists its master, and none of its slots. Check its host."
            yield Trial("error" if nodes else "note", "startd", message, short(name))
    for part in ("negotiator", "schedd", "startd", "defrag"):
        if not any(daemon.kind == part for daemon in tasks) and not (part == "startd" and nodes):
            yield Trial("error" if part in ("schedd", "startd") else "note", part, "The collector lists none.")
    startds = [daemon for daemon in tasks if daemon.kind == "startd"]
    left_out = set(startds) - set(startds[:: ceil(len(startds) / MOST_NODES) or 1] if not nodes else startds)
    if left_out:
        yield Trial("note", "startd", f"{count(len(left_out), 'node')} not tried. Name nodes to try them all.")
    answers = ask_each(lambda each: list(tasks[each](site, each)), (each for each in tasks if each not in left_out))
    for daemon, answer in answers.items():
        if isinstance(answer, PoolError):
            trouble = _trouble(site, daemon.kind, short(daemon.name), answer)
            yield replace(trouble, message=trouble.message.replace(f" {daemon.name}", ""))
        else:
            yield from answer


def _this_host(site: Site) -> Iterator[Trial]:
    if not site.served:
        yield Trial("note", "service", "Not running on this state folder: no alerts, digests or deadlines.")
    if not site.pool.can_persist:
        message = (
            "Not installed here. Without it a restart reopens a cordoned node and unpauses defrag. "
            "Install HTCondor's tools, or give its path in pool.condor_config_val."
        )
        yield Trial("note", "condor_config_val", message)
    if site.now() < (expiry := examine_tokens(site)[0]) < site.now() + 30 * DAY:
        yield Trial("note", "token", f"It expires in {span(expiry - site.now())}. Make a new one.")


def _tasks(site: Site, roster: Roster, nodes: list[str]) -> dict[Daemon, Examination]:
    lookout = Lookout(site, roster)
    chooser = Chooser(lookout)
    startds = [roster.startd(name) for name in nodes]
    return {
        **dict.fromkeys(roster.schedds.values(), _schedd),  # first, because a hung one stalls the negotiator too
        **dict.fromkeys(site.pool.daemons("Negotiator"), _negotiator),
        **dict.fromkeys((Daemon.of("defrag", ad) for ad in roster.defrags), _defrag),
        **dict.fromkeys(filter(None, startds), lambda _, startd: _startd(lookout, chooser, startd)),
    }


def _collector_trouble(site: Site, error: PoolError) -> Trial:
    settings = site.settings.pool
    if settings.condor_config and not os.access(settings.condor_config, os.R_OK):
        return Trial("error", "settings", f"pool.condor_config names {settings.condor_config}, which cannot be read.")
    return _trouble(site, "collector", settings.collector or "", error)


def _trouble(site: Site, part: str, host: str, error: PoolError) -> Trial:
    advice = examine_tokens(site)[1] or "Check the token, and its ALLOW_READ."
    meanings = {
        DaemonDenied: f"Denied: it is running, but will not let poolbot read. {advice}",
        DaemonDead: "Dead: it is not running, or cannot be reached. Check its host.",
        DaemonHung: f"Hung: it did not answer within {span(site.settings.pool.timeout)}. Check its host.",
    }
    return Trial("error", part, meanings.get(type(error)) or Trial.of(part, error).message, host)


def _lacking_rights(site: Site, daemon: Daemon, dropin: str) -> Trial | None:
    """Three causes look alike to a client: no token, a token without the scope, and an identity that is not listed."""
    try:
        site.pool.identity(daemon, "ADMINISTRATOR")
        return None
    except DaemonDenied as denied:
        identity = denied.identity
    if identity.endswith("@unmapped") or "@" not in identity:
        fault = examine_tokens(site)[1] or "The token must be signed with a key that this host has."
        if site.settings.pool.token_directory is None:
            fault = "Put one into a folder, with mode 0600, and name that in pool.token_directory."
        cause = f"it accepts no token of poolbot's. {fault}"
        lines = token_command(DEFAULT_IDENTITY)
    elif identity in site.pool.knobs(daemon, ["ALLOW_ADMINISTRATOR"]).items("ALLOW_ADMINISTRATOR"):
        cause = f"it lists {identity}, so the token lacks that scope, or a DENY setting overrides the list."
        lines = token_command(identity)
    else:
        cause = f"{identity} is not in its ALLOW_ADMINISTRATOR."
        lines = config_lines(dropin, identity, starting=f"{daemon.kind.upper()}.ALLOW")
    return Trial("error", daemon.kind, f"Denied ADMINISTRATOR: {cause}", short(daemon.name), lines)


def _negotiator(site: Site, negotiator: Daemon) -> Iterator[Trial]:
    site.pool.knobs(negotiator, ["PREEMPTION_REQUIREMENTS"])
    yield Trial("ok", "negotiator", "Its policy can be read.", short(negotiator.name))


def _schedd(site: Site, schedd: Daemon) -> Iterator[Trial]:
    site.pool.jobs(schedd, "true", ["ClusterId"], limit=1)
    try:
        site.pool.history(schedd, "runs", "true", ["ClusterId"], limit=1)
        yield Trial("ok", "schedd", "Its queue and its epoch history can be read.", short(schedd.name))
    except HistoryOff:
        message = (
            "Its epoch history is off, or HISTORY_HELPER_MAX_CONCURRENCY is 0, so earlier runs cannot be explained."
        )
        yield Trial("note", "schedd", message, short(schedd.name), config_lines("access-point"))


def _defrag(site: Site, defrag: Daemon) -> Iterator[Trial]:
    if lacking := _lacking_rights(site, defrag, "central-manager"):
        yield lacking
    host, brakes = short(defrag.name), [CONCURRENT, RATE, WHOLE]
    knobs = site.pool.knobs(defrag, (*outdated.READS["DEFRAG"], *_PERSISTENCE))
    if fixed := [name for name in brakes if not knobs.settable(name)]:
        lines, _ = settable.config_lines(knobs, list(dict.fromkeys([*knobs.items(SETTABLE_LIST), *brakes])))
        lines += "\n" + _lines_from("central-manager", REQUIREMENTS)
        yield Trial("note", "defrag", f"{listing(fixed)} cannot be set. {_ADD}, then restart it.", host, lines)
    elif stale := outdated.outdated("DEFRAG", knobs):
        yield from (Trial("note", "defrag", str(found), host) for found in stale)
    elif not _persists(knobs):
        message = f"A pause cannot be persisted, so a restart unpauses it. {_ADD}, then restart it."
        yield Trial("note", "defrag", message, host, _lines_from("central-manager", f"DEFRAG.{PERSISTENT_CONFIG}"))
    elif not lacking:
        identity = site.pool.identity(defrag, "ADMINISTRATOR")
        yield Trial("ok", "defrag", f"{identity} is its administrator, and its main knobs are settable.", host)


def _persists(knobs: Knobs) -> bool:
    return knobs.flag(PERSISTENT_CONFIG) and bool(knobs["PERSISTENT_CONFIG_DIR"])


def _lines_from(name: str, first: str) -> str:
    """The end of a drop-in, in one piece: a daemon with persistent config and no folder for it exits."""
    return first + config_lines(name).partition(first)[2]


def _startd(lookout: Lookout, chooser: Chooser, startd: Daemon) -> Iterator[Trial]:
    site, host = lookout.site, lookout.roster.label(startd.name)
    if lacking := _lacking_rights(site, startd, "execute-node"):
        yield lacking
        return
    look, identity = lookout.look(startd.name), site.pool.identity(startd, "ADMINISTRATOR")
    obstacles = {method: chooser.obstacle(look, method) for method in _BUSY_METHODS}
    usable = [method for method in obstacles if not obstacles[method]]
    if not obstacles["cordon"]:
        yield Trial("ok", "startd", f"{identity} is its administrator. Safe drains: {listing(usable)}.", host)
    elif usable:
        message = (
            f"It cannot be cordoned, so a reboot reopens it: {obstacles['cordon']}. Safe drains: {listing(usable)}."
        )
        yield Trial("ok", "startd", f"{identity} is its administrator. {message}", host)
    else:
        message = f"It can be drained safely only when empty: {'; '.join(dict.fromkeys(obstacles.values()))}."
        yield Trial("note", "startd", f"{message} {_ADD} for a cordon, then restart it.", host, config_lines("cordon"))
    knobs = site.pool.knobs(startd, (*outdated.READS["STARTD"], *_PERSISTENCE))
    stale = outdated.outdated("STARTD", knobs)
    yield from (Trial("note", "startd", str(found), host) for found in stale)
    if not obstacles["cordon"] and not _persists(knobs) and all(found.dropin != "cordon" for found in stale):
        message = f"Its cordon cannot be persisted, so a restart reopens it. {_ADD}, then restart it when it is empty."
        yield Trial("note", "startd", message, host, _lines_from("cordon", f"STARTD.{PERSISTENT_CONFIG}"))
    if obstacles["peaceful"] == MASTER_DENIES:
        message = f"Denied ADMINISTRATOR: {identity} cannot use the peaceful stop, which is optional."
        yield Trial("note", "master", message, host, config_lines("execute-node", identity, starting="MASTER."))
    elif obstacles["peaceful"] == MASTER_SILENT:
        yield Trial("note", "master", "It does not answer, so the peaceful stop cannot be used.", host)
