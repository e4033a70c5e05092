"""What the network between poolbot and a daemon can do wrong."""

from collections.abc import Iterator

from poolbot.ads.names import short
from poolbot.ads.node import Daemon
from poolbot.condor.pool import Pool
from poolbot.doctor.checks import Check
from poolbot.nodes.reader import Reading
from poolbot.reply.errors import DaemonDead, DaemonHung, PoolError
from poolbot.reply.words import span

_CLOCKS_APART = 30  # seconds
_CALL_BACK = (
    "It is behind CCB, and did not answer. If it is up, its broker is older than 25.12, and it must connect back to this "
    "host. Upgrade the broker, or open these ports here and put the lines into this host's HTCondor config."
)


def silent_collectors(pool: Pool) -> Iterator[Check]:
    for name in pool.silent_collectors():
        yield Check(
            "error", "collector", "It does not answer, though another does. Check its host, and the way to it.", name
        )


def behind_ccb(daemon: Daemon, error: PoolError) -> Check | None:
    if "CCBID=" in daemon.address and isinstance(error, DaemonDead | DaemonHung):
        return Check("error", daemon.kind, _CALL_BACK, short(daemon.name), "IN_LOWPORT = 9700\nIN_HIGHPORT = 9750")
    return None


def clock_trouble(reading: Reading, now: float, host: str) -> Iterator[Check]:
    """The node was read at some time from `reading.at` to `now`."""
    theirs = reading.node.slots[0].integer("MyCurrentTime")
    off = theirs - min(max(theirs, reading.at), now)
    if theirs and abs(off) > _CLOCKS_APART:
        way = "ahead of" if off > 0 else "behind"
        message = (
            f"Its clock is about {span(round(abs(off) / 60) * 60)} {way} this host's, so ages and deadlines are off."
        )
        yield Check("note", "startd", message, host, "timedatectl set-ntp true  # on both")
