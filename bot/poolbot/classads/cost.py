"""Whether an expression of a job's can be evaluated in good time. Its owner may have written anything."""

import math
import re

from poolbot.classads.expr import LONGEST_EXPRESSION, Ad, builds_names

_MOST_WORK = 200_000  # characters, with each attribute written out wherever it is read
_DEEPEST = 50


def too_costly(name: str, ad: Ad) -> bool:
    """Thirty attributes that each read the next one twice take a billion steps."""
    work: dict[str, float] = {}

    def work_for(name: str, depth: int) -> float:
        if name not in work:
            work[name] = math.inf  # while it is being worked out, so that a circle counts as endless
            text = ad.source(name)
            if len(text) <= LONGEST_EXPRESSION and depth < _DEEPEST and not builds_names(text):
                read = (
                    _own_attributes(text, ad)
                    if isinstance(ad.values[name], list | dict) or ad.is_expression(name)
                    else ()
                )
                work[name] = len(text) + sum(work_for(each, depth + 1) for each in read)
        return work[name]

    return name in ad and work_for(name.lower(), 0) > _MOST_WORK


def _own_attributes(text: str, ad: Ad) -> list[str]:
    """Each mention."""
    words = re.findall(r""""(?:[^"\\]|\\.)*+"|target\.\w+|'([^']*+)'|(\w+)""", text.lower())
    return [name for quoted, plain in words if (name := quoted or plain) in ad]
