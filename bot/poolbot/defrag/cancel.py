"""Cancelling one defrag daemon's drains, and nobody else's."""

from poolbot.ads.names import brief, fold, short
from poolbot.ads.node import Daemon
from poolbot.defrag.daemon import Defrag
from poolbot.nodes.cancel_drain import cancel_drain
from poolbot.parallel import ask_each
from poolbot.reply.errors import PoolError


def cancel_drains(defrag: Defrag) -> str:
    """Returns a sentence on how it went. Each node is asked for its drain's reason first."""
    nodes, reason = defrag.defrags.nodes, defrag.drain_reason

    def cancel(startd: Daemon) -> bool:
        node = nodes.startds.read(startd)
        if node.drain_reason != reason:
            return False
        failure = PoolError("It is still draining.")
        try:
            cancel_drain(nodes.startds, node)
        except PoolError as error:
            failure = error
        if nodes.startds.read(startd).drain_reason == reason:
            raise failure
        return True

    outcomes: dict[Daemon, bool | PoolError] = {}
    for pause in (0, 2):  # a drain of its last cycle takes a moment to reach the collector
        nodes.clock.sleep(pause)
        listed = nodes.collector.view().read_all()
        startds = [node.startd for node in listed.nodes.values() if node.drain_reason == reason]
        outcomes |= ask_each(cancel, [startd for startd in startds if outcomes.get(startd) is not True])
    if stuck := {short(startd.name): error for startd, error in outcomes.items() if isinstance(error, PoolError)}:
        raise PoolError(
            f"Defrag is paused, but its drain of {fold(stuck)} could not be cancelled. {next(iter(stuck.values()))}"
        )
    cancelled = [short(startd.name) for startd, outcome in outcomes.items() if outcome is True]
    done = f" Its drain of {brief(cancelled)} is cancelled." if cancelled else ""
    if partial := listed.partial:
        return f"{done} {partial} Any drain there goes on. {partial.way_out}"
    return done or " It had no drain in flight."
