"""What `doctor` finds, and how it is told."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Literal

from poolbot.ads.names import brief
from poolbot.reply import Block, Code, Reply, Step, Table
from poolbot.reply.errors import PoolbotError
from poolbot.reply.words import count

Level = Literal["error", "note", "ok"]
_WORST_FIRST: tuple[Level, ...] = ("error", "note", "ok")


@dataclass(frozen=True)
class Check:
    level: Level
    part: str  # such as "startd" or "Slack"
    message: str  # without the host's name, so that hosts with the same trouble share a row
    host: str = ""
    lines: str = ""  # the config or command that is missing

    @classmethod
    def of(cls, part: str, error: PoolbotError) -> Check:
        return cls("error", part, " ".join([str(error), *(step.text for step in error.steps)]))


def show_checks(checks: Iterable[Check]) -> Reply:
    found = sorted(checks, key=lambda each: _WORST_FIRST.index(each.level))
    hosts: dict[Check, list[str]] = defaultdict(list)
    for each in found:
        hosts[replace(each, host="")] += [each.host] if each.host else []
    subjects = {each: f"{each.part} {brief(names)}".strip() for each, names in hosts.items()}
    errors, notes = ([each for each in hosts if each.level == level] for level in ("error", "note"))
    if errors:
        answer = f"poolbot is not ready: {count(len(errors), 'error')}. {subjects[errors[0]]}: {errors[0].message}"
    else:
        answer = "poolbot is ready" + (f", with {count(len(notes), 'note')}." if notes else ".")
    blocks: list[Block] = [
        Table(("Result", "Part", "Found"), [(each.level, subjects[each], each.message) for each in hosts]),
        *(Code(each.lines, f"For {subjects[each]}") for each in hosts if each.lines),
    ]
    step = Step("Once that is put right:", ("doctor",), "Run again")
    if not errors:
        step = Step("Next, look for policy that kills jobs:", ("check",), "Check the pool")
    data = {"checks": [asdict(each) for each in found]}
    return Reply(answer, blocks, [step], data, "bad" if errors else "good", "findings" if errors else None)
