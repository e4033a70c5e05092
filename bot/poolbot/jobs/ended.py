"""How a job ended."""

import signal

from poolbot.eviction.fate import REMOVED
from poolbot.history.diagnosis import Fault
from poolbot.history.run import Actor, Standing
from poolbot.jobs.explanation import Explanation, unknown
from poolbot.reply.words import clip, one_line

_EXIT_HINTS = {
    126: "A shell gives that when a command cannot be run. Check its permissions.",
    127: "A shell gives that when a command is not found. Check the PATH and the software on the node.",
    137: "A shell gives that when its child is killed with SIGKILL, as for using too much memory.",
}
_SIGNAL_HINTS: dict[int, str] = {
    signal.SIGKILL: "That is often the kernel's answer to using too much memory. Compare its use with request_memory.",
    signal.SIGSEGV: "The program crashed.",
    signal.SIGABRT: "The program aborted itself.",
    signal.SIGILL: "It may have been built for a newer processor than the node's.",
    signal.SIGBUS: "A file that it had mapped may have gone, or a disk filled.",
}
_READ = "Its error file should say more."
_REMOVED_BY = {"person": "user-action", "job": "job-policy", "system": "system-policy"}


def how_it_ended(standing: Standing) -> Explanation:
    if standing.status == REMOVED:
        return _removal(standing)
    if standing.signal is not None:
        names = {each.value: each.name for each in signal.Signals}
        message = f"it was killed by signal {standing.signal}" + (
            f" ({names[standing.signal]})" if standing.signal in names else ""
        )
        return Explanation(
            "proven", message, remedy=f"{_SIGNAL_HINTS.get(standing.signal, '')} {_READ}".strip(), cause="signalled"
        )
    if standing.exit_code:
        remedy = f"{_EXIT_HINTS.get(standing.exit_code, '')} {_READ}".strip()
        # A command can be missing from one node only.
        fault: Fault | None = None if standing.exit_code in _EXIT_HINTS else "job"
        return Explanation(
            "proven", f"it exited with status {standing.exit_code}", remedy=remedy, fault=fault, cause="failed"
        )
    if standing.exit_code is None:
        return unknown("its exit status is not on record")
    return Explanation("proven", "it exited with status 0", cause="succeeded")


def _removal(standing: Standing) -> Explanation:
    actor = Actor.of(standing.reason)
    if actor.kind not in _REMOVED_BY:
        return Explanation(
            "proven", f'it was removed with the reason "{clip(one_line(standing.reason), 150)}"', cause="other"
        )
    faults: dict[str, Fault] = {"person": "person", "job": "job", "system": "site"}
    message = f"it was removed by {actor.name or 'a user'}"
    return Explanation("proven", message, fault=faults[actor.kind], cause=_REMOVED_BY[actor.kind])
