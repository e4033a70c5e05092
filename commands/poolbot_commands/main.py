"""The poolbot program."""

import gc
import io
import os
import signal
import sys

from poolbot_commands.screen import Screen
from poolbot_commands.service_socket import run_in_service
lazy from poolbot_commands.catalog import catalog

USAGE = """Usage: poolbot [--config FILE] [--json] [--yes] VERB ...

{verbs}

A verb that changes the pool shows its plan and asks first; --yes confirms it.
For one verb's options: poolbot help VERB"""


def main() -> int:
    arguments = sys.argv[1:]
    if arguments in ([], ["--help"], ["-h"]):
        verbs = "\n".join(f"  {name:<10} {summary}" for name, summary in catalog().items())
        print(USAGE.format(verbs=verbs))  # noqa: T201
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that is not UTF-8
    try:
        code = run_in_service(arguments, screen := Screen())
        return _run_here(arguments, screen) if code is None else code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as after "| head". Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE


def _run_here(arguments: list[str], screen: Screen) -> int:
    gc.disable()  # imports leave no garbage. Searching them for some, now and at exit, would slow every command.
    from poolbot_commands.shell import run_here

    gc.freeze()
    gc.enable()
    return run_here(arguments, screen)
