"""Reading each schedd's history by cursor."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from poolbot.condor.pool import HistorySource, ask_each
from poolbot.core.causes import is_interruption
from poolbot.core.errors import HistoryOff, PoolError
from poolbot.core.expr import Ad, literal
from poolbot.core.history.coverage import Gap, Source
from poolbot.core.history.run import ENDING_ATTRIBUTES, INTERRUPTED, RUN_ATTRIBUTES, Standing, read_run
from poolbot.core.node import Daemon, gives_detailed_codes
from poolbot.core.times import DAY
from poolbot.ops.site import Site

log = logging.getLogger(__name__)
GLANCE = 500  # an ordinary poll finds fewer records than this
PAGE = 30_000  # the bindings return a list, never a stream, so this bounds a worker's memory
MOST_PAGES = 8  # each page is a new scan from the newest record
OVERLAP = 60  # records share seconds, and are written slightly out of order
NO_EPOCHS = "its epoch history is off, so only a job's last run is seen"
_polling: dict[str, threading.Lock] = defaultdict(threading.Lock)


def daemon_of(source: Source) -> Daemon:
    return Daemon("schedd", source.schedd, source.address)


def current_sources(site: Site) -> list[Source]:
    """The schedds in the collector or, while it is down, the ones that were."""
    known = {source.schedd: source for source in site.store.sources.all()}
    try:
        ads = site.pool.ads("Schedd", ("Name", "MyAddress", "DaemonStartTime", "CondorVersion"))
    except PoolError:
        if not known:
            raise
        ads = []
    listed = {
        name: replace(
            known.get(name) or Source(name),
            address=ad.text("MyAddress"),
            started=ad.integer("DaemonStartTime"),
            detailed_codes=gives_detailed_codes(ad),
        )
        for ad in ads
        if (name := ad.text("Name"))
    }
    lately = {name: source for name, source in known.items() if source.polled > site.now() - 7 * DAY}
    return list((lately | listed).values())


def record_schedds(site: Site) -> None:
    ask_each(lambda source: record_schedd(site, source), current_sources(site))


def record_schedd(site: Site, listed: Source) -> Source:
    """The cursor moves only after what it passed has been stored, so a crash repeats work and loses none."""
    sources = site.store.sources
    with _polling[listed.schedd]:
        stored = sources.get(listed.schedd) or Source(listed.schedd)
        source = replace(stored, address=listed.address, started=listed.started, detailed_codes=listed.detailed_codes)
        began = site.now()
        try:
            source = _record_endings(site, _record_runs(site, source))
        except PoolError as error:
            sources.put(source.schedd, replace(stored, address=listed.address, error=str(error)))
            raise
        if stored.polled and source.started > stored.started:
            why = "it restarted, and runs that ended with it leave no record"
            site.store.observations.add_gap(
                Gap(source.schedd, min(stored.polled, source.started - 1), source.started, why)
            )
        return sources.put(source.schedd, replace(source, polled=began, error=""))


def store_runs(site: Site, source: Source, ads: Sequence[Ad]) -> None:
    runs = []
    for ad in ads:
        try:
            run = read_run(ad, source.schedd, detailed_codes=source.detailed_codes)
            if run and is_interruption(run) and run.job.storable and 0 <= run.ended < 2**40 and 0 <= run.cpus < 2**20:
                runs.append(run)
        except (ValueError, OverflowError):  # a job's owner can put anything in its ad
            log.warning("unreadable record", extra={"schedd": source.schedd, "job": ad.source("GlobalJobId")[:200]})
    site.store.runs.add(runs)


def _record_runs(site: Site, source: Source) -> Source:
    schedd, cursor, now = daemon_of(source), source.runs_cursor, site.now()
    horizon = int(now - site.settings.keep)
    until = f"EpochWriteDate < {max(cursor - OVERLAP, horizon)}"
    try:
        ads = site.pool.history(schedd, "runs", "true", RUN_ATTRIBUTES, limit=GLANCE, until=until)
    except HistoryOff:
        return _record_from_queue(site, source)
    store_runs(site, source, ads)
    times = [ad.integer("EpochWriteDate") for ad in ads]
    oldest = min(times, default=int(now))
    if len(ads) == GLANCE and oldest > cursor:
        # Besides interrupted runs, enough others to show how far back the file reaches.
        wanted = f"({INTERRUPTED} || EpochWriteDate <= {cursor} || random(200) == 0)"
        for page in _pages(site, schedd, "runs", wanted, RUN_ATTRIBUTES, until, "EpochWriteDate"):
            store_runs(site, source, page)
            oldest = min([oldest, *(ad.integer("EpochWriteDate") for ad in page)])
    if not source.polled or source.epochs_off:
        why = NO_EPOCHS if source.epochs_off else "its history does not reach further back"
        site.store.observations.add_gap(Gap(source.schedd, source.polled, oldest, why))
    elif cursor and oldest > cursor and (ads or cursor > horizon):  # no record that we had seen is left
        site.store.observations.add_gap(
            Gap(
                source.schedd,
                source.polled,
                max(oldest, source.polled + 1),
                "its history was rotated or deleted before it was read",
            )
        )
        cursor = cursor if ads else 0
    return replace(source, runs_cursor=min(max([cursor, *times]), int(now) + DAY), epochs_off=False)


def _record_from_queue(site: Site, source: Source) -> Source:
    changed = f"JobStatus != 2 && EnteredCurrentStatus >= {int(source.polled) - 10 * OVERLAP} && {INTERRUPTED}"
    store_runs(site, source, site.pool.jobs(daemon_of(source), changed, RUN_ATTRIBUTES, PAGE))
    site.store.observations.add_gap(Gap(source.schedd, source.polled, site.now(), NO_EPOCHS))
    return replace(source, epochs_off=True)


def _record_endings(site: Site, source: Source) -> Source:
    # By job and not by time, because a job kept with leave_in_queue is written long after it ended.
    too_old = f"EnteredCurrentStatus < {int(site.now() - site.settings.keep)} && LeaveJobInQueue =!= true"
    until = f"GlobalJobId =?= {literal(source.last_ending)} || ({too_old})"
    attributes = RUN_ATTRIBUTES if source.epochs_off else ENDING_ATTRIBUTES
    newest, total, complete = source.last_ending, 0, True
    for number, page in enumerate(
        _pages(site, daemon_of(source), "jobs", "true", attributes, until, "EnteredCurrentStatus")
    ):
        if number == 0 and page:
            newest = page[0].text("GlobalJobId")
        store_endings(site, source, page)
        total += len(page)
        complete = len(page) < PAGE
    # Before 24.12 a schedd stops after 50,000 records, and does not say so.
    complete = complete and not (
        total >= 50_000 - OVERLAP and total <= 50_000 + PAGE / 10 and not source.detailed_codes
    )
    return replace(
        source, last_ending=newest, endings_complete=complete and (source.endings_complete or not source.polled)
    )


def store_endings(site: Site, source: Source, ads: Sequence[Ad]) -> None:
    endings = [Standing.read(ad, source.schedd) for ad in ads]
    site.store.runs.add_endings(
        [
            each
            for each in endings
            if each.job.storable and max(abs(each.since), abs(each.last_start), abs(each.status)) < 2**40
        ]
    )
    if source.epochs_off:
        store_runs(site, source, ads)


def _pages(
    site: Site, schedd: Daemon, kind: HistorySource, constraint: str, attributes: Sequence[str], until: str, clock: str
) -> Iterator[list[Ad]]:
    older = "true"
    for _ in range(MOST_PAGES):
        page = site.pool.history(schedd, kind, f"{older} && {constraint}", attributes, limit=PAGE, until=until)
        older = f"{clock} <= {max((ad.integer(clock) for ad in page[-100:]), default=0)}"
        last = len(page) < PAGE
        yield page
        del page
        if last:
            return


def recorded_gaps(site: Site, start: float, end: float) -> list[Gap]:
    """Including the time since a schedd was last read, once that is longer than a few polls."""
    gaps = site.store.observations.gaps(start, end)
    sources = site.store.sources.all()
    for source in sources:
        overdue = source.error or end - source.polled > 3 * site.settings.poll_interval + 10
        if overdue and source.polled < end and (not source.polled or source.polled > start - 7 * DAY):
            why = f"it could not be read. {source.error}".rstrip(".") if source.error else "it has not been read since"
            gaps.append(Gap(source.schedd, max(start, source.polled), end, why))
    return gaps if sources else [Gap("every schedd", start, end, "none has been read yet")]
