"""Every run, however it ended, in the database."""

import json
import math
from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Literal, NamedTuple

from poolbot.history.ended_run import EndedRun, Outcome
from poolbot.history.runs_table import Selection
from poolbot.store.database import Database
from poolbot.units import HOUR

Kind = Literal["schedd", "node", "user", "group"]
_NAMED: dict[int, Kind] = {1: "schedd", 5: "node", 6: "user", 7: "group"}  # by their place in a row
_BATCH = 2000  # rows per transaction, so that a backfill does not hold up commands


class Delivered(NamedTuple):
    core_seconds: float = 0
    gpu_seconds: float = 0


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

    def lengths(self, most: int) -> list[tuple[str, int, bool]]:
        """The user and seconds of the latest runs that succeeded or were interrupted, and whether each succeeded."""
        sql = """SELECT name, seconds, outcome = ?2 FROM (SELECT * FROM every_run ORDER BY ended DESC LIMIT ?1)
                 CROSS JOIN names ON id = user WHERE outcome IN (?2, ?3)"""
        return self._query(sql, most, Outcome.SUCCEEDED, Outcome.INTERRUPTED)

    def count(self, since: float, most: int) -> int:
        return int(
            self._query("SELECT count(*) FROM (SELECT 1 FROM every_run WHERE ended >= ? LIMIT ?)", since, most)[0][0]
        )

    def names(self, kind: Kind) -> list[str]:
        """Also the users and nodes of interrupted runs that are not among these."""
        return [name for (name,) in self._query("SELECT name FROM names WHERE kind = ?", kind)]

    def delivered(self, selection: Selection) -> dict[str, Delivered]:
        """By user, of all the runs that ended in that period, of those users and on those nodes."""
        clauses, values = "", []
        for column, names in (("user", selection.users), ("node", selection.nodes)):
            if names is not None:
                clauses += f" AND {column} IN (SELECT value FROM json_each(?))"  # noqa: S608
                values.append(json.dumps(list(self._ids(column, names).values())))
        used = "seconds * cpus AS cores, seconds * gpus AS gpus"
        by_run = f"SELECT user, {used} FROM every_run WHERE ended >= ? AND ended < ?{clauses}"  # noqa: S608
        by_hour = f"SELECT user, core_seconds, gpu_seconds FROM delivered WHERE hour >= ? AND hour < ?{clauses}"  # noqa: S608
        before = math.floor(selection.end) + 1
        first, last = math.ceil(selection.start / HOUR), math.floor(before / HOUR)
        parts = [(by_run, selection.start, first * HOUR), (by_hour, first, last), (by_run, last * HOUR, before)]
        if selection.nodes is not None or first >= last:
            parts = [(by_run, selection.start, before)]
        rows = " UNION ALL ".join(sql for sql, _, _ in parts)
        sums = f"SELECT user, total(cores) AS cores, total(gpus) AS gpus FROM ({rows}) GROUP BY user"  # noqa: S608
        sql = f"SELECT name, cores, gpus FROM ({sums}) CROSS JOIN names ON id = user"  # noqa: S608
        arguments = [value for _, start, end in parts for value in (start, end, *values)]
        return {name: Delivered(*sums) for name, *sums in self._query(sql, *arguments)}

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
