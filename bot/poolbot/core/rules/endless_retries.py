"""A job can be released, or evicted for its own size, any number of times.

Why it hurts: A job that needs more memory than it asked for fails the same way each time, and burns a slot for ever.

Example:

    SYSTEM_PERIODIC_RELEASE = HoldReasonCode == 34

Fix: Bound the number of tries. On a node, hold such a job with `WANT_HOLD`.

    SYSTEM_PERIODIC_RELEASE = HoldReasonCode == 34 && NumJobStarts < 3
"""

from collections.abc import Iterator

from poolbot.core.policy import ads, meaning
from poolbot.core.policy.model import Finding, Policy
from poolbot.core.policy.probe import Probe, is_true
from poolbot.core.times import DAY
from poolbot.core.words import clip

SEVERITY = "warning"
_MANY = 1000


def check(policy: Policy) -> Iterator[Finding]:
    veteran = ads.held_job(DAY, _MANY).updated(dict.fromkeys(("RemoteWallClockTime", "RemoteUserCpu"), 60.0))
    bounded = False
    for schedd in policy.of("SCHEDD"):
        stages = [veteran.updated({"JobStatus": status, "EnteredCurrentStatus": ads.NOW}) for status in (1, 2, 5)]
        removes = any(meaning.fires(clause, job) for _, clause in meaning.clauses(schedd, "REMOVE") for job in stages)
        bounded |= removes or any(meaning.fires(clause, stages[0]) for _, clause in meaning.clauses(schedd, "HOLD"))
        if not removes and not 0 <= (schedd.knobs.number("SYSTEM_MAX_RELEASES") or -1) < _MANY:
            for knob, clause in meaning.clauses(schedd, "RELEASE"):
                if Probe(veteran).find(clause) is not None:
                    yield schedd.finding(
                        f"{knob} releases a job however often it has been held: {clip(clause, 160)}.", knob
                    )
    for startd in policy.of("STARTD"):
        probe, too_big = meaning.on_slot(startd), dict.fromkeys(("memoryusage", "residentsetsize", "imagesize"), 10**12)
        preempt, hold = startd.usable("PREEMPT"), startd.usable("WANT_HOLD")
        evicted = is_true(probe.value(preempt, too_big)) and not is_true(probe.value(preempt))
        if evicted and not bounded and not is_true(probe.value(hold, too_big)):
            yield startd.finding(
                "PREEMPT evicts a job that outgrows its memory, and nothing holds it.", "PREEMPT", "WANT_HOLD"
            )
