"""The policy of the running pool."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from poolbot.ads.job_attributes import JOB_NAMES
from poolbot.ads.names import brief, node_of, short
from poolbot.ads.node import Daemon, Node, group_slots, version_of
from poolbot.classads.expr import Ad, needs, one_of
from poolbot.condor.pool import AdKind
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag.knobs import REQUIREMENTS
from poolbot.defrag.settable import ANY_SPELLING
from poolbot.eviction.fate import SYSTEM_RULES, fate_after_eviction
from poolbot.history.daemons import note_startds
from poolbot.history.history import History
from poolbot.nodes.collector import no_nodes
from poolbot.parallel import ask_each
from poolbot.policy.model import JobGroup, Kind, Policy, Subject
from poolbot.policy.rules import knobs_of
from poolbot.reply.errors import PoolError

_IN_SLOT_ADS = ("RANK", "MAXJOBRETIREMENTTIME", "MACHINEMAXVACATETIME")
_TELLS_NODES_APART = (*_IN_SLOT_ADS, "CondorVersion", "PartitionableSlot", "TotalCpus", "FileSystemDomain")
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
    attributes = ("Name", "MyAddress", "CondorVersion")
    listed = {Daemon.of(kind, ad): (kind, ad) for kind in _DAEMONS for ad in history.pool.ads(kind, attributes)}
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
    startds = _read_startds(history, others, [age for reading in readings for age in reading.ages], unread)
    groups = [group for reading in readings for group in reading.groups]
    return Policy(
        [*others, *startds], True, history.collector.switch, groups, unread, overrides, measured=history.measured()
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
) -> list[Subject]:
    of_defrag = {name for each in others if each.kind == "DEFRAG" for name in needs(each.knobs[REQUIREMENTS])}
    apart = [name.lower() for name in (*_TELLS_NODES_APART, *sorted(of_defrag - {"cpus", "memory", "name", "machine"}))]
    attributes = ("Name", "MyAddress", "DaemonStartTime", "DaemonLastReconfigTime", *apart)
    nodes = group_slots(
        history.pool.ads("Startd", attributes, "DynamicSlot =!= true && (PartitionableSlot =?= true || SlotID == 1)")
    )
    if not nodes:
        unread.append(str(no_nodes()))
        return []
    unread += [str(partial)] if (partial := history.collector.view().partial) else []
    policies = note_startds(history, nodes.values(), most=None)
    if silent := [short(name) for name in nodes if name not in policies]:
        unread.append(f"PREEMPT, START and the like on {brief(silent)}, which did not answer.")
    alike = defaultdict(list)
    for name, node in nodes.items():
        alike[policies.get(name), repr([node.slots[0].values.get(each) for each in apart])].append(node)
    first = one_of("Name", (group[0].slots[0].text("Name") for group in alike.values()))
    whole = {node_of(ad.text("Name")): ad for ad in history.pool.ads("Startd", (), first)}
    by_node = defaultdict(list)
    for slot, age in ages:
        by_node[node_of(slot)].append(age)
    return [
        _startd(group, policy, whole.get(group[0].name, group[0].slots[0]), by_node)
        for (policy, _), group in alike.items()
    ]


def _startd(nodes: list[Node], policy: str | None, slot: Ad, ages: Mapping[str, list[int]]) -> Subject:
    # The slot's own ad has these as they apply to its slot type.
    knobs = Knobs((json.loads(policy) if policy else {}) | {name: slot.source(name) for name in _IN_SLOT_ADS})
    unknown = frozenset() if policy else frozenset(knobs_of("STARTD")) - set(_IN_SLOT_ADS)
    running = [age for node in nodes for age in ages.get(node.name, ())]
    return Subject(
        "STARTD",
        knobs,
        [node.name for node in nodes],
        slot=slot,
        job_ages=running,
        version=version_of(slot),
        unknown=unknown,
    )
