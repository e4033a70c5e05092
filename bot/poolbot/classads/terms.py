"""Taking an expression apart as text, and what that shows about it."""

import re
from functools import lru_cache

from poolbot.classads.expr import Ad, canonical, evaluate, references
from poolbot.classads.expr import expression as as_expression

_STRING_OR_BRACKET = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[(\[{]|[)\]}]"""
_TOKEN = re.compile(_STRING_OR_BRACKET + r"|&&|\|\||=\?=|\?:|\?")
_LONGEST_CACHED = 2000
_DEEPEST = 64  # levels of brackets and operators that are taken apart


def terms(text: str, operator: str) -> list[str]:
    """The operands of an outermost && or ||, without their brackets; else the expression alone."""
    split = _short_terms if len(text) < _LONGEST_CACHED else _terms
    return list(split(text.strip(), operator, _DEEPEST))


def _terms(text: str, operator: str, levels: int) -> list[str]:
    outermost = _outermost(text) if levels else []
    if len(outermost) == 2 and text.startswith("(") and text.endswith(")"):
        return _terms(text[1:-1].strip(), operator, levels - 1)
    looser = {"?", "||"} - {operator}
    cuts = [token for token in outermost if token[0] == operator]
    if not cuts or any(token[0] in looser for token in outermost):
        return [text]
    starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(text)]
    parts = [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]
    return [term for part in parts for term in _terms(part, operator, levels - 1)]


_short_terms = lru_cache(maxsize=1024)(_terms)


def _outermost(text: str) -> list[re.Match[str]]:
    """Operators outside all brackets, and the brackets that open and close there."""
    depth, found = 0, []
    for token in _TOKEN.finditer(text):
        depth -= token[0] in ")]}"
        if depth == 0:
            found.append(token)
        depth += token[0] in "([{"
    return found


def arguments_of(function: str, text: str) -> list[str]:
    """The arguments, if the whole expression is one call of that function."""
    (call, *more) = terms(text, "||")
    opening = re.match(rf"(?i){function}\s*\(", call)
    if more or not opening or len(_outermost(call)) != 2 or not call.endswith(")"):
        return []
    inside, depth, cuts = call[opening.end() : -1], 0, [-1]
    for token in re.finditer(f"{_STRING_OR_BRACKET}|,", inside):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        cuts += [token.start()] if token[0] == "," and not depth else []
    return [inside[start + 1 : end].strip() for start, end in zip(cuts, [*cuts[1:], len(inside)], strict=True)]


def varies(text: str) -> bool:
    """Whether an expression can change its value while no attribute does."""
    return bool(re.search(r"(?i)\b(time|random|eval)\s*\(|\bCurrentTime\b", text))


def never_true(text: str, ad: Ad, fixed: Ad, depth: int = 0) -> bool:
    """Whether the attributes in `fixed` alone keep an expression of `ad` from being true, whatever else changes."""
    if depth > 20:
        return False
    for operator, combine in (("&&", any), ("||", all)):
        if len(parts := terms(text, operator)) > 1:
            return combine(never_true(part, ad, fixed, depth + 1) for part in parts)
    name = re.sub(r"(?i)^my\.", "", parts[0])
    if name.lower() == "undefined":
        return True
    if name in ad and name not in fixed:
        return never_true(ad.source(name), ad, fixed, depth + 1)
    return not varies(text) and not references(text, fixed) and evaluate(text, fixed) in (False, 0)


def at_the_time(expression: str) -> str:
    """time() reads the real clock, whereas an ad can say what CurrentTime was."""
    expression = re.sub(
        r"(?is)^\s*debug\s*(\(.*\))\s*$", lambda whole: whole[1] if canonical(whole[1]) else whole[0], expression
    )
    return re.sub(r"(?i)\btime\(\s*\)", "CurrentTime", expression)


def ad_at(ad: Ad, moment: float) -> Ad:
    """The ad as it reads at another moment."""
    timed = {name: ad.source(name) for name in ad.values if ad.is_expression(name) and varies(ad.source(name))}
    rewritten = {name: as_expression(at_the_time(text)) for name, text in timed.items()}
    return ad.updated(rewritten | {"CurrentTime": int(moment)})
