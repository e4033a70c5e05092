"""Tries each kind of daemon for real, and changes nothing."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import ceil

from poolbot.ads.names import short
from poolbot.ads.node import Daemon
from poolbot.condor.pool import Pool
from poolbot.condor.settings import PoolSettings
from poolbot.condor_config.knobs import PERSISTENT_CONFIG, SETTABLE_LIST, Knobs
from poolbot.defrag import settable
from poolbot.defrag.knobs import CONCURRENT, RATE, REQUIREMENTS, WHOLE
from poolbot.doctor.checks import Check
from poolbot.doctor.network import behind_ccb, clock_trouble, silent_collectors
from poolbot.doctor.rights import Rights
from poolbot.drain.methods import Chooser
from poolbot.drain.obstacles import Obstacle, describe
from poolbot.dropins import config_lines, outdated
from poolbot.nodes.choosing import resolve
from poolbot.nodes.closed import Method
from poolbot.nodes.reader import NodeReader
from poolbot.nodes.states import Nodes
from poolbot.parallel import ask_each
from poolbot.reply.errors import HistoryOff, PoolError
from poolbot.reply.words import count, listing, span
from poolbot.units import DAY

MOST_NODES = 200
_BUSY_METHODS: tuple[Method, ...] = ("cordon", "marked", "peaceful")
_PERSISTENCE = (PERSISTENT_CONFIG, "PERSISTENT_CONFIG_DIR")
_ADD = "Add the lines below last in its config.d"
Examination = Callable[[Daemon], Iterator[Check]]


def examine_pool(pool_nodes: Nodes, settings: PoolSettings, nodes: str = "") -> Iterator[Check]:
    reader = pool_nodes.reader()
    pool, listed = reader.startds.pool, reader.listed
    rights = Rights(pool, settings, reader.startds.clock.now())
    yield from _this_host(pool, rights)
    try:
        listed.read("Startd", "Master", "Defrag")
        names = resolve(listed, nodes) if nodes else sorted({*listed.nodes, *listed.without_startd})
        schedds = pool_nodes.collector.schedds.read()
        tasks = _tasks(reader, rights, schedds.daemons, [name for name in names if name in listed.nodes or nodes])
    except PoolError as error:
        yield rights.collector_trouble(error)
        return
    yield Check("ok", "collector", "Answers.")
    yield from silent_collectors(pool)
    for guest in schedds.guests:
        yield Check(
            "ok", "schedd", "Of another pool, and flocks to this one. It need not be read.", short(guest.text("Name"))
        )
    for name in names:
        if not listed.startd(name):
            message = "Not tried: the collector lists its master, and none of its slots. Check its host."
            yield Check("error" if nodes else "note", "startd", message, short(name))
    for part in ("negotiator", "schedd", "startd", "defrag"):
        if not any(daemon.kind == part for daemon in tasks) and not (part == "startd" and nodes):
            yield Check("error" if part in ("schedd", "startd") else "note", part, "The collector lists none.")
    startds = [daemon for daemon in tasks if daemon.kind == "startd"]
    one_in = 1 if nodes else max(1, ceil(len(startds) / MOST_NODES))
    left_out = set(startds) - set(startds[::one_in])
    if left_out:
        yield Check("note", "startd", f"{count(len(left_out), 'node')} not tried. Name nodes to try them all.")
    answers = ask_each(lambda each: list(tasks[each](each)), (each for each in tasks if each not in left_out))
    for daemon, answer in answers.items():
        if isinstance(answer, PoolError):
            trouble = behind_ccb(daemon, answer) or rights.trouble_with(daemon, answer)
            yield replace(trouble, message=trouble.message.replace(f" {daemon.name}", ""))
        else:
            yield from answer


def _this_host(pool: Pool, rights: Rights) -> Iterator[Check]:
    if not pool.can_persist:
        message = (
            "Not installed here. Without it a restart reopens a cordoned node and unpauses defrag. "
            "Install HTCondor's tools, or give its path in pool.condor_config_val."
        )
        yield Check("note", "condor_config_val", message)
    if 0 < (left := rights.token_expiry - rights.now) < 30 * DAY:
        yield Check("note", "token", f"It expires in {span(left)}. Make a new one.")


def _tasks(reader: NodeReader, rights: Rights, schedds: list[Daemon], nodes: list[str]) -> dict[Daemon, Examination]:
    pool, listed = reader.startds.pool, reader.listed
    startds = filter(None, map(listed.startd, nodes))
    return {
        # First, because a hung one stalls the negotiator too.
        **dict.fromkeys(schedds, partial(_schedd, pool)),
        **dict.fromkeys(pool.daemons("Negotiator"), partial(_negotiator, pool, rights)),
        **dict.fromkeys((Daemon.of("defrag", ad) for ad in listed.defrags), partial(_defrag, pool, rights)),
        **dict.fromkeys(startds, partial(_startd, reader, Chooser(reader), rights)),
    }


def _negotiator(pool: Pool, rights: Rights, negotiator: Daemon) -> Iterator[Check]:
    if lacking := rights.lacking(negotiator, "central-manager"):
        yield replace(lacking, level="note", message=f"Preemption cannot be paused. {lacking.message}")
    pool.knobs(negotiator, ["PREEMPTION_REQUIREMENTS"])
    yield Check("ok", "negotiator", "Its policy can be read.", short(negotiator.name))


def _schedd(pool: Pool, schedd: Daemon) -> Iterator[Check]:
    pool.jobs(schedd, "true", ["ClusterId"], limit=1)
    try:
        pool.history(schedd, "runs", "true", ["ClusterId"], limit=1)
        yield Check("ok", "schedd", "Its queue and its epoch history can be read.", short(schedd.name))
    except HistoryOff:
        message = (
            "Its epoch history is off, or HISTORY_HELPER_MAX_CONCURRENCY is 0, so earlier runs cannot be explained."
        )
        yield Check("note", "schedd", message, short(schedd.name), config_lines("access-point"))


def _defrag(pool: Pool, rights: Rights, defrag: Daemon) -> Iterator[Check]:
    if lacking := rights.lacking(defrag, "central-manager"):
        yield lacking
    host, brakes = short(defrag.name), [CONCURRENT, RATE, WHOLE]
    knobs = pool.knobs(defrag, (*outdated.READS["DEFRAG"], *_PERSISTENCE))
    if fixed := [name for name in brakes if not knobs.settable(name)]:
        lines, _ = settable.config_lines(knobs, list(dict.fromkeys([*knobs.items(SETTABLE_LIST), *brakes])))
        lines += "\n" + _lines_from("central-manager", REQUIREMENTS)
        yield Check("note", "defrag", f"{listing(fixed)} cannot be set. {_ADD}, then restart it.", host, lines)
    elif stale := outdated.outdated("DEFRAG", knobs):
        yield from (Check("note", "defrag", str(found), host) for found in stale)
    elif not _persists(knobs):
        message = f"A pause cannot be persisted, so a restart unpauses it. {_ADD}, then restart it."
        yield Check("note", "defrag", message, host, _lines_from("central-manager", f"DEFRAG.{PERSISTENT_CONFIG}"))
    elif not lacking:
        identity = pool.identity(defrag, "ADMINISTRATOR")
        yield Check("ok", "defrag", f"{identity} is its administrator, and its main knobs are settable.", host)


def _persists(knobs: Knobs) -> bool:
    return knobs.flag(PERSISTENT_CONFIG) and bool(knobs["PERSISTENT_CONFIG_DIR"])


def _lines_from(name: str, first: str) -> str:
    """The end of a drop-in, in one piece: a daemon with persistent config and no folder for it exits."""
    return first + config_lines(name).partition(first)[2]


def _startd(reader: NodeReader, chooser: Chooser, rights: Rights, startd: Daemon) -> Iterator[Check]:
    pool, host = reader.startds.pool, reader.listed.label(startd.name)
    if lacking := rights.lacking(startd, "execute-node"):
        yield lacking
        return
    reading, identity = reader.read(startd.name), pool.identity(startd, "ADMINISTRATOR")
    yield from clock_trouble(reading, reader.startds.clock.now(), host)
    obstacles = {method: chooser.obstacles(reading, method) for method in _BUSY_METHODS}
    usable = [method for method in obstacles if not obstacles[method]]
    if not obstacles["cordon"]:
        yield Check("ok", "startd", f"{identity} is its administrator. Safe drains: {listing(usable)}.", host)
    elif usable:
        because = describe(*obstacles["cordon"])
        message = f"It cannot be cordoned, so a reboot reopens it: {because}. Safe drains: {listing(usable)}."
        yield Check("ok", "startd", f"{identity} is its administrator. {message}", host)
    else:
        reasons = "; ".join(describe(*found) for found in dict.fromkeys(obstacles.values()))
        message = f"It can be drained safely only when empty: {reasons}."
        yield Check("note", "startd", f"{message} {_ADD} for a cordon, then restart it.", host, config_lines("cordon"))
    knobs = pool.knobs(startd, (*outdated.READS["STARTD"], *_PERSISTENCE))
    stale = outdated.outdated("STARTD", knobs)
    yield from (Check("note", "startd", str(found), host) for found in stale)
    if not obstacles["cordon"] and not _persists(knobs) and all(found.dropin != "cordon" for found in stale):
        message = f"Its cordon cannot be persisted, so a restart reopens it. {_ADD}, then restart it when it is empty."
        yield Check("note", "startd", message, host, _lines_from("cordon", f"STARTD.{PERSISTENT_CONFIG}"))
    if obstacles["peaceful"] == (Obstacle("master-denies"),):
        message = f"Denied ADMINISTRATOR: {identity} cannot use the peaceful stop, which is optional."
        yield Check("note", "master", message, host, config_lines("execute-node", identity, starting="MASTER."))
    elif obstacles["peaceful"] == (Obstacle("master-silent"),):
        yield Check("note", "master", "It does not answer, so the peaceful stop cannot be used.", host)
