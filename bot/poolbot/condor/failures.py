"""How a call to a daemon fails, and what that means."""

import re

from poolbot.ads.node import Daemon
from poolbot.reply import Step
from poolbot.reply.errors import DaemonDead, DaemonDenied, DaemonHung, HistoryOff, PoolError, SettingRefused
from poolbot.reply.words import clip, one_line, span

_DENIED = re.compile(
    r'"DENIED"|required authentication with|Failed to authenticate|AUTHENTICATE:|Not authorized|PERMISSION DENIED',
    re.IGNORECASE,
)
_PORT_CLOSED = "Connection refused|No route to host"
_NO_ROUTE = "No route to host|Network is unreachable"
# Behind the shared port a dead daemon does not refuse the connection: the handshake is cut.
_DEAD = re.compile(rf"{_PORT_CLOSED}|(Failed|Unable) to connect|SECMAN:2007|no classad from server", re.IGNORECASE)
# A daemon that exits halfway through authentication has refused nobody.
_CUT_OFF = re.compile(r"Socket closed.*required authentication with", re.DOTALL)
_SILENT = "condor_read(): timeout reading"  # followed by SECMAN:2007 too
_CHECK_HUNG = "It is hung, overloaded or cut off. Check its host, then try again."


class CallFailed(Exception):
    """The message holds the bindings' exception and debug output."""


class WorkerFailed(CallFailed):
    """The fault is on our side, and the daemon may never have been asked."""


class CallTimedOut(Exception):
    pass


def is_stale_session(failure: CallFailed) -> bool:
    """Whether the daemon has restarted since the worker last asked it."""
    return "rejected our session id" in str(failure)


def _subject(daemon: Daemon) -> str:
    return str(daemon)[0].upper() + str(daemon)[1:]


def hung(daemon: Daemon, timeout: float) -> DaemonHung:
    return DaemonHung(f"{_subject(daemon)} did not answer within {span(timeout)}.", _CHECK_HUNG)


def explain(daemon: Daemon, failure: CallFailed) -> PoolError:
    """The bindings' exceptions say almost nothing, so the cause is read from their debug output."""
    output = str(failure)
    if isinstance(failure, WorkerFailed):
        message = f"The call to {daemon} could not be made. {clip(one_line(output), 300)}"
        return PoolError(message, "Check the HTCondor client configuration that poolbot uses.")
    if "Unable to determine collector host" in output:
        return PoolError(
            "No collector is named.", "Set pool.collector, or COLLECTOR_HOST in the HTCondor configuration."
        )
    if "undefined in remote configuration" in output:
        return HistoryOff(f"{_subject(daemon)} keeps no such history.")
    if "Remote history has been disabled" in output:
        return HistoryOff(
            f"{_subject(daemon)} lets no one read its history remotely.",
            "Set its HISTORY_HELPER_MAX_CONCURRENCY above 0.",
        )
    if _DENIED.search(output) and not _CUT_OFF.search(output):
        denied = DaemonDenied(
            f"{_subject(daemon)} does not accept poolbot's credentials for this.",
            Step("To see which right or token is missing:", ("doctor",), "Run doctor"),
        )
        denied.identity = "".join(re.findall(r"for user (\S+) using method", output)[:1])
        return denied
    if _SILENT in output:
        return DaemonHung(f"{_subject(daemon)} did not answer in time.", _CHECK_HUNG)
    if _DEAD.search(output):
        dead = DaemonDead(
            f"{_subject(daemon)} is not running, or cannot be reached.", "Check its host, then try again."
        )
        dead.port_closed = bool(re.search(_PORT_CLOSED, output, re.IGNORECASE))
        dead.no_route = bool(re.search(_NO_ROUTE, output, re.IGNORECASE))
        return dead
    if "Failed to set remote daemon parameter" in output:
        return SettingRefused(f"{_subject(daemon)} refused the setting.", "Its log says why.")
    detail = clip(output.partition("\n")[0].removeprefix("HTCondorException: ").rstrip("."), 200)
    return PoolError(f"The call to {daemon} failed: {detail}.", "Its log says why. Try again once it is healthy.")
