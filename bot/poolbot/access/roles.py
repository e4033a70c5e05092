"""Who may do what. Every command and every click passes through `authorise`."""

from poolbot.access.people import Caller, Role
from poolbot.access.settings import AccessSettings
from poolbot.reply.errors import Denied


def role_of(caller: Caller, access: AccessSettings) -> Role | None:
    if caller.outsider:
        return None
    if caller.at_terminal or caller.id in access.admins:  # the terminal's user holds the pool's token anyway
        return Role.ADMIN
    if caller.id in access.operators:
        return Role.OPERATOR
    return Role.VIEWER if access.viewers is None or caller.id in access.viewers or not caller.in_slack else None


def authorise(caller: Caller, needed: Role, access: AccessSettings) -> None:
    if caller.outsider:
        raise Denied(
            "This bot answers only members of its own organisation.",
            "Ask one of them, or have your workspace added to access.workspaces.",
        )
    role = role_of(caller, access)
    if role is None or role < needed:
        have = f"yours is {role}" if role else "you have none"
        raise Denied(
            f"That needs the {needed} role, and {have}.",
            f"Ask whoever runs poolbot to add your id, {caller.id}, to access.{needed}s in its settings.",
        )
    channels = access.change_channels
    if needed > Role.VIEWER and caller.in_slack and channels and caller.channel not in channels:
        raise Denied(
            "Changes cannot be made from this channel.",
            f"Use a channel in access.change_channels: {', '.join(channels)}.",
        )
