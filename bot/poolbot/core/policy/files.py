"""A policy from config files, and the roles that they are for."""

import re
from collections.abc import Sequence

from poolbot.core.advice import HOSTS, HostRole
from poolbot.core.config import Assignment, Config, read_config
from poolbot.core.defrag.settable import ANY_SPELLING
from poolbot.core.expr import Ad, canonical, expression
from poolbot.core.fate import SYSTEM_RULES
from poolbot.core.knobs import Knobs
from poolbot.core.policy.model import HOST_OF, KNOBS_OF, Kind, Policy, Subject

Files = Sequence[tuple[str, str]]
_READ_BY: dict[Kind, str] = {
    "STARTD": "START|RANK|PREEMPT|KILL|SUSPEND|CONTINUE|WANT_(HOLD|SUSPEND|VACATE)|MAXJOBRETIREMENTTIME|MACHINEMAXVACATETIME",
    "NEGOTIATOR": r"PREEMPTION_\w+|NEGOTIATOR_(CONSIDER_\w+|P(RE|OST)_JOB_RANK)|ALLOW_PSLOT_PREEMPTION",
    "SCHEDD": r"SYSTEM_PERIODIC_\w+|SYSTEM_MAX_RELEASES",
    "DEFRAG": r"DEFRAG_\w+",
}
# These show whom a file is for, but are harmless elsewhere.
_HINTS: dict[Kind, str] = {
    "STARTD": r"STARTD_\w+|CLAIM_WORKLIFE|SLOT_TYPE_\w+|NUM_SLOTS\w*",
    "NEGOTIATOR": r"NEGOTIATOR_\w+",
}
_ALSO = (r"STARTD_(JOB_|SLOT_)?(ATTRS|EXPRS)|STARTD_CRON_JOBLIST|SUBMIT_(ATTRS|EXPRS)|DAEMON_LIST", ANY_SPELLING)


def reader_of(assignment: Assignment, *, hints: bool = False) -> Kind | None:
    if hints and assignment.prefix in HOST_OF:
        return next(kind for kind in HOST_OF if kind == assignment.prefix)
    patterns = [*_READ_BY.items(), *(_HINTS.items() if hints else ())]
    return next((kind for kind, pattern in patterns if re.fullmatch(pattern, assignment.name)), None)


def policy_of(hosts: Sequence[Files], role: HostRole | None, switch: str) -> Policy:
    """Each of `hosts` is one file, or the files of one directory. One that names no daemon may be for any host."""
    alone = [read_config(files) for files in hosts]
    declared = [{role} if role else {HOST_OF[kind] for kind in _daemons(config)} for config in alone]
    mentioned = [{kind for each in config.assignments if (kind := reader_of(each, hints=True))} for config in alone]
    roles = {
        host_role
        for own, kinds in zip(declared, mentioned, strict=True)
        for host_role in own or map(HOST_OF.__getitem__, kinds)
    }
    subjects = []
    read: dict[tuple[int, ...], Config] = {(index,): config for index, config in enumerate(alone)}
    for kind, host_role in HOST_OF.items():
        chosen = tuple(index for index, own in enumerate(declared) if host_role in own or not own)
        runs = any(kind in _daemons(alone[index]) or kind in mentioned[index] for index in chosen)
        # A file that only adds DEFRAG says nothing about the negotiator.
        if host_role in roles and (runs or (role and kind != "DEFRAG")):
            if chosen not in read:
                read[chosen] = read_config([file for index in chosen for file in hosts[index]])
            subjects.append(_subject(kind, read[chosen]))
    misplaced = [
        (each, HOST_OF[kind])
        for config, own in zip(alone, declared, strict=True)
        for each in config.assignments
        if own and (kind := reader_of(each)) and HOST_OF[kind] not in own and not each.from_template
    ]
    notes = [note for config in alone for note in config.notes]
    unread = [f"{note.place}: {note.text}" for note in notes if note.kind == "not-evaluated"]
    unread += [
        f"{value.place}: {name} depends on {', '.join(value.unknown)}, which is known only on the host."
        for subject in subjects
        for name, value in subject.values.items()
        if name in subject.unknown and value.place
    ]
    unread += [
        f"The policy of {HOSTS[each]} is unknown: these files are not for that role."
        for each in HOSTS
        if each not in roles
    ]
    assignments = [each for config in alone for each in config.assignments]
    return Policy(subjects, False, switch, unread=unread, notes=notes, assignments=assignments, misplaced=misplaced)


def _daemons(config: Config) -> set[Kind]:
    value = config.value("DAEMON_LIST", "MASTER")
    listed = re.findall(r"\w+", value.text.upper()) if value.place else []
    return {kind for kind in HOST_OF if kind in listed}


def _subject(kind: Kind, config: Config) -> Subject:
    wanted = re.compile("|".join((*_ALSO, SYSTEM_RULES) if kind == "SCHEDD" else _ALSO))
    names = {*KNOBS_OF[kind], *(each.name for each in config.assignments if wanted.fullmatch(each.name))}
    values = {name: config.value(name, kind) for name in sorted(names)}
    knobs = Knobs({name: value.intended for name, value in values.items()})
    advertised = {
        name: config.value(name, kind).intended
        for name in (*knobs.items("STARTD_ATTRS"), *knobs.items("STARTD_EXPRS"))[:500]
    }
    policy = {name: knobs[name] for name in KNOBS_OF["STARTD"]} if kind == "STARTD" else {}
    slot = Ad({}).updated({name: expression(text) for name, text in (policy | advertised).items() if text})
    # A random or detected number has a stand-in that is good enough to judge by. A missing part is not.
    unknown = frozenset(
        name for name, value in values.items() if value.problem or (value.unknown and not canonical(value.intended))
    )
    own = (each for each in config.assignments if each.name == "DAEMON_LIST" or reader_of(each, hints=True) == kind)
    origin = next((each.place for each in (*own, *config.assignments)), None)
    return Subject(kind, knobs, values=values, origin=origin, slot=slot, unknown=unknown)
