"""Digests by name, and sending each once when it is due."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from poolbot.access.people import SERVICE, Caller, Role
from poolbot.oncall.daily import Daily
from poolbot.oncall.handover import handover
from poolbot.oncall.model import DigestMark
from poolbot.oncall.schedule import latest_due
from poolbot.oncall.settings import DigestSettings
from poolbot.oncall.sources import DigestSources
from poolbot.oncall.tables import marks_in
from poolbot.operations.commands import Commands
from poolbot.operations.outbox import Outbox
from poolbot.parsing.command_line import split
from poolbot.reply import Block, Reply, Text, Tone
from poolbot.reply.errors import BadUsage, NotFound
from poolbot.reply.words import clip, did_you_mean, listing
from poolbot.units import DAY

_BUILT_IN = ("daily", "handover")


class Digests:
    def __init__(
        self, settings: Mapping[str, DigestSettings], commands: Commands, outbox: Outbox, sources: DigestSources
    ) -> None:
        self.commands, self.outbox, self.sources = commands, outbox, sources
        self.database, self.clock = sources.history.database, sources.clock
        self.schedules = schedules(settings, outbox.channel, commands)
        self.marks = marks_in(self.database)


def schedules(own: Mapping[str, DigestSettings], channel: str | None, commands: Commands) -> dict[str, DigestSettings]:
    """Checked, so that the service refuses to start with a digest that would fail every morning."""
    digests = {"daily": DigestSettings(), "handover": DigestSettings()} | dict(own)
    if "cron" not in digests["daily"].model_fields_set:  # a table that only moves it to another channel
        digests["daily"] = digests["daily"].model_copy(update={"cron": "0 8 * * *"})
    for name, digest in digests.items():
        try:
            if not digest.commands and name not in _BUILT_IN:
                raise BadUsage("It has no commands.")
            if name in own and own[name].cron and not (digest.channel or channel):
                raise BadUsage("It has a schedule but no channel.")
            if changing := [
                command for command in digest.commands if commands.role_needed(split(command)) > Role.VIEWER
            ]:
                raise BadUsage(f'"{changing[0]}" changes the pool, and a digest may only read.')
        except BadUsage as error:
            raise BadUsage(f"The setting digests.{name} is not valid. {error}", "Correct it.") from None
    return digests


def write_digest(
    digests: Digests, caller: Caller, name: str, since: float | None = None, findings: Sequence[str] | None = None
) -> tuple[Reply, Sequence[str]]:
    """Also returns the findings of `check` that are known from now on."""
    known = digests.schedules
    if name not in known:
        raise NotFound(
            f'There is no digest "{clip(name, 40)}".{did_you_mean(name, known)}', f"There are {listing(known)}."
        )
    if commands := known[name].commands:
        return _from_commands(digests.commands, caller, name, commands), ()
    if name == "handover":
        return handover(digests.sources), ()
    if findings is None:
        findings = mark.findings if (mark := digests.marks.get(name)) else ()
    daily = Daily(digests.sources, since or digests.clock.now() - DAY, findings)
    return daily.write(), daily.findings


def _from_commands(grammar: Commands, caller: Caller, name: str, commands: Sequence[str]) -> Reply:
    replies = [grammar.run(caller, split(command)) for command in commands]
    blocks: list[Block] = list(replies[0].blocks)
    for command, reply in zip(commands[1:], replies[1:], strict=True):
        blocks += [Text(reply.answer, command), *reply.blocks]
    data = {
        "sections": [
            {"command": command, "answer": reply.answer, **reply.data}
            for command, reply in zip(commands, replies, strict=True)
        ]
    }
    tone: Tone = "warning" if any(reply.failure or reply.tone in ("warning", "bad") for reply in replies) else "plain"
    return Reply(replies[0].answer, blocks, data=data, tone=tone, footnote=f"The {name} digest")


def send_due_digests(digests: Digests) -> None:
    for name, digest in digests.schedules.items():
        channel = digest.channel or digests.outbox.channel
        if not digest.cron or not channel:
            continue
        mark = digests.marks.get(name) or digests.marks.put(name, DigestMark(digests.clock.now()))
        due = latest_due(digest.cron, digest.time_zone or digests.clock.zone, mark.due, digests.clock.now())
        if due is None:
            continue
        # One that Slack never took is replaced by this one, which then covers its period too.
        earlier = f"digest:{name}:{mark.due:.0f}"
        since, known = (
            (mark.since, mark.findings_before) if digests.outbox.waiting(earlier) else (mark.due, mark.findings)
        )
        if not mark.since:  # the first one covers at least a day
            since = min(mark.due, due - DAY)
        since = max(since, due - 7 * DAY)
        reply, findings = write_digest(digests, SERVICE, name, since, known)
        with digests.database.transaction():  # so it is queued once, whenever the service dies
            digests.outbox.withdraw(earlier)
            digests.outbox.post(f"digest:{name}:{due:.0f}", replace(reply, source=("digest", name)), channel=channel)
            digests.marks.put(name, DigestMark(due, since, tuple(findings), known))
