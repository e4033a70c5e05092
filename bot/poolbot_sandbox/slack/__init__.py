"""A strict local stand-in for Slack: an unchanged Bolt app connects to it, and tests or a chat page drive it."""

from poolbot_sandbox.slack.directory import (
    ADMIN,
    BOT,
    GENERAL,
    GRID_MEMBER,
    OPERATOR,
    OPS,
    OUTSIDER,
    PRIVATE,
    SECOND_OPERATOR,
    VIEWER,
    Channel,
    User,
)
from poolbot_sandbox.slack.records import Ack, Message, NoAck, NotPossible, Ping, Rejection, View
from poolbot_sandbox.slack.simulator import SlackSimulator

__all__ = [
    "ADMIN",
    "BOT",
    "GENERAL",
    "GRID_MEMBER",
    "OPERATOR",
    "OPS",
    "OUTSIDER",
    "PRIVATE",
    "SECOND_OPERATOR",
    "VIEWER",
    "Ack",
    "Channel",
    "Message",
    "NoAck",
    "NotPossible",
    "Ping",
    "Rejection",
    "SlackSimulator",
    "User",
    "View",
]
