"""The fixes for config files, as a patch. Each is tried on the text, and kept only if it mends and does no harm."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from poolbot.condor_config.edits import Extend
from poolbot.condor_config.patch import Patch, unified
from poolbot.eviction.advice import FIRST_IN_CONFIG
from poolbot.policy import ads, meaning
from poolbot.policy.from_files import policy_of
from poolbot.policy.judge import judge
from poolbot.policy.model import Finding, Policy
from poolbot.policy.startd import at_age, preempts
from poolbot.units import DAY, HOUR

MOST_MENDED = 40
_AGES = (60, 2 * HOUR, DAY, 30 * DAY)
_Fault = tuple[str, Sequence[str]]  # a finding's rule and first knob, which stay the same as lines move


@dataclass(frozen=True)
class Diff:
    text: str
    mended: Sequence[Finding]
    left: Sequence[Finding]  # for a person to mend


@dataclass(frozen=True)
class _Judged:
    policy: Policy
    findings: Sequence[Finding]

    @property
    def faults(self) -> set[_Fault]:
        return set(map(_fault, self.findings))

    @property
    def grave(self) -> set[_Fault]:
        return {_fault(each) for each in self.findings if each.severity != "info"}


def diff_of(policy: Policy, findings: Sequence[Finding]) -> Diff:
    now = _Judged(policy, judge(policy))
    for fault in list(dict.fromkeys(_fault(each) for each in findings if each.fix or each.edits))[:MOST_MENDED]:
        tried = _mending(now, {fault})
        if uncovered := tried.grave - now.grave:  # a guard that now fires may lack its hold, say
            tried = _mending(tried, uncovered)
        if fault not in tried.faults and tried.grave <= now.grave and _stopped(tried.policy) <= _stopped(now.policy):
            now = tried
    left = [each for each in findings if _fault(each) in now.faults]
    before, after = ({name: text for host in each.files for name, text in host} for each in (policy, now.policy))
    return Diff(unified(before, after), [each for each in findings if each not in left], left)


def _fault(finding: Finding) -> _Fault:
    return finding.rule, tuple(finding.knobs[:1])


def _mending(now: _Judged, faults: Collection[_Fault]) -> _Judged:
    policy, findings = now.policy, [each for each in now.findings if _fault(each) in faults]
    patch = Patch([file for host in policy.files for file in host], policy.assignments)
    edits = dict.fromkeys(edit for each in findings for edit in each.edits)
    # Broken lines are joined last, since the other edits find a statement by its first line.
    for edit in sorted(edits, key=lambda edit: isinstance(edit, Extend)):
        patch.apply(edit)
    for fix, place in {each.fix: each.place for each in findings if not each.edits}.items():
        if fix and (place := fix.after or place):
            host, first = next(host for host in policy.files if place.file in dict(host)), fix.where == FIRST_IN_CONFIG
            patch.add(host[0 if first else -1][0], fix.config, first=first)
    mended = policy_of(
        [[(name, patch.text(name)) for name, _ in host] for host in policy.files], policy.role, policy.switch
    )
    return _Judged(mended, judge(mended))


def _stopped(policy: Policy) -> set[tuple[str, int]]:
    """How, and at which ages, a healthy job is stopped."""
    return {
        *(("PREEMPT", age) for each in policy.of("STARTD") for age in _AGES if preempts(each, at_age(each, age))),
        *(
            (action, age)
            for each in policy.of("SCHEDD")
            for action in ("HOLD", "REMOVE")
            for age in _AGES
            if meaning.any_fires(each, action, ads.running_job(age), ads.new_job())
        ),
    }
