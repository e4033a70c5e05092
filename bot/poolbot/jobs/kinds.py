"""Many jobs, by why they are in their state. One job of each kind is analysed."""

from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Literal

from poolbot.ads.job_id import JobId, id_of
from poolbot.ads.names import means_user
from poolbot.ads.node import Daemon, user_of
from poolbot.classads.expr import Ad, attributes, one_of
from poolbot.condor.pool import Pool
from poolbot.eviction.fate import HELD, IDLE, RUNNING
from poolbot.grouping import grouped
from poolbot.history.run import Standing
from poolbot.jobs.explanation import Explanation, unknown
from poolbot.jobs.fit import slot_attributes_for
from poolbot.jobs.held import why_it_is_held
from poolbot.jobs.pool_facts import LivePool
from poolbot.jobs.present import running
from poolbot.jobs.situation import Situation
from poolbot.jobs.waits import unreadable, why_it_waits
from poolbot.nodes.collector import Collector
from poolbot.parallel import ask_each
from poolbot.reply.errors import PoolError

State = Literal["running", "idle", "held"]
MOST_KINDS = 500  # that are analysed, of each schedd. The largest go first
_MOST_LISTED = 10_000
_ALL_TIME = 20  # seconds, after which the kinds that are left count as unknown
_STATES: dict[int, State] = {IDLE: "idle", HELD: "held", RUNNING: "running", 6: "running", 7: "running"}
_OF_ANY = attributes(
    "JobStatus Owner AccountingGroup JobUniverse HoldReasonCode HoldReasonSubCode OtherJobRemoveRequirements"
)
_OF_IDLE = attributes("Requirements RequestCpus RequestMemory RequestDisk RequestGPUs ConcurrencyLimits Managed")


@dataclass(frozen=True)
class JobFilter:
    states: Collection[State]
    user: str = ""
    nodes: Collection[str] = ()  # where they run, or last ran
    cluster: int = 0


@dataclass(frozen=True)
class Kind:
    state: State
    count: int
    user: str
    example: JobId
    ad: Ad
    explanation: Explanation = field(
        default_factory=lambda: unknown("it is one of too many kinds of job to analyse them all")
    )
    situation: Situation | None = None


@dataclass(frozen=True)
class Kinds:
    kinds: list[Kind]  # largest first
    unread: list[str]


def read_kinds(
    collector: Collector, selection: JobFilter, schedds: Collection[Daemon] | None = None, also: Iterable[str] = ()
) -> Kinds:
    """`also` are further attributes that tell kinds apart."""
    facts, pool, clock = LivePool(collector), collector.pool, collector.clock
    telling = {*map(str.lower, _OF_ANY), *also}
    if "idle" in selection.states:
        telling |= set(map(str.lower, _OF_IDLE)) | facts.read_by_start()
    schedds = collector.schedds.read().daemons if schedds is None else schedds
    with ThreadPoolExecutor(1) as meanwhile:
        if "idle" in selection.states and not selection.cluster:
            meanwhile.submit(_read_ahead, pool, facts, schedds)  # a failure is met again where it counts
        answers = ask_each(lambda schedd: _kinds_on(pool, schedd, selection, telling), schedds)
    unread = [str(answer) for answer in answers.values() if isinstance(answer, PoolError)]
    unread += [] if answers else ["The collector lists no schedd."]
    unread += [line for answer in answers.values() if isinstance(answer, Kinds) for line in answer.unread]
    kinds = [kind for answer in answers.values() if isinstance(answer, Kinds) for kind in answer.kinds]
    kinds.sort(key=lambda kind: -kind.count)
    if idle := [kind.ad for kind in kinds if kind.state == "idle" and kind.ad.values and not unreadable(kind.ad)]:
        slots = facts.slots(set().union(*map(slot_attributes_for, idle)))  # in one query for them all
        if newly_read := slots.read_by("MY.Start", Ad({})) - telling:  # some START has changed since the last poll
            return read_kinds(collector, selection, schedds, telling | newly_read)
    deadline = clock.monotonic() + _ALL_TIME
    return Kinds(
        [_analysed(kind, facts, clock.now()) if clock.monotonic() < deadline else kind for kind in kinds], unread
    )


def _read_ahead(pool: Pool, facts: LivePool, schedds: Collection[Daemon]) -> object:
    """A schedd takes a second to group a long queue. The first job of each cluster tells sooner what slots will be asked."""
    firsts = ask_each(
        lambda schedd: pool.jobs(schedd, f"ProcId == 0 && JobStatus == {IDLE}", _OF_IDLE, MOST_KINDS), schedds
    )
    ads = [ad for answer in firsts.values() if isinstance(answer, list) for ad in answer if not unreadable(ad)]
    return ads and (facts.slots(set().union(*map(slot_attributes_for, ads))).emptied, facts.partial)


def _kinds_on(pool: Pool, schedd: Daemon, selection: JobFilter, telling: set[str]) -> Kinds:
    listed = _groups(pool, schedd, selection, telling)
    groups = sorted(
        (ad for ad in listed if not selection.user or is_user(ad, selection.user)),
        key=lambda ad: -ad.integer("JobCount"),
    )
    ids = [replace(JobId.parse(ad.text("JobIds").split()[0]), schedd=schedd.name) for ad in groups]
    ads = _whole_ads(pool, schedd, ids[:MOST_KINDS])
    kinds = [
        Kind(
            _STATES[group.integer("JobStatus")],
            group.integer("JobCount"),
            user_of(group),
            job,
            ads.get(str(job), Ad({})),
        )
        for group, job in zip(groups, ids, strict=True)
    ]
    more = [f"Some jobs of {schedd}: it has over {_MOST_LISTED:,} kinds."] if len(listed) >= _MOST_LISTED else []
    return Kinds(kinds, more)


def _groups(pool: Pool, schedd: Daemon, selection: JobFilter, telling: set[str]) -> list[Ad]:
    constraint = one_of("JobStatus", (status for status, state in _STATES.items() if state in selection.states))
    if selection.cluster:
        constraint, telling = f"ClusterId == {selection.cluster} && {constraint}", telling | {"clusterid"}
    if not selection.nodes:
        return pool.job_groups(schedd, constraint, sorted(telling), _MOST_LISTED)
    # A schedd would make a group of each slot's job, so these few are grouped here.
    on_them = one_of('toLower(splitSlotName(RemoteHost ?: LastRemoteHost ?: "")[1])', selection.nodes)
    jobs = pool.jobs(schedd, f"{constraint} && {on_them}", ["ClusterId", "ProcId", *telling])
    alike = grouped(jobs, lambda ad: repr(sorted(ad.needed_for(telling).values.items())))
    return [ads[0].updated({"JobCount": len(ads), "JobIds": id_of(ads[0])}) for ads in alike.values()]


def _whole_ads(pool: Pool, schedd: Daemon, jobs: Sequence[JobId]) -> dict[str, Ad]:
    if not jobs:
        return {}
    # The first test spares the schedd a search of the list for most of its jobs.
    procs = one_of("ProcId", (job.proc or 0 for job in jobs))
    constraint = f"{procs} && {one_of('''strcat(ClusterId, ".", ProcId)''', map(str, jobs))}"
    return {id_of(ad): ad for ad in pool.jobs(schedd, constraint, (), len(jobs))}


def _analysed(kind: Kind, facts: LivePool, now: float) -> Kind:
    ad, schedd = kind.ad, kind.example.schedd
    if not ad.values:
        return kind
    if kind.state == "idle":
        situation = Situation(ad, schedd, facts, now, in_detail=False)
        return replace(kind, explanation=why_it_waits(situation), situation=situation)
    if _STATES.get(ad.integer("JobStatus")) != kind.state:
        return replace(kind, explanation=unknown("its state changed just now"))
    if kind.state == "held":
        return replace(kind, explanation=why_it_is_held(ad, schedd))
    cause = "dag" if Standing.read(ad, schedd).is_dag else "running"
    return replace(kind, explanation=replace(running(ad, now), cause=cause))


def is_user(ad: Ad, wanted: str) -> bool:
    return any(means_user(wanted, name) for name in (user_of(ad), ad.text("Owner")))
