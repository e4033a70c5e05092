"""Letting a cordoned node take short jobs until its deadline. If the time is lost, the cordon stands."""

import contextlib

from poolbot.ads.node import CLOSE_BY, Node
from poolbot.drain.cordon import has_persistent_config
from poolbot.nodes.reader import Startds
from poolbot.reply.errors import PoolError, SettingRefused


def set_close_by(startds: Startds, node: Node, close_by: int) -> Node:
    """0 ends the backfill. Returns the node as it is afterwards."""
    if node.close_by == close_by:
        return node
    pool = startds.pool
    if pool.can_persist and has_persistent_config(pool, node.startd):
        with contextlib.suppress(SettingRefused):  # then none is kept from before either
            pool.persist_knob(node.startd, CLOSE_BY, close_by or None)
    pool.set_knobs(node.startd, {CLOSE_BY: str(close_by)})
    after = startds.wait_for(node.startd, lambda seen: seen.close_by == close_by)
    if after.close_by != close_by:
        raise PoolError(f"Startd {node.name} accepted a new {CLOSE_BY}, but something else overrides it.")
    return after
