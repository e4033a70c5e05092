"""Digests by name, and sending each once when it is due."""

from collections.abc import Sequence
from dataclasses import replace

from poolbot.core.command_line import split
from poolbot.core.errors import BadUsage, NotFound
from poolbot.core.oncall import DigestMark
from poolbot.core.people import SERVICE, Caller, Role
from poolbot.core.reply import Block, Reply, Text, Tone
from poolbot.core.schedule import latest_due
from poolbot.core.times import DAY
from poolbot.core.words import clip, did_you_mean, listing
from poolbot.ops.oncall.daily import Daily
from poolbot.ops.oncall.handover import handover
from poolbot.ops.site import Site
from poolbot.settings import DigestSettings

_BUILT_IN = ("daily", "handover")


def schedules(site: Site) -> dict[str, DigestSettings]:
    """Checked, so that the service refuses to start with a digest that would fail every morning."""
    digests = {"daily": DigestSettings(cron="0 8 * * *"), "handover": DigestSettings()} | site.settings.digests
    for name, digest in digests.items():
        try:
            if not digest.commands and name not in _BUILT_IN:
                raise BadUsage("It has no commands.")
            if digest.cron and name in site.settings.digests and not (digest.channel or site.settings.slack.channel):
                raise BadUsage("It has a schedule but no channel.")
            if changing := [
                command for command in digest.commands if site.grammar.role_needed(split(command)) > Role.VIEWER
            ]:
                raise BadUsage(f'"{changing[0]}" changes the pool, and a digest may only read.')
        except BadUsage as error:
            raise BadUsage(f"The setting digests.{name} is not valid. {error}", "Correct it.") from None
    return digests


def write_digest(
    site: Site, caller: Caller, name: str, since: float | None = None, findings: Sequence[str] | None = None
) -> tuple[Reply, Sequence[str]]:
    """Also returns the findings of `check` that are known from now on."""
    known = schedules(site)
    if name not in known:
        raise NotFound(
            f'There is no digest "{clip(name, 40)}".{did_you_mean(name, known)}', f"There are {listing(known)}."
        )
    if commands := known[name].commands:
        return _from_commands(site, caller, name, commands), ()
    if name == "handover":
        return handover(site), ()
    if findings is None:
        findings = mark.findings if (mark := site.store.digests.get(name)) else ()
    daily = Daily(site, since or site.now() - DAY, findings)
    return daily.write(), daily.findings


def _from_commands(site: Site, caller: Caller, name: str, commands: Sequence[str]) -> Reply:
    replies = [site.grammar.run(site, caller, split(command)) for command in commands]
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


def send_due_digests(site: Site) -> None:
    store = site.store
    for name, digest in schedules(site).items():
        channel = digest.channel or site.settings.slack.channel
        if not digest.cron or not channel:
            continue
        mark = store.digests.get(name) or store.digests.put(name, DigestMark(site.now()))
        due = latest_due(digest.cron, digest.time_zone or site.settings.time_zone, mark.due, site.now())
        if due is None:
            continue
        # One that Slack never took is replaced by this one, which then covers its period too.
        earlier = f"digest:{name}:{mark.due:.0f}"
        since, known = (
            (mark.since, mark.findings_before) if store.outbox.waiting(earlier) else (mark.due, mark.findings)
        )
        since = max(since if mark.since else min(mark.due, due - DAY), due - 7 * DAY)
        reply, findings = write_digest(site, SERVICE, name, since, known)
        with store.transaction():  # so it is queued once, whenever the service dies
            store.outbox.withdraw(earlier)
            site.post(f"digest:{name}:{due:.0f}", replace(reply, source=("digest", name)), channel=channel)
            store.digests.put(name, DigestMark(due, since, tuple(findings), known))
