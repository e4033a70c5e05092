"""Which clause of a policy expression was true, and on what values."""

from poolbot.classads.expr import Ad, evaluate, holds, references
from poolbot.classads.terms import at_the_time, terms
from poolbot.reply.words import clip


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
