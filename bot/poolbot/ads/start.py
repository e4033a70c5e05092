"""Whether a node's START lets any job in at all."""

import re
from dataclasses import dataclass

from poolbot.ads.job_attributes import JOB_NAMES
from poolbot.ads.node import Node
from poolbot.classads.expr import Ad, holds, name_of, references
from poolbot.classads.terms import arguments_of, terms, varies

# A clause that reads one of these can come true with nothing reconfigured.
PASSING = re.compile(
    r".*(idle|loadavg|time|busy)|clock.*|state|activity|child.*|numdynamicslots|cpus|memory|disk|.*gpus"
)
# A bare name that the node lacks is looked up in the job. Sites' own job attributes are mostly named like this.
_OF_A_JOB = re.compile(r".*(job|user|owner|project|group|queue|experiment).*|(want|request|need|x509|desired).*")
_DEEPEST = 20


@dataclass(frozen=True)
class Blocker:
    clause: str
    values: dict[str, str]  # of the node's attributes that it reads. Empty for one that is not set


def blocker_of(node: Node) -> Blocker | None:
    """What keeps every job off every slot, until the node changes. A node that serves only some jobs has none."""
    found = None
    for slot in node.slots:
        if not slot.flag("DynamicSlot"):
            if "Start" not in slot or slot.values["start"] is True:
                return None
            if not (found := _Start(slot, busy=node.jobs_left > 0).blocker(slot.source("Start"))):
                return None
    return found


@dataclass(frozen=True)
class _Start:
    slot: Ad
    busy: bool

    def blocker(self, text: str, depth: int = 0) -> Blocker | None:
        if depth > _DEEPEST:
            return None
        if len(parts := terms(text, "&&")) > 1:
            return next(filter(None, (self.blocker(part, depth + 1) for part in parts)), None)
        if len(parts := terms(text, "||")) > 1:
            first = self.blocker(parts[0], depth + 1)
            return first if first and all(self.blocker(part, depth + 1) for part in parts[1:]) else None
        (text,) = parts
        if self.slot.is_expression(name := text.lower().removeprefix("my.")):
            return self.blocker(self.slot.source(name), depth + 1) if self._is_compound(name) else self._judge(text)
        choice = arguments_of("ifThenElse", text)
        if len(choice) == 3 and self._read_by(choice[0]) is not None:
            taken = self.blocker(choice[1 if holds(choice[0], self.slot) else 2], depth + 1)
            return self._described(text, choice[0]) if taken else None
        return self._judge(text)

    def _is_compound(self, name: str) -> bool:
        return bool(references(self.slot.source(name)))

    def _judge(self, clause: str) -> Blocker | None:
        if self._read_by(clause) is None or holds(clause, self.slot.needed_for(map(name_of, references(clause)))):
            return None
        return self._described(clause, clause)

    def _described(self, clause: str, decisive: str) -> Blocker:
        return Blocker(clause, {name: self.slot.source(name) for name in self._read_by(decisive) or ()})

    def _read_by(self, clause: str) -> list[str] | None:
        """The node's attributes that decide it. None if the job or the moment has a say."""
        found: dict[str, str] = {}
        waiting = [clause]
        while waiting:
            if varies(text := waiting.pop()):
                return None
            for reference in references(text):
                name = name_of(reference)
                if PASSING.fullmatch(name) or self._is_the_jobs(reference, text):
                    return None
                if name not in found and self.slot.is_expression(name):
                    waiting.append(self.slot.source(name))
                found[name] = reference.rpartition(".")[2]
        return list(found.values())

    def _is_the_jobs(self, reference: str, text: str) -> bool:
        scope, _, name = reference.lower().rpartition(".")
        if scope or name in self.slot or f"my.{name}" in text.lower():  # `references` leaves out MY
            return bool(scope)
        # Jobs that run there seem to have it, and a node's own flags are not compared with text.
        return self.busy or name in JOB_NAMES or bool(_OF_A_JOB.fullmatch(name)) or '"' in text
