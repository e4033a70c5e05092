"""Keeping Slack's tokens from other programs."""

from collections.abc import Mapping


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """For a child process, which has no business with Slack's tokens."""
    return {name: value for name, value in environment.items() if not name.upper().startswith(("POOLBOT_", "SLACK_"))}
