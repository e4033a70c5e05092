"""The unchanged poolbot program, pointed at a sandbox pool and the Slack simulator."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.slack import ADMIN, OPERATOR, OPS, SECOND_OPERATOR, SlackSimulator
from poolbot_sandbox.waiting import wait_until


class Bot:
    """Entering starts its service. `terminal` works with or without one."""

    def __init__(
        self, folder: Path, pool: SandboxPool, slack: SlackSimulator | None = None, /, **settings: Any
    ) -> None:
        """A keyword argument is a setting, or a dict of the settings in a section."""
        self.slack, self.folder = slack, folder
        self.config, self.log_file = folder / "poolbot.toml", folder / "service.log"
        self.process: subprocess.Popen[bytes] | None = None
        values: dict[str, Any] = {"state_dir": str(folder / "state"), "poll_interval": "2s"}
        values["pool"] = {
            "condor_config": str(pool.client_config),
            "condor_config_val": str(pool.release.program("condor_config_val")),
        }
        if slack:
            tokens = {"bot_token": slack.bot_token, "app_token": slack.app_token}
            values["slack"] = {**tokens, "api_url": slack.api_url, "channel": OPS.id}
            values["access"] = {"admins": [ADMIN.id], "operators": [OPERATOR.id, SECOND_OPERATOR.id]}
        for name, value in settings.items():
            values[name] = values.get(name, {}) | value if isinstance(value, dict) else value
        self.config.write_text("".join(f"{name} = {_toml(value)}\n" for name, value in values.items()))

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()

    def command_line(self, *words: str) -> list[str]:
        return [sys.executable, "-P", "-m", "poolbot_commands", "--config", str(self.config), *words]

    @property
    def environment(self) -> dict[str, str]:
        """Without the user's own settings and proxies, which could lead away from loopback."""
        return {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(("POOLBOT_", "_CONDOR_")) and not name.upper().endswith("_PROXY")
        }

    def start(self, command_line: list[str] | None = None) -> None:
        starts = self.log.count('"started"')
        command_line = command_line or self.command_line("serve", *(() if self.slack else ["--no-slack"]))
        with self.log_file.open("ab") as log:
            # In its own session, so that Ctrl-C reaches only its owner, who then stops it.
            process = subprocess.Popen(
                command_line, stdout=log, stderr=log, env=self.environment, start_new_session=True
            )
        self.process = process
        wait_until(lambda: self.log.count('"started"') > starts or process.poll() is not None, "the bot to start")
        if self.log.count('"started"') == starts:
            raise SandboxError(f"The bot did not start.\n{self.log[-2000:]}")
        if self.slack:
            self.slack.wait_connected(60)

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(20)
            finally:
                self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    @property
    def log(self) -> str:
        return self.log_file.read_text() if self.log_file.exists() else ""

    def terminal(self, *words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.command_line(*words),
            capture_output=True,
            text=True,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            check=False,
        )


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)} = {_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value)
