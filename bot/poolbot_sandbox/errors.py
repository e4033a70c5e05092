"""The sandbox's one exception."""


class SandboxError(Exception):
    """The sandbox could not do what was asked. The message says what to do about it."""
