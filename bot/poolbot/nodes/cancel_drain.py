"""Cancelling a drain. If it is cancelled while it is finishing, the node's retirement time stays stuck at 0."""

from poolbot.ads.node import Node
from poolbot.condor.pool import Pool
from poolbot.eviction.retirement import RETIREMENT
from poolbot.nodes.reader import Startds
from poolbot.reply.errors import PoolError

_FINISHING_SECONDS = 12


def cancel_drain(startds: Startds, node: Node) -> None:
    """Only the drain that `node` shows."""
    if not _cancel(startds, node):
        return
    after = startds.read(node.startd)
    if not after.jobs and retirement_is_stuck(startds.pool, after):
        # Its last job ended in the instant before, or in its only slot. Only a drain that runs to its end undoes that.
        startds.pool.drain(after.startd, after.only_these_jobs(), node.drain_reason)
        _cancel(startds, startds.read(node.startd))


def retirement_is_stuck(pool: Pool, node: Node) -> bool:
    return node.retirement_is_zero and pool.knobs(node.startd, [RETIREMENT])[RETIREMENT] not in ("", "0")


def _cancel(startds: Startds, node: Node) -> bool:
    """Whether that drain was still there."""
    seen = node
    if node.finishing_drain:
        seen = startds.wait_for(node.startd, lambda seen: not seen.finishing_drain, _FINISHING_SECONDS)
    if seen.finishing_drain:
        raise PoolError(
            f"Startd {node.name} is just finishing its drain, which cannot be cancelled safely.",
            "Try again in a minute.",
        )
    if not seen.drain or seen.drain_reason != node.drain_reason:
        return False
    startds.pool.cancel_drain(seen)
    return True
