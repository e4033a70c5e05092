"""From what each rule finds to one finding for each root cause, worst first, with fixes that agree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from poolbot.policy.model import Finding, Policy
from poolbot.policy.placing import knobs_set_by, placed
from poolbot.policy.rules import SEVERITIES, Rule, rules


def judge(policy: Policy) -> list[Finding]:
    found = _merged(_completed(policy, rule, each) for rule in rules().values() for each in rule.check(policy))
    causes = [each for each in found if rules()[each.rule].explains]
    roots = [each for each in found if not any(_explains(other, each) for other in causes)]
    roots = [_as_grave_as_its_effects(each, found) if each in causes else each for each in roots]
    roots.sort(key=lambda each: (_rank(each), -each.lost, -each.jobs, each.rule))
    return list(_with_agreeing_fixes(roots))


def _rank(finding: Finding) -> int:
    return SEVERITIES.index(finding.severity or "info")


def _completed(policy: Policy, rule: Rule, finding: Finding) -> Finding:
    deliberate = policy.template_lines.issuperset(finding.rests_on or [finding.place]) and not rule.in_templates
    return replace(
        finding,
        rule=rule.name,
        severity="info" if deliberate else finding.severity or rule.severity,
        knobs=tuple(dict.fromkeys(map(str.upper, finding.knobs))),
        fix=finding.fix and placed(finding.fix.by_the_record(policy.measured), policy.assignments),
        lost=sum(policy.lost.get(cause, 0) for cause in rule.causes),
    )


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """Daemons with the same fault share one finding, and so do the faults that have one cause."""
    merged: dict[tuple[object, ...], Finding] = {}
    for each in findings:
        own_fix = each.fix if each.fix and each.fix.tailored else None
        key = (each.rule, each.severity, each.cause or (each.message, each.place), own_fix)
        same = merged.setdefault(key, each)
        if same is not each:
            merged[key] = replace(
                same,
                names=tuple(dict.fromkeys((*same.names, *each.names))),
                knobs=tuple(dict.fromkeys((*same.knobs, *each.knobs))),
                edits=tuple(dict.fromkeys((*same.edits, *each.edits))),
                jobs=same.jobs + each.jobs,
            )
    return list(merged.values())


def _as_grave_as_its_effects(cause: Finding, found: Sequence[Finding]) -> Finding:
    worst = min([cause, *(each for each in found if _explains(cause, each))], key=_rank)
    return replace(cause, severity=worst.severity)


def _explains(cause: Finding, effect: Finding) -> bool:
    related = effect.rule in rules()[cause.rule].explains and not set(cause.knobs).isdisjoint(effect.knobs)
    return related and set(effect.names) <= set(cause.names or effect.names)


def _with_agreeing_fixes(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Of fixes that set one knob on the same hosts, the worst finding's stands for all."""
    kept: list[Finding] = []
    for each in findings:
        rival = next((other for other in kept if _clash(other, each)), None) if each.fix else None
        if each.fix and not rival:
            kept.append(each)
        if rival and rival.fix and each.fix:
            # Both grant a retirement time, so the longer serves both.
            serves = rival.fix.config == each.fix.config or rival.fix.hours >= each.fix.hours > 0
            yield replace(each, fix=rival.fix if serves else None)
        else:
            yield each


def _clash(one: Finding, other: Finding) -> bool:
    if not one.fix or not other.fix or (one.fix.tailored and one.names and set(one.names).isdisjoint(other.names)):
        return False
    return not knobs_set_by(one.fix).isdisjoint(knobs_set_by(other.fix))
