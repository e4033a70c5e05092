"""Reading each schedd's history by cursor."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from poolbot.ads.node import Daemon, config_stamp, gives_detailed_codes
from poolbot.classads.expr import Ad, attributes, literal
from poolbot.condor.pool import HistorySource
from poolbot.history.causes import is_interruption
from poolbot.history.coverage import Gap, Source
from poolbot.history.ended_run import ENDED_RUN_ATTRIBUTES, read_ended_run
from poolbot.history.history import History
from poolbot.history.run import ENDING_ATTRIBUTES, INTERRUPTED, RUN_ATTRIBUTES, Standing, read_run
from poolbot.parallel import ask_each
from poolbot.reply.errors import HistoryOff, PoolError
from poolbot.units import DAY

GLANCE = 500  # an ordinary poll finds fewer records than this
PAGE = 30_000  # the bindings return a list, never a stream, so this bounds a worker's memory
SLIM_PAGES = 1.5  # this many pages of endings take the memory of one page of runs
MOST_PAGES = 16  # each page is a new scan from the newest record
NO_FURTHER = "its history does not reach further back"
OVERLAP = 60  # records share seconds, and are written slightly out of order
NO_EPOCHS = "its epoch history is off, so only a job's last run is seen"
_SCHEDD_ATTRIBUTES = attributes("Name MyAddress DaemonStartTime DaemonLastReconfigTime JobQueueBirthdate CondorVersion")
_LAST_ID = "SCHEDD_CLUSTER_MAXIMUM_VALUE"

_polling: dict[str, threading.Lock] = defaultdict(threading.Lock)
_paging = threading.Lock()  # one page in memory at a time, however many schedds are behind


def daemon_of(source: Source) -> Daemon:
    return Daemon("schedd", source.schedd, source.address)


def current_sources(history: History) -> list[Source]:
    """The pool's own schedds in the collector or, while it is down, the ones that were."""
    known = {source.schedd: source for source in history.sources.all()}
    try:
        ads, guests = history.collector.schedds.read(_SCHEDD_ATTRIBUTES)
    except PoolError:
        if not known:
            raise
        ads, guests = [], []
    for name in known.keys() & {ad.text("Name") for ad in guests}:  # 0.1.0 took these for the pool's own
        history.sources.delete(known.pop(name).schedd)
    listed = {
        name: replace(
            known.get(name) or Source(name),
            address=ad.text("MyAddress"),
            started=ad.integer("DaemonStartTime"),
            configured=config_stamp(ad),
            queue_born=ad.integer("JobQueueBirthdate"),
            detailed_codes=gives_detailed_codes(ad),
        )
        for ad in ads
        if (name := ad.text("Name"))
    }
    lately = {name: source for name, source in known.items() if source.polled > history.clock.now() - 7 * DAY}
    return list((lately | listed).values())


def record_schedds(history: History) -> None:
    ask_each(lambda source: record_schedd(history, source), current_sources(history))


def record_schedd(history: History, listed: Source) -> Source:
    """The cursor moves only after what it passed has been stored, so a crash repeats work and loses none."""
    with _polling[listed.schedd]:
        stored = history.sources.get(listed.schedd) or Source(listed.schedd)
        started, began = max(stored.started, listed.started), history.clock.now()
        source = replace(
            stored,
            address=listed.address,
            started=started,
            queue_born=listed.queue_born,
            detailed_codes=listed.detailed_codes,
        )
        try:
            if listed.configured > stored.wrap_checked:
                wraps = bool(history.pool.knobs(daemon_of(source), [_LAST_ID]).number(_LAST_ID))
                source = replace(source, ids_wrap=wraps, wrap_checked=listed.configured)
            source = _record_endings(history, _record_runs(history, source))
        except PoolError as error:
            put_source(history, replace(stored, address=listed.address, error=str(error)))
            raise
        if stored.polled and started > stored.started:
            why = "it restarted, and runs that ended with it leave no record"
            history.observations.add_gap(Gap(source.schedd, min(stored.polled, started - 1), started, why))
        return put_source(history, replace(source, polled=began, error=""))


def put_source(history: History, source: Source) -> Source:
    """A terminal verb may poll beside the service, and the slower of the two must not set the cursors back."""
    with history.database.transaction():
        stored = history.sources.get(source.schedd)
        return stored if stored and stored.polled > source.polled else history.sources.put(source.schedd, source)


def store_runs(history: History, source: Source, ads: Sequence[Ad]) -> None:
    runs = (read_run(ad, source.schedd, detailed_codes=source.detailed_codes) for ad in ads)
    history.runs.add([run for run in runs if run and is_interruption(run) and run.job.storable])
    _store_ended_runs(history, source, ads)


def _store_ended_runs(history: History, source: Source, ads: Sequence[Ad]) -> None:
    history.every_run.add(run for ad in ads if (run := read_ended_run(ad, source.schedd)))


def _record_every_run(history: History, source: Source, horizon: int, *, glance_was_all: bool) -> Source:
    """A first poll leaves the long past to the second, so that evictions can be explained sooner."""
    if glance_was_all and (source.every_run_since or not source.runs_cursor):
        return replace(source, every_run_since=source.every_run_since or horizon)
    if not source.polled:
        return source
    back_to = max(source.runs_cursor - OVERLAP, horizon) if source.every_run_since else horizon
    until = f"EpochWriteDate < {back_to}"
    pages = _read_all(history, source, "runs", "true", ENDED_RUN_ATTRIBUTES, until, _store_ended_runs)
    cut_off = [int(page.oldest) for page in pages if page.full]
    return replace(source, every_run_since=max([source.every_run_since or horizon, *cut_off]))


def _record_runs(history: History, source: Source) -> Source:
    schedd, cursor, now = daemon_of(source), source.runs_cursor, history.clock.now()
    horizon = int(now - history.keep)
    until = f"EpochWriteDate < {max(cursor - OVERLAP, horizon)}"
    try:
        ads = history.pool.history(schedd, "runs", "true", RUN_ATTRIBUTES, limit=GLANCE, until=until)
    except HistoryOff:
        return _record_from_queue(history, source)
    store_runs(history, source, ads)
    times = [ad.integer("EpochWriteDate") for ad in ads]
    oldest = min(times, default=now)
    if len(ads) == GLANCE:
        # Besides interrupted runs, enough others to show how far back the file reaches.
        wanted = f"({INTERRUPTED} || EpochWriteDate <= {cursor} || random(200) == 0)"
        pages = _read_all(history, source, "runs", wanted, RUN_ATTRIBUTES, until, store_runs)
        cut_off = [page.oldest for page in pages if page.full]
        oldest = min(oldest, max(cut_off) if cut_off else min(page.oldest for page in pages))
    source = _record_every_run(history, source, horizon, glance_was_all=len(ads) < GLANCE)
    add_gap = history.observations.add_gap
    if source.epochs_off:
        add_gap(Gap(source.schedd, source.polled, oldest, NO_EPOCHS))
    elif not source.polled or (not cursor and ads and _overdue(history, source, now)):  # no known record to look for
        add_gap(Gap(source.schedd, source.polled, oldest, NO_FURTHER))
    elif cursor and (oldest > cursor if ads else cursor > horizon):  # no record that we had seen is left
        why = "its history was rotated or deleted, or grew too long, before it was read"
        add_gap(Gap(source.schedd, source.polled, max(oldest, source.polled + 1), why))
        cursor = cursor if ads else 0
    return replace(source, runs_cursor=min(max([cursor, *times]), int(now) + DAY), epochs_off=False)


def _record_from_queue(history: History, source: Source) -> Source:
    changed = f"JobStatus != 2 && EnteredCurrentStatus >= {int(source.polled) - 10 * OVERLAP} && {INTERRUPTED}"
    store_runs(history, source, history.pool.jobs(daemon_of(source), changed, RUN_ATTRIBUTES, PAGE))
    history.observations.add_gap(Gap(source.schedd, source.polled, history.clock.now(), NO_EPOCHS))
    return replace(source, epochs_off=True)


def _record_endings(history: History, source: Source) -> Source:
    # By job and not by time, because a job kept with leave_in_queue is written long after it ended.
    until = f"GlobalJobId =?= {literal(source.last_ending)}"
    names = RUN_ATTRIBUTES if source.epochs_off else ENDING_ATTRIBUTES
    try:
        ads = history.pool.history(daemon_of(source), "jobs", "true", names, limit=GLANCE, until=until)
    except HistoryOff:  # its runs are worth recording all the same
        return replace(source, endings_complete=False)
    store_endings(history, source, ads)
    newest = ads[0].text("GlobalJobId") if ads else ""
    pages = _read_all(history, source, "jobs", "true", names, until, store_endings) if len(ads) == GLANCE else []
    # What an old schedd's cap of 50,000 records hides, no later scan finds either.
    complete = not any(page.full for page in pages) and (source.endings_complete or not source.polled)
    return replace(source, last_ending=newest or source.last_ending, endings_complete=complete)


def store_endings(history: History, source: Source, ads: Sequence[Ad]) -> None:
    for start in range(0, len(ads), GLANCE):  # so that a page is not held twice
        endings = (Standing.read(ad, source.schedd) for ad in ads[start : start + GLANCE])
        history.runs.add_endings([each for each in endings if each.job.storable])
    if source.epochs_off:
        store_runs(history, source, ads)


@dataclass(frozen=True)
class _Page:
    oldest: float  # an EpochWriteDate
    full: bool  # older records were left unread


def _read_all(
    history: History,
    source: Source,
    kind: HistorySource,
    wanted: str,
    names: Sequence[str],
    until: str,
    store: Callable[[History, Source, Sequence[Ad]], None],
) -> list[_Page]:
    """Each page is a new scan from the newest record. The next takes what is older or, if that is no less, half by job id.

    Times alone would not do, since a mass removal shares one.
    """
    pages, shares = [], [(1, 0, "true")]
    size = PAGE if names == RUN_ATTRIBUTES else int(PAGE * SLIM_PAGES)
    clock = "EpochWriteDate" if kind == "runs" else "EnteredCurrentStatus"
    for parts, part, before in shares:
        share = f"(ClusterId + ProcId) % {parts} == {part} && {wanted} && {before}"
        with _paging:
            ads = history.pool.history(daemon_of(source), kind, share, names, limit=size, until=until)
            store(history, source, ads)
            times = [ad.integer(clock) for ad in ads]
            del ads  # before the next page arrives
        # A job that was left in the queue is written long after its time, so one record does not show how far this got.
        reached = max(times[-size // 10 :], default=0) + OVERLAP
        more = []
        if len(times) == size and sum(time > reached for time in times) > size / 2:
            more = [(parts, part, f"({clock} > {reached}) =!= true")] if len(shares) < MOST_PAGES * parts else []
        elif len(times) == size and parts < MOST_PAGES:
            more = [(2 * parts, part, before), (2 * parts, part + parts, before)]
        shares += more
        pages.append(_Page(min(times, default=history.clock.now()), len(times) == size and not more))
    return pages


def _overdue(history: History, source: Source, now: float) -> bool:
    return now - source.polled > 3 * history.collector.poll_interval + 10


def recorded_gaps(history: History, start: float, end: float) -> list[Gap]:
    """Including the time since a schedd was last read, once that is longer than a few polls."""
    gaps = history.observations.gaps(start, end)
    sources = history.sources.all()
    for source in sources:
        overdue = source.error or _overdue(history, source, end)
        if overdue and source.polled < end and (not source.polled or source.polled > start - 7 * DAY):
            why = f"it could not be read. {source.error}".rstrip(".") if source.error else "it has not been read since"
            gaps.append(Gap(source.schedd, max(start, source.polled), end, why))
    for host in history.host_nodes.all():
        if 0 < host.unlisted_since < end:
            why = "jobs from another pool run there, and without the collector their evictions are not read"
            gaps.append(Gap(host.node, max(start, host.unlisted_since), end, why))
    if uncounted := history.runs.uncounted(start, end):
        gaps.append(Gap("poolbot", *uncounted, "it is still working out the causes of these runs"))
    return gaps if sources else [Gap("every schedd", start, end, "none has been read yet")]
