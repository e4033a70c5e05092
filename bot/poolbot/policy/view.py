"""Findings in words."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from poolbot.ads.names import brief, short
from poolbot.policy import rules
from poolbot.policy.model import Finding, Policy
from poolbot.reply import Block, Bullets, Reply, Step, Tone
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, count, did_you_mean, listing

_NOUNS = {"error": "error", "warning": "warning", "info": "note"}
_MOST_SHOWN = 50  # of each severity


def find_rule(name: str) -> rules.Rule:
    known = rules.rules()
    if rule := known.get(name.lower().replace("_", "-").strip(".:[]")):
        return rule
    raise BadUsage(
        f'There is no rule "{clip(name, 60)}".{did_you_mean(name, known)}',
        Step("See them all:", ("explain",), "List the rules"),
    )


def findings_of(policy: Policy, silence: Mapping[str, str]) -> tuple[list[Finding], dict[str, str]]:
    """What the rules find, and the silenced rules that found something, with the site's reasons."""
    reasons = {find_rule(name).name: reason for name, reason in silence.items()}
    found = [
        replace(each, fix=each.fix.by_the_record(policy.measured)) if each.fix else each for each in rules.check(policy)
    ]
    silenced = {each.rule: reasons[each.rule] for each in found if each.rule in reasons}
    return [each for each in found if each.rule not in silenced], silenced


def describe(finding: Finding) -> str:
    where = str(finding.place or brief(map(short, finding.names)))
    return f"{where}: {finding.text}" if where else finding.text


def show_findings(policy: Policy, silence: Mapping[str, str]) -> Reply:
    found, silenced = findings_of(policy, silence)
    tally = Counter(each.severity for each in found)
    counts = listing(count(tally[severity], _NOUNS[severity]) for severity in rules.SEVERITIES if tally[severity])
    if found:
        answer = f"{counts}. {'The worst' if len(found) > 1 else 'It is this'}: {found[0].text}"
    elif not policy.subjects:
        answer = "Nothing was judged: " + (
            "no daemon could be read." if policy.live else "this sets no policy that check knows."
        )
    else:
        answer = "No hazard was found" + (" in what could be read." if policy.unread else ".")
    blocks: list[Block] = [
        Bullets(_lines([each for each in found if each.severity == severity]), f"{_NOUNS[severity].capitalize()}s")
        for severity in rules.SEVERITIES
    ]
    fixes = dict.fromkeys(
        each.fix.for_nodes(brief(map(short, each.names)))
        for each in found
        if each.fix and (each.severity != "info" or len(found) == tally["info"])
    )
    blocks += [fix.block() for fix in list(fixes)[:3]]
    blocks += [
        Bullets(policy.unread, "Unknown"),
        Bullets([f"{rule}: {reason}" for rule, reason in silenced.items()], "Silenced"),
    ]
    steps = [
        Step("For why it hurts, and the fix:", ("explain", rule), f"Explain {rule}")
        for rule in dict.fromkeys(each.rule for each in found)
    ]
    steps = steps[:1] + [Step("", step.command, step.button, slack_only=True) for step in steps[1:3]]
    data = {"findings": [_data(each) for each in found], "unknown": list(policy.unread), "silenced": silenced}
    doubt = not policy.subjects or (policy.live and policy.unread)
    tone: Tone = "bad" if tally["error"] else "warning" if tally["warning"] or doubt else "good"
    return Reply(answer, blocks, steps, data, tone, "findings" if tally["error"] else None)


def _lines(findings: list[Finding]) -> list[str]:
    lines = [f"{describe(each)} [{each.rule}]" for each in findings[:_MOST_SHOWN]]
    rest = len(findings) - _MOST_SHOWN
    return [*lines, f"{rest:,} more, which --json lists."] if rest > 0 else lines


def _data(finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "knobs": list(finding.knobs),
        "message": describe(finding),
        "file": finding.place.file if finding.place else None,
        "line": finding.place.line if finding.place else None,
        "daemons": list(finding.names),
        "jobs": finding.jobs,
        "fix": finding.fix.config if finding.fix else None,
        "fix_where": finding.fix.where if finding.fix else None,
    }
