"""A site's hooks. Each runs under a small process of its own, which records the outcome even if the bot has crashed."""

import json
import math
import operator
import os
import re
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from poolbot.child_environment import without_secrets
from poolbot.clock import Clock
from poolbot.reply.errors import Refused
from poolbot.reply.words import clip, one_line
from poolbot.runbooks.settings import HookSettings
from poolbot.store.locks import Locks

_SLOWEST_START = 30


@dataclass(frozen=True)
class Hooks:
    settings: Mapping[str, HookSettings]
    folder: Path  # of the records
    locks: Locks

    def await_all(self) -> None:
        """systemd and Docker kill whatever outlives the service. Each hook has a timeout, so this ends."""
        Clock().wait_for(self._any_running, operator.not_, math.inf, slowest=0.1)

    def forget(self, run_id: str) -> None:
        for record in self.folder.glob(f"{run_id}-*"):
            record.unlink(missing_ok=True)

    def _any_running(self) -> bool:
        return any(self.locks.held(record.name) for record in self.folder.glob("*"))


class Hook:
    """One run of a hook. However often it is started, it runs at most once."""

    def __init__(self, hooks: Hooks, name: str, attempt: str) -> None:
        self._hooks, self._name = hooks, name
        self._record = hooks.folder / attempt

    @property
    def begun(self) -> bool:
        return self._record.exists()

    def start(self, machine: str) -> None:
        """Returns once it has begun, so that it follows closely on whatever was checked before it."""
        hook = self._hooks.settings.get(self._name)
        if hook is None:
            raise Refused(f"The settings have no hook {self._name}.", f"Add [hooks.{self._name}] with its command.")
        # The names come from the collector, not from chat. Still, a node chooses its own.
        if any("{node}" in word for word in hook.command) and not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", machine):
            raise Refused(f'The {self._name} hook needs a plain host name, and "{clip(machine, 60)}" is not one.')
        command = [word.replace("{node}", machine) for word in hook.command]
        self._record.parent.mkdir(mode=0o700, exist_ok=True)
        runner = [
            sys.executable,
            "-P",
            "-m",
            f"{__package__}._hook_runner",
            str(self._record),
            str(hook.timeout),
            *command,
        ]
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(
            runner, stdin=quiet, stdout=quiet, stderr=quiet, env=without_secrets(os.environ), start_new_session=True
        )
        threading.Thread(target=process.wait, daemon=True).start()
        Clock().wait_for(lambda: self.begun or process.returncode is not None, bool, _SLOWEST_START, slowest=0.02)
        if not self.begun:
            process.kill()
            if not (self.begun or self._hooks.locks.held(self._record.name)):
                raise Refused(f"The {self._name} hook could not be started. Check that state_dir can be written to.")

    def outcome(self) -> tuple[bool | None, str] | None:
        """None while it runs. Then whether it succeeded, or None again if nobody saw it end, and a sentence."""
        if not self.begun or self._hooks.locks.held(self._record.name):
            return None
        try:
            problem, output = json.loads(self._record.read_text())
        except ValueError:
            return None, f"The {self._name} hook was interrupted, so its outcome is unknown."
        return not problem, f"The {self._name} hook {problem or 'succeeded'}. {clip(one_line(output), 200)}".strip()
