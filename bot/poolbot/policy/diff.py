"""The fixes for config files, as a patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from poolbot.condor_config.edits import Edit, Extend, Reword
from poolbot.condor_config.patch import Patch
from poolbot.policy.model import Finding, Policy


@dataclass(frozen=True)
class Diff:
    patch: Patch
    mended: Sequence[Finding]
    left: Sequence[Finding]  # for a person to mend


def diff_of(policy: Policy, findings: Sequence[Finding]) -> Diff:
    patch, done = Patch([file for host in policy.files for file in host], policy.assignments), {}
    # Broken lines are joined last, since the other edits find a statement by its first line.
    for edit in sorted(dict.fromkeys(edit for each in findings for edit in each.edits), key=_is_of_one_line):
        done[edit] = patch.apply(edit) or _restate(patch, policy, edit)
    added = set()
    for each in findings:
        if each.fix and each.place and not each.edits and each.fix.config not in added:
            first = each.fix.where.startswith("first")
            patch.add(_file_for(policy, each, first=first), each.fix.config, first=first)
            added.add(each.fix.config)
    mended = [each for each in findings if (all(map(done.get, each.edits)) if each.edits else each.fix)]
    return Diff(patch, mended, [each for each in findings if each not in mended])


def _is_of_one_line(edit: Edit) -> bool:
    return isinstance(edit, Extend)


def _restate(patch: Patch, policy: Policy, edit: Edit) -> bool:
    """Where the words come from several macros, or from a template, the knob is set again in full."""
    if not isinstance(edit, Reword) or edit.place or not edit.new:
        return False
    values = [value for each in policy.subjects if (value := each.values.get(edit.knob)) and value.place]
    if len(values) != 1 or values[0].unknown or values[0].undefined or edit.old not in values[0].text:
        return False
    return patch.set_again(values[0], edit)


def _file_for(policy: Policy, finding: Finding, *, first: bool) -> str:
    """Of the host whose lines the fix must follow or, if there are none, of the finding's."""
    place = (finding.fix and finding.fix.after) or finding.place
    host = next(host for host in policy.files if place and place.file in dict(host))
    return host[0 if first else -1][0]
