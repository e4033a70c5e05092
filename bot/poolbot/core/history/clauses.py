"""Which clause of a policy expression was true, and on what values."""

import re

from poolbot.core.expr import Ad, canonical, evaluate, holds, references, terms
from poolbot.core.words import clip


def at_the_time(expression: str) -> str:
    """time() reads the real clock, whereas an ad can say what CurrentTime was."""
    expression = re.sub(
        r"(?is)^\s*debug\s*(\(.*\))\s*$", lambda whole: whole[1] if canonical(whole[1]) else whole[0], expression
    )
    return re.sub(r"(?i)\btime\(\s*\)", "CurrentTime", expression)


def true_clause(expression: str, my: Ad, target: Ad) -> str:
    """Such as "Cpus > 4 (Cpus = 8)", or nothing if no clause is true on these ads."""
    clause = next((each for each in terms(at_the_time(expression), "||") if holds(each, my, target)), "")
    return clause and with_values(clause, my, target)


def with_values(clause: str, my: Ad, target: Ad) -> str:
    def shown(name: str) -> str:
        value = evaluate(name, my, target)
        return "undefined" if value is None else f"{value:,.1f}" if isinstance(value, float) else clip(str(value), 40)

    values = ", ".join(f"{name} = {shown(name)}" for name in references(clause)[:8])
    return clip(clause, 300) + (f", with {values}" if values else "")
