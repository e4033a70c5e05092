"""The nodes that the collector has listed lately."""

from collections.abc import Mapping

from poolbot.nodes.partial_view import REMEMBERED_FOR, KnownNode
from poolbot.store.database import Database

_REWRITTEN_AFTER = 600  # so that most polls write nothing


class KnownNodes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def recall(self, now: float) -> list[KnownNode]:
        sql = "SELECT name, machine, last_listed FROM known_nodes WHERE last_listed > ?"
        return [KnownNode(*row) for row in self._database.query(sql, now - REMEMBERED_FOR)]

    def note(self, machines: Mapping[str, str], now: float) -> None:
        """`machines` has the host of each node that is listed now."""
        sql = "SELECT name FROM known_nodes WHERE last_listed > ?"
        fresh = {name for (name,) in self._database.query(sql, now - _REWRITTEN_AFTER)}
        if rows := [(name, machine, now) for name, machine in machines.items() if name not in fresh]:
            with self._database.transaction():
                self._database.query("DELETE FROM known_nodes WHERE last_listed <= ?", now - REMEMBERED_FOR)
                self._database.execute_many("INSERT OR REPLACE INTO known_nodes VALUES (?, ?, ?)", rows)
