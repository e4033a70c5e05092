"""What `whatif` reads from the database."""

import json
from collections.abc import Sequence

from poolbot.history.ended_run import Outcome
from poolbot.history.replayable import Replayable
from poolbot.history.runs_table import Selection
from poolbot.store.database import Database


class Replayables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, rediagnosed: Sequence[tuple[int, int]], rows: Sequence[Replayable]) -> None:
        """`rediagnosed` are the end and the id of each run whose row, if it had one, is out of date."""
        self._database.execute_many("DELETE FROM replayable WHERE ended = ? AND run = ?", rediagnosed)
        self._database.execute_many(f"INSERT INTO replayable VALUES (?{', ?' * 14})", rows)  # noqa: S608

    def within(self, selection: Selection) -> list[Replayable]:
        sql = """SELECT * FROM replayable WHERE ended BETWEEN ?1 AND ?2
                 AND (?3 = 'null' OR node IN (SELECT value FROM json_each(?3)))
                 AND (?4 = 'null' OR cause IN (SELECT value FROM json_each(?4)))"""
        filters = json.dumps(selection.nodes), json.dumps(selection.causes)
        return list(map(Replayable._make, self._database.query(sql, selection.start, selection.end, *filters)))

    def count(self, selection: Selection) -> int:
        sql = "SELECT count(*) FROM replayable WHERE ended BETWEEN ? AND ?"
        return int(self._database.query(sql, selection.start, selection.end)[0][0])

    def drains(self, selection: Selection) -> list[tuple[str, int, str, float]]:
        """The node, start and reason of each that was seen on a node, and when it last was."""
        sql = """SELECT node, started, reason, last_seen FROM drains WHERE seen AND started BETWEEN ?1 AND ?2
                 AND (?3 = 'null' OR node IN (SELECT value FROM json_each(?3)))"""
        return self._database.query(sql, selection.start, selection.end, json.dumps(selection.nodes))

    def finished_during(self, drains: Sequence[tuple[str, int]]) -> list[tuple[str, int, int, int, int]]:
        """For each run that ended by itself after one of these had begun: that node and time, and its start, end and cores.

        One pass over the runs, since they have no index by node.
        """
        if not drains:
            return []
        with self._database.transaction():
            query = self._database.query
            query(
                "CREATE TEMP TABLE asked (node INTEGER, began INTEGER, name TEXT, PRIMARY KEY (node, began)) WITHOUT ROWID"
            )
            fill = "INSERT OR IGNORE INTO asked SELECT id, ?2, name FROM names WHERE kind = 'node' AND name = ?1"
            self._database.execute_many(fill, drains)
            sql = """SELECT name, began, ended - seconds, ended, cpus FROM every_run CROSS JOIN asked
                     ON asked.node = every_run.node AND began > ended - seconds AND began <= ended
                     WHERE ended >= ? AND outcome IN (?, ?)"""
            found = query(sql, min(began for _, began in drains), Outcome.SUCCEEDED, Outcome.FAILED)
            query("DROP TABLE asked")
            return found

    def prune(self, before: float) -> None:
        self._database.query("DELETE FROM replayable WHERE ended < ?", before)
