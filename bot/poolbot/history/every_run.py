"""Every run, however it ended, in the database."""

import json
import math
from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Literal

from poolbot.history.ended_run import EndedRun, Outcome
from poolbot.history.runs_table import Selection
from poolbot.store.database import Database
from poolbot.units import HOUR

Kind = Literal["schedd", "node", "user", "group"]
_NAMED: dict[int, Kind] = {1: "schedd", 5: "node", 6: "user", 7: "group"}  # by their place in a row
_BATCH = 2000  # rows per transaction, so that a backfill does not hold up commands


class EveryRun:
    def __init__(self, database: Database) -> None:
        self._database, self._query = database, database.query

    def add(self, runs: Iterable[EndedRun]) -> None:
        """Adding a run again changes nothing, so readers may overlap freely."""
        for batch in batched(runs, _BATCH, strict=False):
            columns = list(zip(*batch, strict=True))
            with self._database.transaction():
                for place, kind in _NAMED.items():
                    columns[place] = tuple(map(self._register(kind, columns[place]).get, columns[place]))
                sql = f"INSERT OR IGNORE INTO every_run VALUES (?{', ?' * 12})"  # noqa: S608
                self._database.execute_many(sql, list(zip(*columns, strict=True)))

    def latest(self, since: float, most: int) -> list[EndedRun]:
        """Newest first."""
        sql = """SELECT ended, s.name, cluster, proc, number, n.name, u.name, g.name, seconds, cpus, gpus, megabytes, outcome
                 FROM every_run CROSS JOIN names s ON s.id = schedd CROSS JOIN names n ON n.id = node
                 CROSS JOIN names u ON u.id = user CROSS JOIN names g ON g.id = accounting_group
                 WHERE ended >= ? ORDER BY ended DESC LIMIT ?"""
        return list(map(EndedRun._make, self._query(sql, since, most)))

    def lengths(self, most: int) -> list[tuple[str, int]]:
        """The users and seconds of the latest runs that ended by themselves."""
        sql = """SELECT name, seconds FROM (SELECT * FROM every_run ORDER BY ended DESC LIMIT ?)
                 CROSS JOIN names ON id = user WHERE outcome = ?"""
        return self._query(sql, most, Outcome.SUCCEEDED)

    def names(self, kind: Kind) -> list[str]:
        return [name for (name,) in self._query("SELECT name FROM names WHERE kind = ?", kind)]

    def core_seconds(self, selection: Selection) -> float:
        """Of all the runs that ended in that period, of those users and on those nodes."""
        clauses, values = "", []
        for column, names in (("user", selection.users), ("node", selection.nodes)):
            if names is not None:
                clauses += f" AND {column} IN (SELECT value FROM json_each(?))"  # noqa: S608
                values.append(json.dumps(list(self._ids(column, names).values())))

        def by_run(start: float, before: float) -> float:
            sql = f"SELECT total(seconds * cpus) FROM every_run WHERE ended >= ? AND ended < ?{clauses}"  # noqa: S608
            return float(self._query(sql, start, before, *values)[0][0])

        before = math.floor(selection.end) + 1
        first, last = math.ceil(selection.start / HOUR), math.floor(before / HOUR)
        if selection.nodes is not None or first >= last:
            return by_run(selection.start, before)
        sql = f"SELECT total(core_seconds) FROM delivered WHERE hour >= ? AND hour < ?{clauses}"  # noqa: S608
        whole_hours = float(self._query(sql, first, last, *values)[0][0])
        return by_run(selection.start, first * HOUR) + whole_hours + by_run(last * HOUR, before)

    def prune(self, before: float) -> None:
        self._query("DELETE FROM every_run WHERE ended < ?", before)
        self._query("DELETE FROM delivered WHERE hour < ?", before // HOUR)

    def _register(self, kind: Kind, names: Sequence[str]) -> dict[str, int]:
        sql = "INSERT OR IGNORE INTO names (kind, name) SELECT ?, value FROM json_each(?)"
        self._query(sql, kind, json.dumps(unique := list(set(names))))
        return self._ids(kind, unique)

    def _ids(self, kind: str, names: Sequence[str]) -> dict[str, int]:
        sql = "SELECT name, id FROM names WHERE kind = ? AND name IN (SELECT value FROM json_each(?))"
        return dict(self._query(sql, kind, json.dumps(list(names))))
