"""Findings in words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from poolbot.ads.names import brief, short
from poolbot.condor_config.edits import Remove, Reword
from poolbot.policy import rules
from poolbot.policy.diff import diff_of
from poolbot.policy.from_files import reads_as_policy
from poolbot.policy.judge import judge
from poolbot.policy.model import Finding, Policy
from poolbot.reply import Block, Bullets, Reply, Step, Text, Tone
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, count, did_you_mean, listing
from poolbot.units import HOUR

_NOUNS = {"error": "error", "warning": "warning", "info": "note"}
_MOST_FIXES = 4
_MOST_SHOWN = 50  # of each severity
_judged = lru_cache(maxsize=1)(judge)  # a large pool's policy is kept for a while


def find_rule(name: str) -> rules.Rule:
    known = rules.rules()
    if rule := known.get(rules.rule_name(name)):
        return rule
    raise BadUsage(
        f'There is no rule "{clip(name, 60)}".{did_you_mean(name, known)}',
        Step("See them all:", ("explain",), "List the rules"),
    )


def findings_of(policy: Policy, silence: Mapping[str, str]) -> tuple[list[Finding], dict[str, str]]:
    """What the rules find, and the silenced rules that found something, with the site's reasons."""
    reasons = {find_rule(name).name: reason for name, reason in silence.items()}
    found = _judged(policy)
    silenced = {each.rule: reasons[each.rule] for each in found if each.rule in reasons}
    return [each for each in found if each.rule not in silenced], silenced


def describe(finding: Finding) -> str:
    where = str(finding.place or brief(map(short, finding.names)))
    return f"{where}: {finding.text}" if where else finding.text


def show_findings(policy: Policy, silence: Mapping[str, str], *, notes: bool = False) -> Reply:
    found, silenced = findings_of(policy, silence)
    shown = [each for each in found if notes or each.severity != "info"]
    tally = Counter(each.severity for each in shown)
    blocks: list[Block] = [
        Bullets(_lines([each for each in shown if each.severity == severity]), f"{_NOUNS[severity].capitalize()}s")
        for severity in rules.SEVERITIES
    ]
    fixes = dict.fromkeys(each.fix.for_nodes(brief(map(short, each.names))) for each in shown if each.fix)
    folded = [each for each in found if each.severity == "info" and not notes]
    names = listing(dict.fromkeys(each.rule for each in folded), 8)
    blocks += [
        *(fix.block() for fix in list(fixes)[:_MOST_FIXES]),
        Text(f"{count(len(folded), 'note')}, which --notes shows: {names}." if folded else ""),
        Bullets(policy.unread, "Unknown"),
        Bullets([f"{rule}: {reason}" for rule, reason in silenced.items()], "Silenced"),
    ]
    steps = [
        Step("For why it hurts, and the fix:", ("explain", rule), f"Explain {rule}")
        for rule in dict.fromkeys(each.rule for each in shown)
    ]
    steps = steps[:1] + [Step("", step.command, step.button, slack_only=True) for step in steps[1:3]]
    if folded and policy.live:
        steps.append(Step("", ("check", "--notes"), "Show notes", slack_only=True))
    data = {"findings": [_data(each) for each in found], "unknown": list(policy.unread), "silenced": silenced}
    doubt = not _judged_any(policy) or (policy.live and policy.unread)
    tone: Tone = "bad" if tally["error"] else "warning" if tally["warning"] or doubt else "good"
    tone = "plain" if tone == "good" and policy.has_gaps else tone
    return Reply(_answer(policy, shown), blocks, steps, data, tone, "findings" if tally["error"] else None)


def _answer(policy: Policy, shown: Sequence[Finding]) -> str:
    tally = Counter(each.severity for each in shown)
    if shown:
        counts = listing(count(tally[severity], _NOUNS[severity]) for severity in rules.SEVERITIES if tally[severity])
        return f"{counts}. {'The worst' if len(shown) > 1 else 'It is this'}: {shown[0].text}"
    if _judged_any(policy):
        return "No hazard was found" + (" in what could be read." if policy.unread else ".")
    if policy.live:
        return "Nothing was judged: no daemon could be read."
    reason = "its policy rests on what was not given" if policy.has_gaps else "this sets no policy that check knows"
    return f"Nothing was judged: {reason}."


def _judged_any(policy: Policy) -> bool:
    if policy.live:
        return bool(policy.subjects)
    return any(
        value.place and each.usable(name) and not value.unknown and reads_as_policy(each.stands_for.get(name, name))
        for each in policy.subjects
        for name, value in each.values.items()
    )


def show_diff(policy: Policy, silence: Mapping[str, str], *, notes: bool) -> Reply:
    whole = show_findings(policy, silence, notes=notes)
    found = [each for each in findings_of(policy, silence)[0] if notes or each.severity != "info"]
    diff = diff_of(policy, found)
    text = diff.text
    if not found:
        return replace(whole, data={**whole.data, "patch": text}, output=text)
    answer = f"The patch mends {len(diff.mended)} of {count(len(found), 'finding')}. Read it before you apply it."
    blocks = [Bullets(_lines(diff.mended), "Mended"), Bullets(_lines(diff.left), "To mend by hand")]
    folder = " -d /" if any(name.startswith("/") for host in policy.files for name, _ in host) else ""
    steps = [Step(f"To apply it, pipe it to: patch -p0 --binary{folder}")] if text else []
    return replace(whole, answer=answer, blocks=blocks, steps=steps, data={**whole.data, "patch": text}, output=text)


def _in_words(finding: Finding) -> str:
    """The first of its edits. The message says as much for the kinds that are left out."""
    match finding.edits[:1]:
        case [Reword(_, old, "")]:
            return " Take that clause out." if old[:100] in finding.message else f" Take out {clip(old, 200)}."
        case [Reword(_, old, new)] if new.startswith(f"({old}) && "):
            return f" Add {new.removeprefix(f'({old}) ')} to that clause."
        case [Reword(_, old, new)]:
            return f" Write {clip(new, 200)} in place of {clip(old, 200)}."
        case [Remove()]:
            return " Take that line out."
    return ""


def _lines(findings: Sequence[Finding]) -> list[str]:
    lines = [f"{describe(each)}{_in_words(each)} [{each.rule}]" for each in findings[:_MOST_SHOWN]]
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
        "core_hours_lost": finding.lost / HOUR,
        "edit": _in_words(finding).strip() or None,
        "fix": finding.fix.config if finding.fix else None,
        "fix_where": finding.fix.where if finding.fix else None,
    }
