"""Whether a preemption was between accounting groups. HTCondor records that as one by user priority."""

from poolbot.classads.expr import Ad, names_in
from poolbot.history.clauses import true_clause
from poolbot.history.evidence import Case

_QUOTA = {"remotegroupquota", "remotegroupresourcesinuse", "submittergroupquota", "submittergroupresourcesinuse"}
_PRIORITY = {"remoteuserprio", "submitteruserprio", "submittorprio"}


def preemption_rule(case: Case) -> str | None:
    """None if it is not known what it was then."""
    return case.negotiator["PREEMPTION_REQUIREMENTS"] if case.in_force(case.negotiator_policy) else None


def allowing_clause(case: Case) -> str:
    return true_clause(preemption_rule(case) or "", *as_negotiated(case))


def as_negotiated(case: Case) -> tuple[Ad, Ad]:
    """The slot and the winner. Without the groups' use, which the preemption itself has changed since."""
    winner = case.evidence.winner
    values: dict[str, float | str | None] = {}
    for side, user in (("Remote", case.run.user), ("Submitter", winner.user if winner else "")):
        values |= {
            f"{side}UserPrio": case.evidence.priorities.get(user),
            f"{side}Group": _group(case, user) or None,
            f"{side}NegotiatingGroup": _group(case, user) or None,
        }
    return case.slot.updated(values), Ad(winner.attributes if winner else {})


def may_be_for_quota(case: Case) -> bool:
    """Whether the records leave that open."""
    winner, own = case.evidence.winner, _group(case, case.run.user)
    if winner:
        return own != _group(case, winner.user)
    return bool(own or _QUOTA & names_in(preemption_rule(case) or "true"))


def was_for_quota(case: Case) -> bool:
    if not may_be_for_quota(case):
        return False
    evidence, names = case.evidence, names_in(preemption_rule(case) or "true")
    if names & _QUOTA:
        # A rule that reads both could have been met by either, unless the priorities are known and do not meet it.
        return not names & _PRIORITY or (len(evidence.priorities) > 1 and not allowing_clause(case))
    if names & _PRIORITY or not evidence.winner or not evidence.shares or evidence.winner.user not in evidence.shares:
        return False
    lost = evidence.shares.get(case.run.user)
    return not lost or lost.used + case.run.cpus > lost.quota


def _group(case: Case, user: str) -> str:
    """If the negotiator's groups were not read, the one that the name suggests."""
    shares = case.evidence.shares
    if shares is None:
        return user.rpartition(".")[0].lower()
    return shares[user].group if user in shares else ""
