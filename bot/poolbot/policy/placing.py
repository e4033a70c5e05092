"""Where in a site's files a fix goes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from poolbot.condor_config import Assignment
from poolbot.eviction.advice import Fix
from poolbot.policy.model import HOST_OF

_SETTING = re.compile(r"(?m)^(?:(\w+)\.)?(\w+)(?= = )")


def knobs_set_by(fix: Fix) -> set[str]:
    return {name.upper() for _, name in _SETTING.findall(fix.config)}


def placed(fix: Fix, assignments: Sequence[Assignment]) -> Fix:
    """After the last line that sets one of its knobs, which would otherwise undo it."""
    names = knobs_set_by(fix)
    daemons = ("", *(kind for kind, role in HOST_OF.items() if role == fix.role))
    earlier = [each for each in assignments if each.name in names and each.prefix in daemons]
    if not earlier:
        return fix
    # STARTD.X outweighs X wherever it stands.
    prefixes = {each.name: each.prefix for each in earlier if each.prefix}

    def with_prefix(setting: re.Match[str]) -> str:
        return ".".join(filter(None, (setting[1] or prefixes.get(setting[2].upper()), setting[2])))

    where = f"last in config.d or anywhere else that is read after {earlier[-1].place}"
    return replace(fix, config=_SETTING.sub(with_prefix, fix.config), where=where, after=earlier[-1].place)
