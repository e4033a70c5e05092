"""The files, and the parts of pages, that are made from the code. `make docs` writes them."""

import json
import re
from pathlib import Path

from poolbot.defrag.knobs import KNOBS
from poolbot.dropins import site_files
from poolbot.history.causes import causes
from poolbot.jobs.waits import waits
from poolbot.policy.rules import rules
from poolbot.settings import Section, Settings
from poolbot_commands.catalog import catalog
from poolbot_commands.grammar import verbs_of
from poolbot_commands.verbs.help import describe
from tests.store.forms import shapes

ROOT = Path(__file__).parent.parent


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |" for line in lines)


def verbs():
    def row(verb):
        options = "".join(
            f"<br>`{each.opts[0]}`: {each.help}" for each in verb.parser.params if hasattr(each, "help") and each.help
        )
        return f"`{verb.usage}`", describe(verb) + options, "terminal" if verb.terminal_only else verb.role

    return table(["Verb", "Does", "Role"], [row(verb) for name in catalog() for verb in verbs_of(name).values()])


def settings():
    def rows(model, prefix=""):
        for name, field in model.model_fields.items():
            if isinstance(field.default, Section):
                yield from rows(type(field.default), f"{name}.")
            else:
                default = (
                    ""
                    if field.default in (None, [], {})
                    else f"`{str(field.default).replace('True', 'true').replace('False', 'false')}`"
                )
                yield f"`{prefix}{name}`", default, field.description

    return table(["Setting", "Default", "Meaning"], list(rows(Settings)))


def causes_table():
    def row(cause):
        meaning, _, evidence = cause.text.partition("\n\n")
        return f"`{cause.name}`", " ".join(meaning.split()), " ".join(evidence.split())

    return table(["Cause", "Meaning", "Evidence"], [row(cause) for cause in causes().values()])


def waits_table():
    rows = ((f"`{name}`", " ".join(file.__doc__.split())) for name, file in waits().items())
    return table(["Cause", "Meaning"], rows)


def knobs():
    def row(knob):
        values = f"{knob.kind}, {knob.low:g} to {knob.high:,g}" if knob.high else knob.kind
        return f"`{knob.short}`", f"`{knob.name}`", values, knob.meaning

    return table(["Short name", "Knob", "Value", "Meaning"], map(row, KNOBS.values()))


def rule_pages():
    def passage(title, part):
        return f"**{title}** {part.prose}".strip() + (f"\n\n```\n{part.config}\n```" if part.config else "")

    parts = [
        f"### {rule.name}\n\n*{rule.severity.capitalize()}.* {rule.finds} {rule.why.prose}\n\n"
        f"{passage('Example:', rule.example)}\n\n{passage('Fix:', rule.fix)}"
        for rule in rules().values()
    ]
    return "\n\n".join(parts)


PARTS = {
    "rules": rule_pages,
    "knobs": knobs,
    "causes": causes_table,
    "waits": waits_table,
    "verbs": verbs,
    "settings": settings,
}


def files():
    """Each path with the text that it should have."""
    wanted = {ROOT / "deploy" / name: text for name, text in site_files("/etc/poolbot").items()}
    for page in (ROOT / "docs").glob("*.md"):
        marked = r"(<!-- generated: ([a-z-]+) -->\n).*?(<!-- end -->)"
        wanted[page] = re.sub(
            marked, lambda part: f"{part[1]}{PARTS[part[2]]()}\n{part[3]}", page.read_text(), flags=re.DOTALL
        )
    return wanted


def record_forms():
    """Refuses to record a form that has lost a field, or needs a new one, under the same version."""
    path, present = ROOT / "tests/store/forms.json", shapes()
    for name, fields in json.loads(path.read_text()).items():
        now = set(present.get(name, fields))
        old_classes, old_fields = ({line.partition(mark)[0] for line in fields} for mark in ".:")
        required = {line for line in now if "?:" not in line and line.partition(".")[0] in old_classes}
        if broken := (set(fields) - now) | {line for line in required if line.partition(":")[0] not in old_fields}:
            raise SystemExit(f"The stored form {name} needs an upgrade, for {sorted(broken)}")
    path.write_text(json.dumps(present, indent=0) + "\n")


if __name__ == "__main__":
    record_forms()
    for path, text in files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
