"""The poolbot program."""

import gc
import io
import os
import signal
import sys

from poolbot_commands.catalog import catalog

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
    gc.disable()  # imports leave no garbage. Searching them for some, now and at exit, would slow every command.
    from poolbot_commands.shell import run_in_terminal  # here, so that --help loads nothing

    gc.freeze()
    gc.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that is not UTF-8
    try:
        return run_in_terminal(arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as after "| head". Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
