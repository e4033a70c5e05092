"""Which of its expressions a startd comes to read for a running job, and what then becomes of that job."""

from dataclasses import replace
from functools import lru_cache

from poolbot.classads.expr import Ad, is_true, names_in
from poolbot.classads.terms import terms
from poolbot.eviction.slot_policy import reads_preempt
from poolbot.policy import ads
from poolbot.policy.model import Subject
from poolbot.policy.probe import CHANGING, Choice, Probe

USAGE = ("memoryusage", "residentsetsize", "imagesize", "diskusage", "cpususage")
_MOST_CLAUSES = 200


def on_slot(startd: Subject | None = None) -> Probe:
    """A claimed slot and any job, at any time in its run."""
    job = ads.running_job().updated({"SubmitterUserPrio": 500.0})  # the negotiator adds that to the waiting job
    return Probe(ads.busy_slot(advertised=startd.slot if startd else None), job, CHANGING)


def at_age(startd: Subject, age: int) -> Probe:
    """A healthy job on a node that nobody else is using."""
    return Probe(ads.busy_slot(age, startd.slot), ads.running_job(age).updated({"JobState": "Running"}))


@lru_cache(maxsize=256)
def can_be_true(subject: Subject, knob: str) -> bool:
    text = subject.usable(knob)
    return bool(text) and on_slot(subject if subject.kind == "STARTD" else None).find(text) is not None


def is_constant(subject: Subject, knob: str, *, value: bool) -> bool:
    """Shown to be so, where a search that finds nothing else shows little. An empty knob is false."""
    if knob in subject.unknown or (subject.knobs[knob] and not subject.usable(knob)):
        return False
    decisive, other = ("||", "&&") if value else ("&&", "||")
    parts = [terms(part, decisive) for part in terms(subject.usable(knob) or "false", other)]
    return all(any(not names_in(each) and _truth(each) is value for each in part) for part in parts)


def _truth(text: str) -> bool | None:
    value = Probe(Ad({})).value(text)
    return None if value is None else is_true(value)


def can_suspend(startd: Subject) -> bool:
    return not is_constant(startd, "WANT_SUSPEND", value=False) and not is_constant(startd, "SUSPEND", value=False)


def acts_on_preempt(startd: Subject, probe: Probe, choice: Choice | None = None) -> bool:
    """Whether PREEMPT is read for this job, at once or when it has been suspended."""
    wants = is_true(probe.value(startd.usable("WANT_SUSPEND"), choice))
    return reads_preempt(suspended=wants and can_suspend(startd), wants_suspend=wants)


def preempts(startd: Subject, probe: Probe, choice: Choice | None = None) -> bool:
    return is_true(probe.value(startd.usable("PREEMPT"), choice)) and acts_on_preempt(startd, probe, choice)


def evicts(startd: Subject, probe: Probe, choice: Choice | None = None) -> bool:
    """Without holding it, so that it starts again."""
    return preempts(startd, probe, choice) and not is_true(probe.value(startd.usable("WANT_HOLD"), choice))


def clauses_of(startd: Subject, knob: str) -> list[str]:
    return [clause for clause in terms(startd.usable(knob), "||")[:_MOST_CLAUSES] if clause]


@lru_cache(maxsize=256)
def evicting_clause(startd: Subject) -> str:
    """A clause of PREEMPT that evicts a well-behaved job. Stopping one that overruns a limit is what PREEMPT is for."""
    probe = replace(on_slot(startd), varied={name: each for name, each in CHANGING.items() if name not in USAGE})
    for clause in clauses_of(startd, "PREEMPT"):
        choice = probe.find(clause)
        if choice is None or is_true(probe.value(startd.usable("WANT_HOLD"), choice)):
            continue
        if acts_on_preempt(startd, probe, choice):
            return clause
    return ""
