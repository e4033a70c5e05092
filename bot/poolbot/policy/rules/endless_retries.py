"""A job can be released, or evicted for its own size, any number of times.

Why it hurts: A job that needs more memory than it asked for fails the same way each time, and burns a slot for ever.

Example:

    SYSTEM_PERIODIC_RELEASE = ($(SYSTEM_PERIODIC_RELEASE:False)) || \\
      (HoldReasonCode == 34)

Fix: Bound the number of tries. On a node, hold such a job with `WANT_HOLD`.

    SYSTEM_PERIODIC_RELEASE = ($(SYSTEM_PERIODIC_RELEASE:False)) || \\
      (HoldReasonCode == 34 && NumJobStarts < 3)
"""

from collections.abc import Iterator

from poolbot.classads.expr import is_true
from poolbot.policy import meaning, mend
from poolbot.policy.model import Finding, Policy
from poolbot.policy.probe import Probe
from poolbot.policy.startd import clauses_of, evicts, on_slot
from poolbot.reply.words import clip

SEVERITY = "warning"
READS = {"SCHEDD": ["SYSTEM_MAX_RELEASES"]}


def check(policy: Policy) -> Iterator[Finding]:
    for schedd in policy.of("SCHEDD"):
        most = schedd.knobs.number("SYSTEM_MAX_RELEASES")
        if meaning.removes_veterans(schedd) or (most is not None and 0 <= most < meaning.MANY_STARTS):
            continue
        for knob, clause in meaning.clauses(schedd, "RELEASE"):
            if Probe(meaning.VETERAN).find(clause) is not None:
                yield schedd.finding(
                    f"{knob} releases a job however often it has been held: {clip(clause, 160)}.",
                    knob,
                    fix=mend.only_if(knob, clause, "NumHolds < 5"),
                    cause=knob,
                )
    for startd in () if meaning.stops_veterans(policy) else policy.of("STARTD"):
        probe, too_big = on_slot(startd), dict.fromkeys(("memoryusage", "residentsetsize", "imagesize"), 10**12)
        if evicts(startd, probe, too_big) and not evicts(startd, probe):
            culprits = [each for each in clauses_of(startd, "PREEMPT") if is_true(probe.value(each, too_big))]
            message = "PREEMPT evicts a job that outgrows its memory, and nothing holds it."
            yield startd.finding(message, "PREEMPT", "WANT_HOLD", fix=mend.held_if(mend.when(startd, culprits)))
