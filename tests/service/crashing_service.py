"""The service, killed by SIGKILL at one step. Usage: crashing_service.py STEP POOLBOT_ARGUMENTS...

The steps are counted: just before and just after each write to a daemon, and just before each result is stored.
"""

import itertools
import os
import signal
import sys

from poolbot.condor.client import Calls
from poolbot.operations.tables import OperationsTable
from poolbot_commands.main import main

WRITES = {"drain", "cancel_drain", "set_knob", "command", "kill_job"}
fatal, steps = int(sys.argv.pop(1)), itertools.count(1)
write, put_result = Calls.write, OperationsTable.put_result


def step():
    if next(steps) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)


def stepping_write(self, daemon, name, *arguments):
    if name not in WRITES:
        return write(self, daemon, name, *arguments)
    step()
    answer = write(self, daemon, name, *arguments)
    step()
    return answer


def stepping_put_result(*arguments):
    step()
    put_result(*arguments)


Calls.write, OperationsTable.put_result = stepping_write, stepping_put_result
sys.exit(main())
