"""A limit is in the wrong unit: minutes for hours, or thousands for 1024s of memory.

Why it hurts: The policy acts sooner than its author meant. `ResidentSetSize` is in KiB and `RequestMemory` in MiB, so with
a factor of 1000 a job is stopped at 97.7% of what it asked for.

Example:

    SYSTEM_PERIODIC_HOLD = ($(SYSTEM_PERIODIC_HOLD:False)) || \\
      (ResidentSetSize > 1000 * RequestMemory)

Fix: Convert exactly.

    SYSTEM_PERIODIC_HOLD = ($(SYSTEM_PERIODIC_HOLD:False)) || \\
      (ResidentSetSize > 1024 * RequestMemory)
"""

from collections.abc import Iterator
from functools import partial

from poolbot.classads.expr import Ad, is_true, name_of, references
from poolbot.classads.terms import at_the_time
from poolbot.condor_config.edits import Reword
from poolbot.policy import ads, meaning
from poolbot.policy.model import PRIORITY, Finding, Policy
from poolbot.policy.probe import Probe, leaves
from poolbot.reply.words import clip

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    for schedd in policy.of("SCHEDD"):
        for knob, clause in meaning.clauses(schedd, "HOLD", "REMOVE"):
            if meaning.fires(clause, _using(0.99)) and not meaning.fires(clause, _using(0.97)):
                yield schedd.finding(
                    f"{knob} fires at 97.7% of a job's requested memory: {clip(clause, 160)}.",
                    knob,
                    severity="info",
                    fix=Reword(knob, clause, clause.replace("1000", "1024")) if "1000" in clause else None,
                )
    for subject in policy.of("NEGOTIATOR", "STARTD"):
        for knob in (PRIORITY, "PREEMPT"):
            for part in leaves(at_the_time(subject.usable(knob))):
                hours = [name for name in references(part) if "hour" in name.lower()]
                if hours and (meaning.first_moment(partial(_true_at, part, hours[0])) or 0) in range(55, 65):
                    yield subject.finding(f"{knob} takes {hours[0]} for minutes: an hour is 3600 s, not 60.", knob)


def _using(share: float) -> Ad:
    kib = int(ads.MEMORY_MB * 1024 * share)
    sizes = dict.fromkeys(("ResidentSetSize", "ResidentSetSize_RAW", "ImageSize", "ImageSize_RAW"), kib)
    return ads.running_job().updated(sizes | {"MemoryUsage": kib // 1024})


def _true_at(part: str, attribute: str, age: int) -> bool:
    return is_true(Probe(ads.busy_slot(age).updated({name_of(attribute): 1})).value(part))
