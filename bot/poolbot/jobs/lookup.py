"""Finding a job: in what was recorded, in the queues, and only as a last resort by a scan of history."""

import contextlib
from dataclasses import dataclass, field, replace

from poolbot.ads.job_id import JobId
from poolbot.ads.names import short
from poolbot.ads.node import Daemon
from poolbot.classads.expr import Ad
from poolbot.condor.pool import Pool
from poolbot.history.coverage import Source
from poolbot.history.history import History
from poolbot.history.investigate import investigate
from poolbot.history.recorder import diagnose_stored
from poolbot.history.run import INTERRUPTED, RUN_ATTRIBUTES, Standing, job_of
from poolbot.history.runs_table import StoredRun
from poolbot.history.schedds import (
    OVERLAP,
    PAGE,
    current_sources,
    daemon_of,
    put_source,
    record_schedd,
    store_endings,
    store_runs,
)
from poolbot.parallel import ask_each, ask_those_that_answer
from poolbot.reply import Step
from poolbot.reply.errors import BadUsage, HistoryOff, NotFound, PoolError
from poolbot.reply.words import did_you_mean, listing, span

_FEW_SCHEDDS = 4
_PATIENCE = 0.7  # seconds, for the other schedds once one has the job
_MOST_LOOKS = 200  # runs of a cluster whose nodes are asked at once


@dataclass
class Found:
    """A job or a cluster on one schedd."""

    source: Source
    standings: dict[JobId, Standing] = field(default_factory=dict)
    runs: list[StoredRun] = field(default_factory=list)
    unread: dict[str, PoolError] = field(default_factory=dict)  # by schedd
    ads: dict[JobId, Ad] = field(default_factory=dict)  # of those in the queue. Whole, if there is only one
    factory: Ad | None = None  # the cluster's own ad, if it has yet to make this job, or any of its jobs
    passed_over: int = 0  # schedds whose history was not read again

    def caveats(self) -> list[str]:
        lines = [f"Not checked on {schedd}: {error}" for schedd, error in self.unread.items()]
        if not self.source.address:
            lines.append(f"This is a job of another pool, from {self.source.schedd}.")
        if self.passed_over:
            lines.append(
                f"This is the job of {self.source.schedd}. If yours has only just left another schedd, add --schedd."
            )
        return lines


def find_job(history: History, job: JobId, schedd: str | None) -> Found:
    sources = _candidates(history, job, schedd or job.schedd)
    answers, passed_over = _ask_all(history, sources, job)
    unread = {source.schedd: answer for source, answer in answers.items() if isinstance(answer, PoolError)}
    finds = [
        _with_stored(history, job, answer if isinstance(answer, Found) else Found(source))
        for source, answer in answers.items()
    ]
    finds = [found for found in finds if found.standings or found.runs or found.factory]
    if len(finds) > 1:
        names = [found.source.schedd for found in finds]
        steps = [Step(f"On {name}:", ("why", str(job), "--schedd", name), name) for name in names[:10]]
        raise BadUsage(f"There is a job {job} on {listing(names)}.", *steps)
    if not finds and unread:
        error = next(iter(unread.values()))
        raise type(error)(f"Job {job} may be on {listing(unread)}. {error}", *error.steps)
    if not finds:
        where = sources[0].schedd if len(sources) == 1 else "any schedd"
        raise NotFound(
            f"There is no job {job} in the queue or the history of {where}.",
            f"Check the id, as condor_q shows it. Ended jobs are known for {span(history.keep)} at most, and a "
            "schedd before 24.12 shows only its last 50,000.",
        )
    found = replace(finds[0], unread=unread, passed_over=passed_over)
    return _with_evidence(history, job, found)


def _ask_all(history: History, sources: list[Source], job: JobId) -> tuple[dict[Source, Found | PoolError], int]:
    """A full look reads a schedd's histories. Of many, those with no sign of the job are spared it, and counted."""
    answers: dict[Source, Found | PoolError] = {}
    own, likely = [each for each in sources if each.address], sources
    if len(own) > _FEW_SCHEDDS:
        signs = ask_those_that_answer(lambda source: _has_sign_of(history, source, job), own, _PATIENCE)
        late = PoolError("It had not answered when another had.")
        answers = {each: error for each in own if isinstance(error := signs.get(each, late), PoolError)}
        without = [each for each in own if signs.get(each) is False and each.polled and True in signs.values()]
        likely = [each for each in sources if each not in answers and each not in without]
    answers |= ask_each(lambda source: _ask(history, source, job), likely)
    return answers, len(sources) - len(answers)


def _candidates(history: History, job: JobId, name: str) -> list[Source]:
    """Those with no address are other pools' schedds, of whose job a run here is on record."""
    recorded = (Source(stored.run.job.schedd) for stored in history.runs.of_job(job))
    sources = {source.schedd: source for source in (*recorded, *history.sources.all(), *current_sources(history))}
    if not sources:
        raise PoolError("The collector lists no schedd.", "If it has just restarted, try again in a few minutes.")
    chosen = [source for each, source in sources.items() if name.lower() in ("", each.lower(), short(each.lower()))]
    if not chosen:
        raise NotFound(
            f"There is no schedd {name[:100]}.{did_you_mean(name, sources)}", f"The pool has {listing(sources)}."
        )
    return chosen


def _has_sign_of(history: History, source: Source, job: JobId) -> bool:
    stored = _with_stored(history, job, Found(source))
    if stored.standings or stored.runs:
        return True
    return history.pool.job(daemon_of(source), job.cluster, job.proc, ["ClusterId"]) is not None


def _ask(history: History, source: Source, job: JobId) -> Found:
    if not source.address:
        return Found(source)
    found = _with_stored(history, job, Found(source))
    ended = max((standing.since for standing in found.standings.values()), default=0)
    recorded = ended and job.proc is not None and source.polled > ended + OVERLAP
    if recorded and (job.queued or not source.may_reuse_id(ended)):
        return Found(source)  # the record is complete, and cannot change
    queued, factory = _in_queue(history.pool, daemon_of(source), job)
    if not _will_make(factory, job) or (ended and job.proc is not None):
        factory = None
    if factory and job.proc is not None:
        return Found(source, factory=factory)
    never_ran = job.proc is not None and queued and not queued[0].integer("NumShadowStarts")
    if source.polled and not never_ran:
        source = record_schedd(history, source)
    older = not source.endings_complete and not ended and job.cluster <= history.runs.highest_cluster(source.schedd)
    if not source.polled or (older and not queued):
        source = _scan(history, source, job, [ad.integer("QDate") for ad in queued])
    if source.epochs_off:
        store_runs(history, source, queued)
    ads = {job_of(ad, source.schedd): ad for ad in queued}
    return Found(source, {each: Standing.read(ad, source.schedd) for each, ad in ads.items()}, ads=ads, factory=factory)


def _in_queue(pool: Pool, schedd: Daemon, job: JobId) -> tuple[list[Ad], Ad | None]:
    """The jobs, and their factory. Each question is a search of the whole queue."""
    if job.proc is not None:
        ad = pool.job(schedd, job.cluster, job.proc)
        return ([ad], None) if ad and "ProcId" in ad else ([], ad)
    queued = pool.jobs(schedd, job.constraint, (*RUN_ATTRIBUTES, "HoldReason", "QDate"))
    return pool.jobs(schedd, job.constraint, (), 1) if len(queued) == 1 else queued, pool.factory(schedd, job.cluster)


def _will_make(factory: Ad | None, job: JobId) -> bool:
    if factory is None:
        return False
    to_come = range(factory.integer("JobMaterializeNextProcId"), factory.integer("TotalSubmitProcs"))
    return bool(to_come) and (job.proc is None or job.proc in to_come)


def _scan(history: History, source: Source, job: JobId, queue_dates: list[int]) -> Source:
    """For a job that no cursor has passed. Nothing about it is older than its submission, so the scans stop there."""
    schedd, ended = daemon_of(source), []
    if job.proc is None or not queue_dates:
        until = f"EnteredCurrentStatus < {min(queue_dates) - OVERLAP}" if queue_dates else ""
        limit = PAGE if job.proc is None else 1
        try:
            attributes = (*RUN_ATTRIBUTES, "QDate")
            ended = history.pool.history(schedd, "jobs", job.constraint, attributes, limit=limit, until=until)
        except HistoryOff:
            if not queue_dates:
                raise
    if queue_dates := [*queue_dates, *(ad.integer("QDate") for ad in ended)]:
        try:
            # Other jobs' evictions cost no more to read, and show how many went the same way.
            wanted = f"{INTERRUPTED} && ({job.constraint} || EpochWriteDate > time() - 86400)"
            until = f"EpochWriteDate < {min(queue_dates) - OVERLAP}"
            store_runs(
                history, source, history.pool.history(schedd, "runs", wanted, RUN_ATTRIBUTES, limit=PAGE, until=until)
            )
        except HistoryOff:
            source = replace(source, epochs_off=True)
    store_endings(history, source, ended)
    put_source(history, source)
    return source


def _with_stored(history: History, job: JobId, found: Found) -> Found:
    """Ids start again after a schedd loses its queue. Of jobs that shared this one, the latest is meant."""
    schedd = found.source.schedd
    standings = {each.job: each for each in history.runs.endings(job) if each.job.schedd == schedd} | found.standings
    runs = [stored for stored in history.runs.of_job(job) if stored.run.job.schedd == schedd]
    latest: dict[int | None, JobId] = {}
    for each in sorted({*standings, *(stored.run.job for stored in runs)}, key=lambda each: each.queued):
        if job.queued in (0, each.queued):
            latest[each.proc] = each
    meant = set(latest.values())
    standings = {each: standing for each, standing in standings.items() if each in meant}
    return replace(found, standings=standings, runs=[stored for stored in runs if stored.run.job in meant])


def _with_evidence(history: History, job: JobId, found: Found) -> Found:
    for pause in (0, 1, 2):
        now = history.clock.now()
        waiting = [stored for stored in found.runs if stored.worth_a_look(now)][-_MOST_LOOKS:]
        if pause:  # a node writes its own record a moment after the schedd
            waiting = [
                each
                for each in waiting
                if each.evidence.by_preemption is None and not each.evidence.unreachable and now - each.run.ended < 5
            ]
        if not waiting:
            break
        history.clock.sleep(pause)
        nodes = {stored.run.node for stored in waiting}
        neighbours = [each for each in history.runs.waiting_on(nodes) if each not in waiting]
        with contextlib.suppress(PoolError):  # the diagnosis says what is missing
            investigate(history, [*waiting, *neighbours])
        found = _with_stored(history, job, found)
    if not history.database.served:
        diagnose_stored(history)
    return found
