"""A policy from config files, and the roles that they are for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from poolbot.classads.expr import Ad, canonical, expression, holds
from poolbot.condor_config import Assignment, Config, read_config
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag.settable import ANY_SPELLING
from poolbot.eviction.advice import HOSTS, HostRole
from poolbot.eviction.fate import SYSTEM_RULES
from poolbot.eviction.slot_policy import BY_TYPE
from poolbot.policy.meaning import MOST_CLAUSES, all_clauses
from poolbot.policy.model import HOST_OF, Kind, Policy, Subject, in_slot_type
from poolbot.policy.rules import knobs_of

Files = Sequence[tuple[str, str]]
_READ_BY: dict[Kind, str] = {
    "STARTD": "|".join(BY_TYPE),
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
_BY_TYPE = rf"SLOT_TYPE_\d+_({'|'.join(BY_TYPE)})"
_MOST_TYPES = 20
_ADVERTISES = r"(SLOT(_TYPE_)?\d+_)?STARTD_(ATTRS|EXPRS)"
_ALSO = (
    _ADVERTISES,
    r"STARTD_(JOB_|SLOT_)?(ATTRS|EXPRS)|STARTD_CRON_JOBLIST|SUBMIT_(ATTRS|EXPRS)|DAEMON_LIST",
    ANY_SPELLING,
)


def reads_as_policy(knob: str) -> bool:
    return any(re.fullmatch(pattern, knob) for pattern in (*_READ_BY.values(), _PUT_IN_JOBS, _BY_TYPE))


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
            subjects += _by_slot_type(_subject(kind, merged(*chosen)), merged(*chosen))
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
        role=role,
        files=hosts,
        partial=any(note.kind == "not-read" for note in notes),
    )


class _Host:
    def __init__(self, files: Files, role: HostRole | None) -> None:
        self.files, self.config = files, read_config(files)
        self.daemons = _daemons(self.config)
        self.declared = {HOST_OF[kind] for kind in self.daemons}.union([role] if role else [])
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


def _by_slot_type(subject: Subject, config: Config) -> list[Subject]:
    """One for each policy that some type of slot has. A node that declares no type has one, numbered 1."""
    if subject.kind != "STARTD":
        return [subject]
    named = (re.match(r"(?:NUM_SLOTS|SLOT)_TYPE_(\d{1,4})", each.name) for each in config.assignments)
    numbers = sorted({int(each[1]) for each in named if each} or {1})[:_MOST_TYPES]
    typed = [replace(in_slot_type(subject, each), has_static_slots=_is_static(config, each)) for each in numbers]
    return list({(each.has_static_slots, *each.stands_for.values()): each for each in typed}.values())


def _is_static(config: Config, slot_type: int) -> bool:
    declared = config.value(f"NUM_SLOTS_TYPE_{slot_type}", "STARTD").place or config.value("NUM_SLOTS", "STARTD").place
    return bool(declared) and not holds(config.value(f"SLOT_TYPE_{slot_type}_PARTITIONABLE", "STARTD").text)


def _subject(kind: Kind, config: Config) -> Subject:
    wanted = re.compile("|".join((*_ALSO, SYSTEM_RULES, _PUT_IN_JOBS) if kind == "SCHEDD" else (*_ALSO, _BY_TYPE)))
    names = {*knobs_of(kind), *(each.name for each in config.assignments if wanted.fullmatch(each.name))}
    values = {name: config.value(name, kind) for name in sorted(names)}
    knobs = Knobs({name: value.intended for name, value in values.items()})
    advertised = {
        name: config.value(name, kind).intended
        for name in [name for knob in knobs.values if re.fullmatch(_ADVERTISES, knob) for name in knobs.items(knob)][
            :500
        ]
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
