"""The files that a site installs for poolbot: HTCondor config, the Slack app manifest and the settings."""

import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

# Not of the pool's UID_DOMAIN, where it could also be the name of somebody's Unix account.
DEFAULT_IDENTITY = "poolbot@poolbot"
DROPINS = ("central-manager", "execute-node", "cordon", "marked-drain", "access-point")


def dropin(name: str, identity: str = DEFAULT_IDENTITY) -> str:
    """The text of one drop-in, such as "marked-drain", granting its rights to `identity`."""
    return (files(__name__) / f"{name}.conf").read_text(encoding="utf-8").replace(DEFAULT_IDENTITY, identity)


def config_lines(name: str, identity: str = DEFAULT_IDENTITY, starting: str | tuple[str, ...] = "") -> str:
    """Some of a drop-in's lines, without its comments."""
    lines = dropin(name, identity).splitlines()
    return "\n".join(line for line in lines if line.startswith(starting) and not line.startswith("#"))


def slack_manifest() -> str:
    return (files(__name__) / "slack-manifest.json").read_text(encoding="utf-8")


def site_files(
    folder: str, identity: str = DEFAULT_IDENTITY, collector: str = "", channel: str = "", admins: Sequence[str] = ()
) -> dict[str, str]:
    """Each file's text by its path within `folder`."""

    def line(key: str, value: str | list[str], example: str | list[str] = "") -> str:
        return f"{'' if value else '# '}{key} = {json.dumps(value or example, ensure_ascii=False)}"

    settings = Template((files(__name__) / "poolbot.toml.in").read_text(encoding="utf-8")).substitute(
        collector=line("collector", collector, "cm.example.org:9618"),
        token_directory=line("token_directory", f"{folder}/tokens"),
        bot_token_file=line("bot_token_file", f"{folder}/slack-bot-token"),
        app_token_file=line("app_token_file", f"{folder}/slack-app-token"),
        channel=line("channel", channel, "C012AB3CD"),
        admins=line("admins", list(admins), ["U012AB3CD"]),
    )
    configs = {f"condor/{name}.conf": dropin(name, identity) for name in DROPINS}
    return {"poolbot.toml": settings, "slack-manifest.json": slack_manifest(), **configs}


def token_command(identity: str) -> str:
    return f"condor_token_create -identity {identity} -authz READ -authz ADMINISTRATOR -lifetime 31536000"
