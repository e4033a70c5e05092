"""Runs whose starter went without a word. The schedd has only code 1008 for those, whatever ended them."""

from dataclasses import replace

from poolbot.ads import codes
from poolbot.history.evidence import Case

KILLING_TIMEOUT = 30  # HTCondor's default: for this long a startd waits before it kills a starter that will not stop
_CLOCKS = 5  # seconds by which two hosts may disagree
_EVICTIONS = (
    codes.VACATE_COMMAND,
    codes.PREEMPT_EXPRESSION,
    codes.STARTD_SHUTDOWN,
    codes.DRAINING,
    codes.BY_RANK,
    codes.BY_PRIORITY,
)


def lease_ran_out(case: Case) -> bool:
    """Otherwise something answered at the node's address."""
    return case.run.reason.startswith("Job disconnected too long")


def startd_restarted(case: Case) -> bool:
    """During the run. A later restart says nothing about it."""
    return case.run.started < case.evidence.startd_started <= case.run.ended + _CLOCKS


def startd_stayed_up(case: Case) -> bool:
    """A startd writes its record as the starter exits, so one that went down first has none."""
    evidence = case.evidence
    outlived_the_starter = evidence.by_preemption is not None and not startd_restarted(case)
    return 0 < evidence.startd_started <= case.run.started or outlived_the_starter


def as_the_node_saw_it(case: Case) -> Case:
    """If the node was evicting the job, the case as it would be had the starter reported that. Else the same case."""
    run, evidence = case.run, case.evidence
    # What a node does to a job that the schedd has already given up did not end the run.
    if run.code != codes.RECONNECT_FAILED or not 0 < evidence.node_ended <= run.ended + _CLOCKS:
        return case
    gave_notice = evidence.by_preemption or evidence.by_draining
    if evidence.node_code in _EVICTIONS:
        code = evidence.node_code
    elif gave_notice or _follows_pslot_preemption(case):
        code = codes.UNSPECIFIED
    else:
        return case
    seen = replace(run, code=code, reason="", from_node=True, killed=not gave_notice, remove_reason="", hold_code=0)
    return replace(case, run=seen)


def _follows_pslot_preemption(case: Case) -> bool:
    """For releases that record no reason. The winner starts at once, and a busy starter is killed a timeout later."""
    run, winner = case.run, case.evidence.winner
    if case.evidence.detailed_codes or not winner or not run.in_dynamic_slot or lease_ran_out(case):
        return False
    rival = winner.user != run.user or bool(winner.rank)
    in_time = -_CLOCKS <= winner.delay + KILLING_TIMEOUT <= 2 * _CLOCKS
    return rival and in_time and case.negotiator.flag("ALLOW_PSLOT_PREEMPTION")
