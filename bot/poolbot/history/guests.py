"""The runs of jobs that flocked here, from the nodes' own records. Their schedds are another site's."""

from contextlib import suppress
from dataclasses import replace

from poolbot.ads.job_id import JobId
from poolbot.ads.names import node_of
from poolbot.classads.expr import Ad, one_of
from poolbot.grouping import grouped
from poolbot.history.coverage import Gap, HostNode, Source
from poolbot.history.history import History
from poolbot.history.run import RUN_ATTRIBUTES
from poolbot.history.schedds import OVERLAP, PAGE, store_runs
from poolbot.parallel import ask_each
from poolbot.reply.errors import BadUsage, DaemonDead, PoolError
from poolbot.units import DAY, HOUR

_BADPUT = ("BadputCausedByDraining", "BadputCausedByPreemption")
_WRITTEN_WITHIN = 30  # seconds from a run's end to its record
_NODES_PER_ROUND = 100


def record_guests(history: History) -> None:
    try:
        _record(history)
    except PoolError:  # a dead collector must not stop the recording. Each node's cursor waits for it
        since = history.clock.now() - history.collector.poll_interval
        with history.database.transaction():
            for host in history.host_nodes.all():
                history.host_nodes.put(host.node, replace(host, unlisted_since=host.unlisted_since or since))


def _record(history: History) -> None:
    if history.host_nodes.all() or history.collector.schedds.has_guests:
        _note_guests(history)
        now = history.clock.now()
        # Also once an hour, for the runs that were too short to be listed.
        due = [each for each in history.host_nodes.all() if each.read < max(each.changed + _WRITTEN_WITHIN, now - HOUR)]
        due = sorted(due, key=lambda each: each.read)[:_NODES_PER_ROUND]
        by_name = {each.node: each for each in due}
        for name, cursor in ask_each(lambda name: _read(history, by_name[name]), by_name).items():
            _put(history, by_name[name], cursor, now)


def _note_guests(history: History) -> None:
    own, now = [source.schedd for source in history.sources.all()], history.clock.now()
    claimed = f"JobStart isnt undefined && !{one_of('RemoteScheddName', own)}"
    slots = history.pool.ads("Startd", ("Name", "GlobalJobId", "JobStart"), claimed)
    listed = grouped(slots, lambda slot: node_of(slot.text("Name")))
    known = {each.node: each for each in history.host_nodes.all()}
    with history.database.transaction():
        for name in {*listed, *known}:
            guests = sorted(f"{slot.text('GlobalJobId')} {slot.integer('JobStart')}" for slot in listed.get(name, ()))
            if name not in known:
                history.host_nodes.put(
                    name, HostNode(name, guests, now, min(slot.integer("JobStart") for slot in listed[name]) - HOUR)
                )
            elif guests != known[name].guests or known[name].unlisted_since:
                history.host_nodes.put(name, replace(known[name], guests=guests, changed=now))


def _read(history: History, host: HostNode) -> int:
    """Returns the new cursor."""
    node = history.collector.last_polled().nodes.get(host.node)
    if node is None:
        raise DaemonDead(f"{host.node} is no longer in the pool.")
    names, until = (*RUN_ATTRIBUTES, *_BADPUT, "CompletionDate"), f"CompletionDate < {host.cursor - OVERLAP}"
    records = history.pool.history(node.startd, "startd", "RemotePool isnt undefined", names, limit=PAGE, until=until)
    for record in records:
        with suppress(BadUsage):  # it names no job
            schedd = JobId.parse(record.text("GlobalJobId")).schedd
            store_runs(history, Source(schedd, detailed_codes="VacateReasonCode" in record), [_as_epoch(record)])
    return max([host.cursor, *(record.integer("CompletionDate") for record in records)])


def _as_epoch(record: Ad) -> Ad:
    """As its schedd would have written it. Before 24.3 only the two flags show an eviction."""
    ended, started = record.integer("CompletionDate"), record.integer("JobCurrentStartDate")
    vacated = ended + 1 if any(map(record.flag, _BADPUT)) else None
    times = {"EpochWriteDate": ended, "JobCurrentStartExecutingDate": started, "LastVacateTime": vacated}
    return record.updated(times | {"RemotePool": None})


def _put(history: History, host: HostNode, cursor: int | PoolError, now: float) -> None:
    forgotten = not host.guests and host.changed < now - DAY
    if isinstance(cursor, PoolError):
        if host.read < host.changed:
            why = "the node could not be read, and jobs from another pool had ended or begun there"
            since = host.unlisted_since or host.changed - history.collector.poll_interval
            history.observations.add_gap(Gap(host.node, since, host.changed, why))
        cursor = host.cursor
    if forgotten:
        history.host_nodes.delete(host.node)
    else:
        history.host_nodes.put(host.node, replace(host, cursor=cursor, read=now, unlisted_since=0))
