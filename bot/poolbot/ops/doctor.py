"""Tries the database and each kind of daemon for real, and changes nothing."""

import base64
import json
import os
from collections.abc import Callable, Iterator
from math import ceil, inf
from pathlib import Path

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Method
from poolbot.core.diagnosis import Diagnosis
from poolbot.core.errors import DaemonDead, DaemonDenied, DaemonHung, HistoryOff, PoolError, StorageError
from poolbot.core.knobs import RUNTIME_CONFIG, SETTABLE_LIST
from poolbot.core.names import short
from poolbot.core.node import Daemon
from poolbot.core.times import DAY
from poolbot.core.words import count, listing, span
from poolbot.dropins import DEFAULT_IDENTITY, config_lines, token_command
from poolbot.ops.closing.look import Lookout
from poolbot.ops.closing.methods import Chooser
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

MOST_NODES = 200
_BUSY_METHODS: tuple[Method, ...] = ("marked", "cordon", "peaceful")
_MAIN_KNOBS = ("DEFRAG_DRAINING_MACHINES_PER_HOUR", "DEFRAG_MAX_CONCURRENT_DRAINING", "DEFRAG_MAX_WHOLE_MACHINES")
Examination = Callable[[Site, Daemon], Iterator[Diagnosis]]


def examine_site(site: Site, nodes: str = "") -> Iterator[Diagnosis]:
    try:
        site.store.database.try_writing()
    except StorageError as error:
        yield Diagnosis.of("database", error)
        yield Diagnosis("note", "pool", "Not tried, because that needs the database.")
        return
    yield Diagnosis("ok", "database", f"{site.store.database.path} can be written.")
    if not site.served:
        yield Diagnosis("note", "service", "Not running on this state folder: no alerts, digests or deadlines.")
    if site.now() < (expiry := _examine_tokens(site)[0]) < site.now() + 30 * DAY:
        yield Diagnosis("note", "token", f"It expires in {span(expiry - site.now())}. Make a new one.")
    try:
        roster = Roster(site)
        names = roster.resolve(nodes) if nodes else sorted({*roster.nodes, *roster.without_startd})
        tasks = _tasks(site, roster, [name for name in names if name in roster.nodes or nodes])
    except PoolError as error:
        yield _collector_trouble(site, error)
        return
    yield Diagnosis("ok", "collector", "Answers.")
    for name in names:
        if not roster.startd(name):
            message = "Not tried: the collector lists its master, and none of its slots. Check its host."
            yield Diagnosis("error" if nodes else "note", "startd", message, short(name))
    for part in ("negotiator", "schedd", "startd", "defrag"):
        if not any(daemon.kind == part for daemon in tasks) and not (part == "startd" and nodes):
            yield Diagnosis("error" if part in ("schedd", "startd") else "note", part, "The collector lists none.")
    startds = [daemon for daemon in tasks if daemon.kind == "startd"]
    left_out = set(startds) - set(startds[:: ceil(len(startds) / MOST_NODES) or 1] if not nodes else startds)
    if left_out:
        yield Diagnosis("note", "startd", f"{count(len(left_out), 'node')} not tried. Name nodes to try them all.")
    answers = ask_each(lambda each: list(tasks[each](site, each)), (each for each in tasks if each not in left_out))
    for daemon, answer in answers.items():
        yield from (
            [_trouble(site, daemon.kind, short(daemon.name), answer)] if isinstance(answer, PoolError) else answer
        )


def _tasks(site: Site, roster: Roster, nodes: list[str]) -> dict[Daemon, Examination]:
    lookout = Lookout(site, roster)
    chooser = Chooser(lookout)
    startds = [roster.startd(name) for name in nodes]
    roster.masters  # noqa: B018  # read now, or every thread would
    return {
        **dict.fromkeys(roster.schedds.values(), _schedd),  # first, because a hung one stalls the negotiator too
        **dict.fromkeys(site.pool.daemons("Negotiator"), _negotiator),
        **dict.fromkeys(site.pool.daemons("Defrag"), _defrag),
        **dict.fromkeys(filter(None, startds), lambda _, startd: _startd(lookout, chooser, startd)),
    }


def _examine_tokens(site: Site) -> tuple[float, str]:
    """When the last usable token expires, or why none is usable. HTCondor passes over a bad file in silence."""
    folder = site.settings.pool.token_directory
    if folder is None:
        return inf, ""
    try:
        found = [_examine_token(path, site.now()) for path in sorted(folder.iterdir()) if path.is_file()]
    except OSError as error:  # without the path: it may be the token itself, put under the wrong key
        return 0, f"The folder pool.token_directory cannot be read: {error.strerror}."
    return max(found, key=lambda each: each[0], default=(0, f"{folder} holds no token."))


def _examine_token(path: Path, now: float) -> tuple[float, str]:
    status = path.stat()
    if status.st_uid != os.geteuid():
        return 0, f"{path} belongs to another user. Run poolbot as its owner, or chown it."
    if status.st_mode & 0o077:
        return 0, f"{path} is open to other users. Give it mode 0600."
    try:
        lines = [line for line in map(str.strip, path.read_text("ascii").splitlines()) if line and line[0] != "#"]
        if not lines:
            return 0, f"{path} is empty."
        claims = [json.loads(base64.urlsafe_b64decode(line.split(".")[1] + "==")) for line in lines]
        expiry = max(float(each.get("exp", inf)) for each in claims)
    except (ValueError, IndexError, AttributeError, TypeError):
        return 0, f"{path} is not a token on one line of plain ASCII, with no byte order mark."
    return (expiry, "") if expiry > now else (0, f"The token in {path} has expired.")


def _collector_trouble(site: Site, error: PoolError) -> Diagnosis:
    settings = site.settings.pool
    if settings.condor_config and not os.access(settings.condor_config, os.R_OK):
        return Diagnosis(
            "error", "settings", f"pool.condor_config names {settings.condor_config}, which cannot be read."
        )
    return _trouble(site, "collector", settings.collector or "", error)


def _trouble(site: Site, part: str, host: str, error: PoolError) -> Diagnosis:
    advice = _examine_tokens(site)[1] or "Check the token, and its ALLOW_READ."
    meanings = {
        DaemonDenied: f"Denied: it is running, but will not let poolbot read. {advice}",
        DaemonDead: "Dead: it is not running, or cannot be reached. Check its host.",
        DaemonHung: f"Hung: it did not answer within {span(site.settings.pool.timeout)}. Check its host.",
    }
    return Diagnosis("error", part, meanings.get(type(error)) or Diagnosis.of(part, error).message, host)


def _lacking_rights(site: Site, daemon: Daemon, dropin: str) -> Diagnosis | None:
    """Three causes look alike to a client: no token, a token without the scope, and an identity that is not listed."""
    try:
        site.pool.identity(daemon, "ADMINISTRATOR")
        return None
    except DaemonDenied as denied:
        identity = denied.identity
    if identity.endswith("@unmapped") or "@" not in identity:
        fault = _examine_tokens(site)[1] or "The token must be signed with a key that this host has."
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
    return Diagnosis("error", daemon.kind, f"Denied ADMINISTRATOR: {cause}", short(daemon.name), lines)


def _negotiator(site: Site, negotiator: Daemon) -> Iterator[Diagnosis]:
    site.pool.knobs(negotiator, ["PREEMPTION_REQUIREMENTS"])
    yield Diagnosis("ok", "negotiator", "Its policy can be read.", short(negotiator.name))


def _schedd(site: Site, schedd: Daemon) -> Iterator[Diagnosis]:
    site.pool.jobs(schedd, "true", ["ClusterId"], limit=1)
    try:
        site.pool.history(schedd, "runs", "true", ["ClusterId"], limit=1)
        yield Diagnosis("ok", "schedd", "Its queue and its epoch history can be read.", short(schedd.name))
    except HistoryOff:
        message = (
            "Its epoch history is off, or HISTORY_HELPER_MAX_CONCURRENCY is 0, so earlier runs cannot be explained."
        )
        yield Diagnosis("note", "schedd", message, short(schedd.name), config_lines("access-point"))


def _defrag(site: Site, defrag: Daemon) -> Iterator[Diagnosis]:
    if lacking := _lacking_rights(site, defrag, "central-manager"):
        yield lacking
    knobs = site.pool.knobs(defrag, (SETTABLE_LIST, RUNTIME_CONFIG))
    if fixed := [name for name in _MAIN_KNOBS if not knobs.settable(name)]:
        lines = config_lines("central-manager", starting=("DEFRAG.ENABLE", "DEFRAG.SETTABLE"))
        message = f"{listing(fixed)} cannot be set. Add the lines below, then restart it."
        yield Diagnosis("note", "defrag", message, short(defrag.name), lines)
    elif not lacking:
        message = (
            f"{site.pool.identity(defrag, 'ADMINISTRATOR')} is its administrator, and its main knobs are settable."
        )
        yield Diagnosis("ok", "defrag", message, short(defrag.name))


def _startd(lookout: Lookout, chooser: Chooser, startd: Daemon) -> Iterator[Diagnosis]:
    site, host = lookout.site, lookout.roster.label(startd.name)
    if lacking := _lacking_rights(site, startd, "execute-node"):
        yield lacking
        return
    look, identity = lookout.look(startd.name), site.pool.identity(startd, "ADMINISTRATOR")
    obstacles = {method: chooser.obstacle(look, method) for method in _BUSY_METHODS}
    usable = [method for method in obstacles if not obstacles[method]]
    if usable:
        yield Diagnosis("ok", "startd", f"{identity} is its administrator. Safe drains: {listing(usable)}.", host)
    else:
        message = f"It can be drained safely only when empty: {'; '.join(dict.fromkeys(obstacles.values()))}."
        yield Diagnosis("note", "startd", message, host, config_lines("marked-drain"))
    if "ALLOW_ADMINISTRATOR" in obstacles["peaceful"]:
        message = f"Denied ADMINISTRATOR: {identity} cannot use the peaceful stop, which is optional."
        yield Diagnosis("note", "master", message, host, config_lines("execute-node", identity, starting="MASTER."))
    elif "does not answer" in obstacles["peaceful"]:
        yield Diagnosis("note", "master", "It does not answer, so the peaceful stop cannot be used.", host)
