"""Cancelling one defrag daemon's drains, and nobody else's."""

import time

from poolbot.condor.pool import ask_each
from poolbot.core.errors import PoolError
from poolbot.core.names import brief, fold, short
from poolbot.core.node import Daemon
from poolbot.ops.closing import latches
from poolbot.ops.closing.look import read_node
from poolbot.ops.defrag.daemon import Defrag
from poolbot.ops.roster import Roster


def cancel_drains(defrag: Defrag) -> str:
    """Returns a sentence on how it went. Each node is asked for its drain's reason first."""
    site, reason = defrag.site, defrag.drain_reason

    def cancel(startd: Daemon) -> bool:
        node = read_node(site, startd)
        if node.drain_reason != reason:
            return False
        failure = PoolError("It is still draining.")
        try:
            latches.cancel_drain(site, node)
        except PoolError as error:
            failure = error
        if read_node(site, startd).drain_reason == reason:
            raise failure
        return True

    outcomes: dict[Daemon, bool | PoolError] = {}
    for pause in (0, 2):  # a drain of its last cycle takes a moment to reach the collector
        time.sleep(pause)
        roster = Roster(site).read_all()
        startds = [node.startd for node in roster.nodes.values() if node.drain_reason == reason]
        outcomes |= ask_each(cancel, [startd for startd in startds if outcomes.get(startd) is not True])
    if stuck := {short(startd.name): error for startd, error in outcomes.items() if isinstance(error, PoolError)}:
        raise PoolError(
            f"Defrag is paused, but its drain of {fold(stuck)} could not be cancelled. {next(iter(stuck.values()))}"
        )
    cancelled = [short(startd.name) for startd, outcome in outcomes.items() if outcome is True]
    done = f" Its drain of {brief(cancelled)} is cancelled." if cancelled else ""
    if partial := roster.partial:
        return f"{done} {partial} Any drain there goes on. {partial.way_out}"
    return done or " It had no drain in flight."
