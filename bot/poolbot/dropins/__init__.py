"""The HTCondor config files that a site installs for poolbot, and the Slack app manifest."""

from importlib.resources import files

EXAMPLE_IDENTITY = "poolbot@example.org"


def dropin(name: str, identity: str = EXAMPLE_IDENTITY) -> str:
    """The text of one drop-in, such as "marked-drain", granting its rights to `identity`."""
    return (files(__name__) / f"{name}.conf").read_text(encoding="utf-8").replace(EXAMPLE_IDENTITY, identity)


def slack_manifest() -> str:
    return (files(__name__) / "slack-manifest.json").read_text(encoding="utf-8")
