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

from poolbot.classads.expr import Ad, is_true
from poolbot.eviction.fate import HELD, IDLE, RUNNING
from poolbot.policy import ads, meaning
from poolbot.policy.model import Finding, Policy, Subject
from poolbot.policy.probe import Probe
from poolbot.reply.words import clip
from poolbot.units import DAY

SEVERITY = "warning"
READS = {"SCHEDD": ["SYSTEM_MAX_RELEASES"]}
_MANY = 1000
_VETERAN = ads.held_job(DAY, _MANY).updated({"RemoteWallClockTime": 60.0, "RemoteUserCpu": 60.0})


def check(policy: Policy) -> Iterator[Finding]:
    for schedd in policy.of("SCHEDD"):
        most = schedd.knobs.number("SYSTEM_MAX_RELEASES")
        if _removes_veterans(schedd) or (most is not None and 0 <= most < _MANY):
            continue
        for knob, clause in meaning.clauses(schedd, "RELEASE"):
            if Probe(_VETERAN).find(clause) is not None:
                yield schedd.finding(
                    f"{knob} releases a job however often it has been held: {clip(clause, 160)}.", knob
                )
    if any(_removes_veterans(each) or meaning.any_fires(each, "HOLD", _now(IDLE)) for each in policy.of("SCHEDD")):
        return
    for startd in filter(_evicts_for_memory, policy.of("STARTD")):
        message = "PREEMPT evicts a job that outgrows its memory, and nothing holds it."
        yield startd.finding(message, "PREEMPT", "WANT_HOLD")


def _now(status: int) -> Ad:
    return _VETERAN.updated({"JobStatus": status, "EnteredCurrentStatus": ads.NOW})


def _removes_veterans(schedd: Subject) -> bool:
    return meaning.any_fires(schedd, "REMOVE", _now(IDLE), _now(RUNNING), _now(HELD))


def _evicts_for_memory(startd: Subject) -> bool:
    probe, preempt = meaning.on_slot(startd), startd.usable("PREEMPT")
    too_big = dict.fromkeys(("memoryusage", "residentsetsize", "imagesize"), 10**12)
    evicted = is_true(probe.value(preempt, too_big)) and not is_true(probe.value(preempt))
    return evicted and not is_true(probe.value(startd.usable("WANT_HOLD"), too_big))
