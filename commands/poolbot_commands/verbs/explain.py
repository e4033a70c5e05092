"""Explain one of the rules of check"""

import click

from poolbot.access.people import Role
from poolbot.policy.rules import rules
from poolbot.policy.view import find_rule
from poolbot.reply import Bullets, Code, Reply, Step, Text
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
@click.argument("name", required=False, metavar="RULE")
def explain(call: Call, name: str | None) -> Reply:
    """Says what a rule finds, why it hurts and how to fix it. With no RULE, lists them."""
    if name is None:
        lines = [f"{rule.name}: {_plain(rule.finds).partition('. ')[0].rstrip('.')}." for rule in rules().values()]
        step = Step("For one in full:", ("explain", "RULE"))
        return Reply(f"check has {len(lines)} rules.", [Bullets(lines)], [step], {"rules": list(rules())})
    rule = find_rule(name)
    blocks = [
        Text(_plain(rule.why.prose), "Why it hurts"),
        Code(rule.example.config, "Example") if rule.example.config else Text(_plain(rule.example.prose), "Example"),
        Text(_plain(rule.fix.prose), "Fix"),
        Code(rule.fix.config, rule.where),
    ]
    data = {
        "rule": rule.name,
        "severity": rule.severity,
        "finds": rule.finds,
        "why": rule.why.prose,
        "fix": rule.fix.prose,
    }
    step = Step(f'To silence it, add {rule.name} = "your reason" under [check.silence] in the settings.')
    return Reply(f"{rule.name} ({rule.severity}): {_plain(rule.finds)}", blocks, [step], data)


def _plain(markdown: str) -> str:
    return markdown.replace("`", "")
