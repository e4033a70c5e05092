"""The nodes that the collector has listed, by which one that leaves is noticed."""

import json
from collections.abc import Iterable, Mapping

from poolbot.ads.node import Node
from poolbot.nodes.partial_view import KnownNode
from poolbot.store.database import Database
from poolbot.units import DAY


class KnownNodes:
    def __init__(self, database: Database, forget_after: float) -> None:
        self._database, self.forget_after = database, forget_after
        self._noted: object = None

    def absent(self, listed: Mapping[str, Node], now: float) -> dict[str, KnownNode]:
        sql = "SELECT * FROM known_nodes WHERE last_listed > ? AND name NOT IN (SELECT value FROM json_each(?))"
        rows = self._database.query(sql, now - self.forget_after, json.dumps(list(listed)))
        return {row[0]: KnownNode(*row) for row in rows}

    def note(self, listed: Mapping[str, Node], now: float) -> None:
        if listed is self._noted:  # many views share one listing
            return
        rows = [
            (name, node.machine, min(now, node.last_heard or now), node.cores, node.jobs_left, node.transient)
            for name, node in listed.items()
        ]
        with self._database.transaction():
            old = "DELETE FROM known_nodes WHERE last_listed <= iif(transient, ?, ?)"
            self._database.query(old, now - DAY, now - self.forget_after)
            self._database.execute_many("INSERT OR REPLACE INTO known_nodes VALUES (?, ?, ?, ?, ?, ?)", rows)
        self._noted = listed

    def cores(self) -> dict[str, int]:
        return dict(self._database.query("SELECT name, cores FROM known_nodes"))

    def forget(self, names: Iterable[str]) -> None:
        self._database.execute_many("DELETE FROM known_nodes WHERE name = ?", [(name,) for name in names])
