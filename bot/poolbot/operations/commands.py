"""Running a command's words, as Slack, a runbook's steps and a digest's sections do."""

from collections.abc import Sequence
from typing import Protocol

from poolbot.access.people import Caller, Role
from poolbot.reply import Reply


class Commands(Protocol):
    def run(self, caller: Caller, words: Sequence[str]) -> Reply:
        """Never raises: whatever goes wrong becomes the answer."""

    def role_needed(self, words: Sequence[str]) -> Role:
        """Raises BadUsage if the words are not a command that a runbook or digest may give."""
