"""A site's hooks. Each runs under a small process of its own, which records the outcome even if the bot has crashed."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

from poolbot.core.errors import Refused
from poolbot.core.words import clip, one_line
from poolbot.ops.site import Site
from poolbot.settings import without_secrets

_SLOWEST_START = 30


class Hook:
    """One run of a hook. However often it is started, it runs at most once."""

    def __init__(self, site: Site, name: str, attempt: str) -> None:
        self._site, self._name = site, name
        self._record = site.settings.state_dir / "hooks" / attempt

    @property
    def begun(self) -> bool:
        return self._record.exists()

    def start(self, machine: str) -> None:
        """Returns once it has begun, so that it follows closely on whatever was checked before it."""
        hook = self._site.settings.hooks.get(self._name)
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
        deadline = time.monotonic() + _SLOWEST_START
        while not self.begun and process.returncode is None and time.monotonic() < deadline:
            time.sleep(0.02)
        if not self.begun:
            process.kill()
            if not (self.begun or self._site.store.locks.held(self._record.name)):
                raise Refused(f"The {self._name} hook could not be started. Check that state_dir can be written to.")

    def outcome(self) -> tuple[bool | None, str] | None:
        """None while it runs. Then whether it succeeded, or None again if nobody saw it end, and a sentence."""
        if not self.begun or self._site.store.locks.held(self._record.name):
            return None
        try:
            problem, output = json.loads(self._record.read_text())
        except ValueError:
            return None, f"The {self._name} hook was interrupted, so its outcome is unknown."
        return not problem, f"The {self._name} hook {problem or 'succeeded'}. {clip(one_line(output), 200)}".strip()


def await_hooks(site: Site) -> None:
    """systemd and Docker kill whatever outlives the service. Each hook has a timeout, so this ends."""
    while any(site.store.locks.held(record.name) for record in (site.settings.state_dir / "hooks").glob("*")):
        time.sleep(0.1)


def forget_hooks(folder: Path, run_id: str) -> None:
    for record in (folder / "hooks").glob(f"{run_id}-*"):
        record.unlink(missing_ok=True)
