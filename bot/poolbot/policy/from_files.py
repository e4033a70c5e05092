"""A policy from config files, and the roles that they are for."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from poolbot.classads.expr import Ad, canonical, expression
from poolbot.condor_config import Assignment, Config, read_config
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag.settable import ANY_SPELLING
from poolbot.eviction.advice import HOSTS, HostRole
from poolbot.eviction.fate import SYSTEM_RULES
from poolbot.policy.meaning import MOST_CLAUSES, all_clauses
from poolbot.policy.model import HOST_OF, RETIREMENT_KNOB, Kind, Policy, Subject
from poolbot.policy.rules import knobs_of

Files = Sequence[tuple[str, str]]
_READ_BY: dict[Kind, str] = {
    "STARTD": "START|RANK|PREEMPT|KILL|SUSPEND|CONTINUE|WANT_(HOLD|SUSPEND|VACATE)|MAXJOBRETIREMENTTIME|MACHINEMAXVACATETIME",
    "NEGOTIATOR": r"PREEMPTION_\w+|NEGOTIATOR_(CONSIDER_\w+|P(RE|OST)_JOB_RANK)|ALLOW_PSLOT_PREEMPTION",
    "SCHEDD": r"SYSTEM_PERIODIC_\w+|SYSTEM_MAX_RELEASES",
    "DEFRAG": r"DEFRAG_\w+",
}
_PUT_IN_JOBS = r"JOB_TRANSFORM_\w+|APPEND_REQUIREMENTS|APPEND_REQ_VANILLA|PERIODICREMOVE"
# These show whom a file is for, but are harmless elsewhere.
_HINTS: dict[Kind, str] = {
    "STARTD": r"STARTD_\w+|CLAIM_WORKLIFE|SLOT_TYPE_\w+|NUM_SLOTS\w*",
    "NEGOTIATOR": r"NEGOTIATOR_\w+",
    "SCHEDD": _PUT_IN_JOBS,
}
_ALSO = (r"STARTD_(JOB_|SLOT_)?(ATTRS|EXPRS)|STARTD_CRON_JOBLIST|SUBMIT_(ATTRS|EXPRS)|DAEMON_LIST", ANY_SPELLING)


def reader_of(assignment: Assignment, *, hints: bool = False) -> Kind | None:
    if hints and assignment.prefix in HOST_OF:
        return next(kind for kind in HOST_OF if kind == assignment.prefix)
    patterns = [*_READ_BY.items(), *(_HINTS.items() if hints else ())]
    return next((kind for kind, pattern in patterns if re.fullmatch(pattern, assignment.name)), None)


def policy_of(hosts: Sequence[Files], role: HostRole | None, switch: str) -> Policy:
    """Each of `hosts` is one file, or the files of one directory. One that names no daemon may be for any host."""
    given = [_Host(files, role) for files in hosts]
    roles = {each for host in given for each in host.declared or map(HOST_OF.__getitem__, host.mentioned)}

    @cache
    def merged(*chosen: _Host) -> Config:
        return chosen[0].config if len(chosen) == 1 else read_config([file for host in chosen for file in host.files])

    subjects = []
    for kind, host_role in HOST_OF.items():
        chosen = [host for host in given if host_role in host.declared or not host.declared]
        # A file that only adds DEFRAG says nothing about the negotiator.
        runs = any(kind in host.daemons | host.mentioned for host in chosen) or (role and kind != "DEFRAG")
        if host_role in roles and runs:
            subjects.append(_subject(kind, merged(*chosen)))
    notes = [note for host in given for note in host.config.notes]
    unevaluated = [note for note in notes if note.kind in ("not-evaluated", "not-read")]
    unread = [
        *(f"{note.place}: {note.text}" for note in unevaluated),
        *(line for subject in subjects for line in _unjudged(subject)),
        *(
            f"The policy of {HOSTS[each]} is unknown: these files are not for that role."
            for each in HOSTS
            if each not in roles
        ),
    ]
    return Policy(
        subjects,
        False,
        switch,
        unread=unread,
        notes=notes,
        assignments=[each for host in given for each in host.config.assignments],
        misplaced=[each for host in given for each in host.misplaced()],
        partial=any(note.kind == "not-read" for note in notes),
    )


class _Host:
    def __init__(self, files: Files, role: HostRole | None) -> None:
        self.files, self.config = files, read_config(files)
        self.daemons = _daemons(self.config)
        self.declared = {role} if role else {HOST_OF[kind] for kind in self.daemons}
        self.mentioned = {kind for each in self.config.assignments if (kind := reader_of(each, hints=True))}

    def misplaced(self) -> Iterator[tuple[Assignment, HostRole]]:
        for each in self.config.assignments:
            kind = reader_of(each)
            if kind and self.declared and HOST_OF[kind] not in self.declared and not each.from_template:
                yield each, HOST_OF[kind]


def _unjudged(subject: Subject) -> Iterator[str]:
    for name, value in subject.values.items():
        if name in subject.unknown and value.unknown and value.place:
            yield f"{value.place}: {name} depends on {', '.join(value.unknown)}, which is known only on the host."
    for action in ("HOLD", "RELEASE", "REMOVE"):
        if len(all_clauses(subject, action)) > MOST_CLAUSES:
            yield f"Only the first {MOST_CLAUSES:,} clauses of SYSTEM_PERIODIC_{action} were judged."


def _daemons(config: Config) -> set[Kind]:
    value = config.value("DAEMON_LIST", "MASTER")
    listed = re.findall(r"\w+", value.text.upper()) if value.place else []
    return {kind for kind in HOST_OF if kind in listed}


def _subject(kind: Kind, config: Config) -> Subject:
    wanted = re.compile("|".join((*_ALSO, SYSTEM_RULES, _PUT_IN_JOBS) if kind == "SCHEDD" else _ALSO))
    names = {*knobs_of(kind), *(each.name for each in config.assignments if wanted.fullmatch(each.name))}
    values = {name: config.value(name, kind) for name in sorted(names)}
    by_type = [each.name for each in config.assignments if re.fullmatch(rf"SLOT_TYPE_\d+_{RETIREMENT_KNOB}", each.name)]
    if kind == "STARTD" and by_type and not values[RETIREMENT_KNOB].place:
        values[RETIREMENT_KNOB] = config.value(by_type[0], kind)
    knobs = Knobs({name: value.intended for name, value in values.items()})
    advertised = {
        name: config.value(name, kind).intended
        for name in (*knobs.items("STARTD_ATTRS"), *knobs.items("STARTD_EXPRS"))[:500]
    }
    policy = {name: knobs[name] for name in knobs_of("STARTD")} if kind == "STARTD" else {}
    slot = Ad({}).updated({name: expression(text) for name, text in (policy | advertised).items() if text})
    # A random or detected number has a stand-in that is good enough to judge by. A missing part is not.
    unknown = frozenset(
        name for name, value in values.items() if value.problem or (value.unknown and not canonical(value.intended))
    )
    own = (each for each in config.assignments if each.name == "DAEMON_LIST" or reader_of(each, hints=True) == kind)
    origin = next((each.place for each in (*own, *config.assignments)), None)
    return Subject(kind, knobs, values=values, origin=origin, slot=slot, unknown=unknown)
