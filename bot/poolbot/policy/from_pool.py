"""The policy of the running pool."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from poolbot.ads.job_attributes import JOB_NAMES
from poolbot.ads.names import brief, node_of, parent_slot, short
from poolbot.ads.node import Daemon, config_stamp, version_of
from poolbot.classads.expr import Ad, needs, one_of
from poolbot.condor.pool import AdKind
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag.knobs import REQUIREMENTS
from poolbot.defrag.settable import ANY_SPELLING
from poolbot.eviction.fate import SYSTEM_RULES, fate_after_eviction
from poolbot.eviction.slot_policy import slot_type
from poolbot.history.daemons import note_startds
from poolbot.history.history import History
from poolbot.history.runs_table import Selection
from poolbot.nodes.collector import no_nodes
from poolbot.parallel import ask_each
from poolbot.policy.model import LOSS_PERIOD, JobGroup, Kind, Policy, Subject, in_slot_type
from poolbot.policy.rules import knobs_of
from poolbot.reply.errors import PoolError

_IN_SLOT_ADS = ("RANK", "MAXJOBRETIREMENTTIME", "MACHINEMAXVACATETIME")
_TELLS_NODES_APART = (
    *_IN_SLOT_ADS,
    "CondorVersion",
    "PartitionableSlot",
    "SlotTypeID",
    "TotalCpus",
    "FileSystemDomain",
)
_OWN_RULES = ("PeriodicHold", "PeriodicRelease", "PeriodicRemove")
_COUNTS_STARTS = 'regexp("NumJobStarts|NumShadowStarts|JobRunCount|NumVacates", unparse(Requirements), "i") =?= true'
_MOST_GROUPS = 300  # per schedd
_DAEMONS: Mapping[AdKind, tuple[Kind, str]] = {
    "Negotiator": ("NEGOTIATOR", ""),
    "Schedd": ("SCHEDD", SYSTEM_RULES),
    "Defrag": ("DEFRAG", ANY_SPELLING),
}


@dataclass
class _Reading:
    subject: Subject
    groups: list[JobGroup] = field(default_factory=list)
    ages: list[tuple[str, int]] = field(default_factory=list)  # of its running jobs, with their nodes
    unread: list[str] = field(default_factory=list)


def read_pool(history: History, overrides: dict[str, dict[str, str]]) -> Policy:
    """`overrides` are the values that poolbot keeps in each defrag daemon."""
    attributes = ("Name", "MyAddress", "CondorVersion", "DaemonStartTime", "DaemonLastReconfigTime")
    ads = {
        kind: history.collector.schedds.read(attributes).own if kind == "Schedd" else history.pool.ads(kind, attributes)
        for kind in _DAEMONS
    }
    listed = {Daemon.of(kind, ad): (kind, ad) for kind in ads for ad in ads[kind]}
    unchanged = frozenset((daemon, config_stamp(ad)) for daemon, (_, ad) in listed.items()), repr(overrides)
    return history.collector.lately(unchanged, lambda: _read(history, listed, overrides))


def _read(history: History, listed: Mapping[Daemon, tuple[AdKind, Ad]], overrides: dict[str, dict[str, str]]) -> Policy:
    answers = ask_each(lambda daemon: _read_daemon(history, daemon, *listed[daemon]), listed)
    readings = [answer for answer in answers.values() if isinstance(answer, _Reading)]
    unread = [str(answer) for answer in answers.values() if isinstance(answer, PoolError)]
    unread += [line for reading in readings for line in reading.unread]
    unread += [
        f"The collector lists no {kind}."
        for kind in ("negotiator", "schedd")
        if all(each.kind != kind for each in listed)
    ]
    others = [reading.subject for reading in readings]
    startds, age = _read_startds(history, others, [age for reading in readings for age in reading.ages], unread)
    groups = [group for reading in readings for group in reading.groups]
    now = history.clock.now()
    totals = history.runs.totals(Selection(now - LOSS_PERIOD, now), "cause")
    lost = {cause: total.core_seconds for cause, total in totals.items()}
    subjects, switch = [*others, *startds], history.collector.switch
    return Policy(
        subjects, True, switch, groups, unread, overrides, measured=history.measured(), lost=lost, listed_at=now - age
    )


def _read_daemon(history: History, daemon: Daemon, ad_kind: AdKind, ad: Ad) -> _Reading:
    kind, pattern = _DAEMONS[ad_kind]
    reading = _Reading(
        Subject(kind, history.pool.knobs(daemon, knobs_of(kind), pattern), [daemon.name], version=version_of(ad))
    )
    if kind == "SCHEDD":
        try:
            _read_jobs(history, daemon, reading)
        except PoolError as error:
            reading.unread.append(f"The running jobs of {daemon.name}. {error}")
    return reading


def _read_jobs(history: History, schedd: Daemon, reading: _Reading) -> None:
    """Jobs with the same rules, and the same values for a site's own attributes in them, are judged by one of their number."""
    rules, now = reading.subject.knobs, history.clock.now()
    custom = sorted({name for rule in rules.values.values() for name in needs(rule)} - JOB_NAMES)
    telling = [name.lower() for name in (*_OWN_RULES, *custom, "NumShadowStarts")]
    jobs = history.pool.jobs(schedd, "JobStatus == 2", ("GlobalJobId", "RemoteHost", "JobCurrentStartDate", *telling))
    choosy = {
        job.text("GlobalJobId")
        for job in history.pool.jobs(schedd, f"JobStatus == 2 && {_COUNTS_STARTS}", ["GlobalJobId"])
    }
    groups = defaultdict(list)
    for job in jobs:
        global_id = job.text("GlobalJobId")
        groups[global_id in choosy, repr([job.values.get(name) for name in telling])].append(global_id)
        reading.ages.append((job.text("RemoteHost"), int(now) - job.integer("JobCurrentStartDate")))
    largest = sorted(groups.values(), key=len, reverse=True)
    sizes = {group[0]: len(group) for group in largest[:_MOST_GROUPS]}
    if rest := sum(map(len, largest[_MOST_GROUPS:])):
        reading.unread.append(f"{rest:,} running jobs of {schedd.name}, whose rules are all different.")
    for sample in history.pool.jobs(schedd, f"JobStatus == 2 && {one_of('GlobalJobId', sizes)}", ()) if sizes else ():
        fate = fate_after_eviction(sample, rules, now, now - sample.integer("JobCurrentStartDate"))
        group = JobGroup(schedd.name, sizes[sample.text("GlobalJobId")], sample, fate)
        reading.groups.append(group)
        if fate.verdict == "unknown":
            reading.unread.append(f"The fate of {group.size:,} jobs of {schedd.name}. {fate.why}")


def _read_startds(
    history: History, others: list[Subject], ages: list[tuple[str, int]], unread: list[str]
) -> tuple[list[Subject], float]:
    """With the age of the listing that they come from."""
    of_defrag = {name for each in others if each.kind == "DEFRAG" for name in needs(each.knobs[REQUIREMENTS])}
    apart = [name.lower() for name in (*_TELLS_NODES_APART, *sorted(of_defrag - {"cpus", "memory", "name", "machine"}))]
    listed = history.collector.for_a_question(apart).read_all()
    if not (nodes := listed.nodes):
        unread.append(str(no_nodes()))
        return [], 0
    unread += [str(listed.partial)] if listed.partial else []
    policies = note_startds(history, nodes.values(), most=None)
    if silent := [short(name) for name in nodes if name not in policies]:
        unread.append(f"PREEMPT, START and the like on {brief(silent)}, which did not answer.")
    alike: dict[tuple[str | None, str], dict[str, Ad]] = defaultdict(dict)  # a slot of each node
    for name, node in nodes.items():
        for slot in node.slots:
            alike[policies.get(name), repr([slot.values.get(each) for each in apart])].setdefault(name, slot)
    first = {key: next(iter(slots.values())) for key, slots in alike.items()}
    wanted = one_of("Name", (slot.text("Name") for slot in first.values()))
    whole = {ad.text("Name"): ad for ad in history.pool.ads("Startd", (), wanted)}
    types = {slot.text("Name").lower(): slot_type(slot) for node in nodes.values() for slot in node.slots}
    running = defaultdict(list)
    for name, age in ages:
        running[node_of(name), types.get(parent_slot(name.lower()))].append(age)
    subjects = []
    for key, slot in first.items():
        # Each job is counted once, also where slots of one type differ.
        of_jobs = [age for name in alike[key] for age in running.pop((name, slot_type(slot)), ())]
        several = any(len(nodes[name].slots) > 1 for name in alike[key])
        found = _startd(list(alike[key]), key[0], whole.get(slot.text("Name"), slot), of_jobs)
        subjects.append(replace(found, has_static_slots=several and not slot.flag("PartitionableSlot")))
    return subjects, listed.age


def _startd(nodes: list[str], policy: str | None, slot: Ad, ages: list[int]) -> Subject:
    # The slot's own ad has these as they apply to its slot type.
    knobs = Knobs((json.loads(policy) if policy else {}) | {name: slot.source(name) for name in _IN_SLOT_ADS})
    unknown = frozenset() if policy else frozenset(knobs_of("STARTD")) - set(_IN_SLOT_ADS)
    subject = Subject("STARTD", knobs, nodes, slot=slot, job_ages=ages, version=version_of(slot), unknown=unknown)
    return in_slot_type(subject, slot_type(slot))
