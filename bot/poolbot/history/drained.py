"""Whether a drain ended a run, and which. Two causes share this."""

from poolbot.ads import codes
from poolbot.history.diagnosis import Claim, recorded
from poolbot.history.evidence import Case, DrainRecord

_CLOCKS = 3  # seconds by which two hosts may disagree


def drained(case: Case) -> Claim | None:
    run, evidence, drain = case.run, case.evidence, case.drain
    if run.code == codes.DRAINING:
        return recorded(run)
    if run.code == codes.UNSPECIFIED and evidence.by_draining and not evidence.by_preemption:
        return Claim("proven", "The node recorded that a drain ended the job (BadputCausedByDraining).")
    # poolbot kills with a fast vacate, which overwrites the drain's code.
    killed = run.killed and run.code in (codes.UNSPECIFIED, codes.VACATE_COMMAND, codes.STARTD_SHUTDOWN)
    if killed and drain and drain.our_eviction and run.ended - drain.started < 60:
        return Claim("inferred", "It was killed just as a confirmed poolbot eviction ran on the node.")
    return None


def the_drain(case: Case) -> tuple[DrainRecord | None, bool]:
    """The drain on record, and whether the node confirms that no other began between it and the eviction."""
    drain, latest = case.drain, case.evidence.last_drain_start
    if drain and latest and latest <= case.run.ended + _CLOCKS:
        slack = 0 if drain.seen and not drain.our_eviction else _CLOCKS  # the node's own clock gave both times
        same = abs(drain.started - latest) <= slack or (drain.our_eviction and drain.started > latest)
        return (drain, True) if same else (None, False)
    return (drain, False) if drain and drain.started >= case.run.started - _CLOCKS else (None, False)
