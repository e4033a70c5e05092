"""Write the settings, the Slack manifest and the HTCondor drop-ins (terminal only)"""

import os
import re
import shlex
from pathlib import Path

import click

from poolbot.access.people import Role
from poolbot.dropins import DEFAULT_IDENTITY, site_files, token_command
from poolbot.reply import Code, Reply, Step, Table
from poolbot.reply.errors import BadUsage, Refused
from poolbot.reply.words import count, listing
from poolbot_commands.verb import Call, verb

_PURPOSES = {
    "poolbot.toml": "This host. Read it: it is short.",
    "slack-manifest.json": "Slack: create the app from it.",
    "condor/central-manager.conf": "The host that runs defrag. Lets poolbot change three knobs, and keeps it off cordons.",
    "condor/execute-node.conf": "Every execute node. Its optional line, rights on the master, buys the peaceful stop.",
    "condor/cordon.conf": "Every execute node, recommended. Closes it with no risk to any job, and lasts through a reboot.",
    "condor/marked-drain.conf": "Execute nodes that cannot have the cordon. A drain that spares most jobs.",
    "condor/access-point.conf": "Access points. Records each run of a job; grants no right.",
}
_TOKEN_FILES = ("tokens/pool", "slack-bot-token", "slack-app-token")


@verb(Role.ADMIN, terminal_only=True, uses_settings=False)
@click.argument("folder", default="poolbot-setup", type=click.Path(file_okay=False, path_type=Path))
@click.option("--collector", metavar="HOST", default="", help="The central manager, if this host is not in the pool.")
@click.option("--identity", metavar="ID", default=DEFAULT_IDENTITY, help="What the pool calls the bot.")
@click.option("--channel", metavar="ID", default="", help="The Slack channel for alerts and digests.")
@click.option("--admin", "admins", metavar="ID", multiple=True, help="A Slack member who may do everything.")
@click.option("--overwrite", is_flag=True, help="Replace files that differ. Tokens are never replaced.")
def setup(
    call: Call, folder: Path, collector: str, identity: str, channel: str, admins: tuple[str, ...], overwrite: bool
) -> Reply:
    """Writes the files that a site installs into FOLDER (default poolbot-setup), and prints the token command."""
    channel, admins = channel.upper(), tuple(map(str.upper, admins))
    _require("--identity", [identity], r"\w[\w.-]*@\w[\w.-]*", DEFAULT_IDENTITY)
    _require("--collector", [collector], r"[\w.,:?=\[\]-]*", "cm.example.org:9618")
    _require("--channel", [channel], r"([CG][A-Z0-9]{8,})?", "C012AB3CD")
    _require("--admin", list(admins), r"[UW][A-Z0-9]{8,}", "U012AB3CD")
    folder = folder.expanduser().absolute()
    texts = site_files(str(folder), identity, collector, channel, admins)
    umask = os.umask(0o022)  # root writes these files, and other users read them: the service's and HTCondor's
    try:
        _write(folder, texts, overwrite=overwrite)
    except OSError as error:
        raise BadUsage(f"Cannot write {error.filename or folder}: {error.strerror}.", "Name another folder.") from None
    finally:
        os.umask(umask)
    token = f"{token_command(identity)} > {shlex.quote(str(folder / _TOKEN_FILES[0]))}"
    return Reply(
        f"{count(len(texts), 'file')} are in {folder}. Nothing in the pool has changed.",
        [
            Table(("File", "Where it goes"), [(name, _PURPOSES[name]) for name in texts]),
            Code(token, "Make the token on the central manager, as root, and bring it to this file"),
        ],
        [
            Step(f"Put Slack's two tokens into {listing(_TOKEN_FILES[1:])}, which are there with mode 0600."),
            Step("Then try it all:", ("--config", str(folder / "poolbot.toml"), "doctor")),
        ],
        {"files": [str(folder / name) for name in texts], "token_command": token},
        "good",
    )


def _require(option: str, values: list[str], pattern: str, example: str) -> None:
    if not all(re.fullmatch(pattern, value, re.ASCII) for value in values):
        raise BadUsage(f"The value of {option} is not of the right form.", f"Write it like {option} {example}.")


def _write(folder: Path, texts: dict[str, str], *, overwrite: bool) -> None:
    edited = [
        name for name, text in texts.items() if (path := folder / name).exists() and path.read_bytes() != text.encode()
    ]
    if edited and not overwrite:
        raise Refused(
            f"Nothing was written, because that would replace {listing(edited)} in {folder}.",
            "Name another folder, or add --overwrite.",
        )
    (folder / "condor").mkdir(parents=True, exist_ok=True)
    (folder / "tokens").mkdir(mode=0o700, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    for name in _TOKEN_FILES:
        (folder / name).touch(mode=0o600)  # so that a token is private from the moment it is pasted in
