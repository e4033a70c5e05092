"""Interrupted runs with their evidence and diagnoses, and the endings of jobs."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from operator import add, attrgetter
from typing import Any, Literal

from poolbot.ads.job_id import JobId
from poolbot.history.evidence import Evidence
from poolbot.history.intent import Meant
from poolbot.history.run import Run, Standing
from poolbot.store.database import Database
from poolbot.store.forms import StoredForm

RUN, EVIDENCE = StoredForm("run", Run), StoredForm("evidence", Evidence)
_BATCH = 2000  # rows per transaction, so that a backfill does not hold up commands
_ENDING = attrgetter(*(each.name for each in fields(Standing)[1:]))  # the columns after the job's id
_SAME_JOB = "cluster = ? AND proc = ? AND schedd = ? AND queued = ?"


@dataclass(frozen=True)
class StoredRun:
    id: int
    run: Run
    evidence: Evidence
    look_again: float | None  # None once there is no more to learn

    def worth_a_look(self, now: float) -> bool:
        """To someone who asks about it. A node that was silent may be back, but a busy negotiator is given its time."""
        return self.look_again is not None and (self.look_again <= now or bool(self.evidence.unreachable))


@dataclass(frozen=True)
class Selection:
    """Which evictions to count."""

    start: float
    end: float
    users: Sequence[str] | None = None
    nodes: Sequence[str] | None = None
    causes: Sequence[str] | None = None
    stored_after: int = 0  # a run's id
    meant: Sequence[int] = (Meant.NO, Meant.CONFIRMED)

    def sql(self) -> tuple[str, list[Any]]:
        filters = {"user": self.users, "node": self.nodes, "cause": self.causes}
        chosen = {column: json.dumps(list(names)) for column, names in filters.items() if names is not None}
        clauses = "".join(f" AND {column} IN (SELECT value FROM json_each(?))" for column in chosen)  # noqa: S608
        values = [self.start, self.end, *chosen.values()]
        clauses += f" AND meant IN ({', '.join(str(int(each)) for each in self.meant)})"
        if self.stored_after:
            clauses, values = f"{clauses} AND id > ?", [*values, self.stored_after]
        return f"FROM runs WHERE eviction AND ended >= ? AND ended <= ?{clauses}", values


@dataclass(frozen=True)
class Total:
    evictions: int = 0
    core_seconds: float = 0
    removed: int = 0
    gpu_seconds: float = 0

    def __add__(self, other: Total) -> Total:
        return Total(*map(add, vars(self).values(), vars(other).values(), strict=True))


def _key(job: JobId) -> tuple[int, int | None, str, int]:
    return job.cluster, job.proc, job.schedd, job.queued


def _ending(row: Sequence[Any]) -> Standing:
    ending = Standing(JobId(*row[:4]), *row[4:])
    return replace(ending, was_running=bool(ending.was_running), is_dag=bool(ending.is_dag))


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, runs: Sequence[Run]) -> None:
        """Adding a run again changes nothing, so readers may overlap freely."""
        sql = """INSERT OR IGNORE INTO runs (cluster, proc, schedd, queued, number, node, user, ended, core_seconds, record,
                 gpu_seconds, look_again) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
        for start in range(0, len(runs), _BATCH):
            rows = [
                (
                    *_key(run.job),
                    run.number,
                    run.node,
                    run.user,
                    run.ended,
                    run.core_seconds_lost,
                    RUN.dump(run),
                    run.gpus * run.seconds_lost,
                    None if run.elsewhere else 0,  # another pool's nodes are not asked
                )
                for run in runs[start : start + _BATCH]
            ]
            self._database.execute_many(sql, rows)

    def add_endings(self, endings: Sequence[Standing]) -> None:
        for start in range(0, len(endings), _BATCH):
            batch = endings[start : start + _BATCH]
            rows = [(*_key(each.job), *_ENDING(each)) for each in batch]
            with self._database.transaction():
                self._database.execute_many(f"INSERT OR REPLACE INTO endings VALUES (?{', ?' * 14})", rows)  # noqa: S608
                stale = f"UPDATE runs SET rules_version = 0 WHERE {_SAME_JOB}"  # noqa: S608
                self._database.execute_many(stale, [_key(each.job) for each in batch if each.reason or each.starts > 1])

    def of_job(self, job: JobId) -> list[StoredRun]:
        """On every schedd, oldest first."""
        return self._select("cluster = ? AND proc = coalesce(?, proc) ORDER BY ended, number", job.cluster, job.proc)

    def with_ids(self, ids: Sequence[int]) -> list[StoredRun]:
        return self._select("id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    def endings(self, job: JobId) -> list[Standing]:
        sql = "SELECT * FROM endings WHERE cluster = ? AND proc BETWEEN coalesce(?2, 0) AND coalesce(?2, 1 << 31)"
        return list(map(_ending, self._database.query(sql, job.cluster, job.proc)))

    def ended_nodes(self, dag: JobId) -> list[Standing]:
        sql = "SELECT * FROM endings WHERE dag > 0 AND dag = ? AND schedd = ? AND queued >= ? ORDER BY since"
        return list(map(_ending, self._database.query(sql, dag.cluster, dag.schedd, dag.queued)))

    def evictions_of(self, jobs: Collection[JobId]) -> Counter[JobId]:
        sql = """SELECT cluster, proc, schedd, queued FROM runs
                 WHERE cluster IN (SELECT value FROM json_each(?)) AND eviction"""
        rows = self._database.query(sql, json.dumps(list({job.cluster for job in jobs})))
        return Counter(job for row in rows if (job := JobId(*row)) in jobs)

    def highest_cluster(self, schedd: str) -> int:
        rows = self._database.query(
            "SELECT cluster FROM endings WHERE schedd = ? ORDER BY cluster DESC LIMIT 1", schedd
        )
        return int(rows[0][0]) if rows else 0

    def to_look_at(self, now: float, most_nodes: int) -> list[StoredRun]:
        """All the waiting runs of the nodes that have the newest."""
        nodes = "SELECT node FROM runs WHERE look_again <= ?1 GROUP BY node ORDER BY max(ended) DESC LIMIT ?2"
        return self._select(f"look_again <= ?1 AND node IN ({nodes}) ORDER BY ended DESC LIMIT 5000", now, most_nodes)

    def waiting_on(self, nodes: Iterable[str]) -> list[StoredRun]:
        clause = "node IN (SELECT value FROM json_each(?)) AND look_again = 0 ORDER BY ended DESC LIMIT 200"
        return self._select(clause, json.dumps(list(nodes)))

    def put_evidence(self, run_id: int, evidence: Evidence, look_again: float | None, *, after: float = 0) -> None:
        """`after` is the look that this one built on. If another process has looked since, its findings stay."""
        sql = """UPDATE runs SET evidence = ?, look_again = ?, rules_version = 0
                 WHERE id = ? AND abs(coalesce(json_extract(evidence, '$.looked'), 0) - ?) < 1e-5"""
        self._database.query(sql, EVIDENCE.dump(evidence), look_again, run_id, after)

    def uncounted(self, start: float, end: float) -> tuple[int, int] | None:
        """The first and last end of the runs that totals leave out because they have had no diagnosis yet."""
        sql = """SELECT min(ended), max(ended) FROM runs INDEXED BY runs_by_version
                 WHERE rules_version = 0 AND NOT eviction AND cause = 'unknown' AND ended BETWEEN ? AND ?"""
        first, last = self._database.query(sql, start, end)[0]
        return None if first is None else (first, last)

    def undiagnosed(self, version: int, limit: int) -> list[StoredRun]:
        return self._select("(rules_version < ?1 OR rules_version > ?1) LIMIT ?2", version, limit)  # != uses no index

    def put_diagnoses(self, rows: Iterable[tuple[int, str, bool, bool, int, int]]) -> None:
        """Each row is the rules' version, the cause, whether it is an eviction and a removal, how it was meant, and its id."""
        sql = "UPDATE runs SET rules_version = ?, cause = ?, eviction = ?, removed = ?, meant = ? WHERE id = ?"
        self._database.execute_many(sql, list(rows))

    def totals(self, selection: Selection, by: Literal["cause", "user", "node"], limit: int = -1) -> dict[str, Total]:
        """The most jobs removed for good first, since those do not run again. Then the most work lost."""
        source, values = selection.sql()
        order = "ORDER BY 4 DESC, 3 DESC, 2 DESC"
        sql = f"SELECT {by}, count(*), sum(core_seconds), sum(removed), sum(gpu_seconds) {source} GROUP BY 1 {order} LIMIT ?"
        return {row[0]: Total(*row[1:]) for row in self._database.query(sql, *values, limit)}

    def total(self, selection: Selection) -> Total:
        source, values = selection.sql()
        sql = f"SELECT count(*), total(core_seconds), coalesce(sum(removed), 0), total(gpu_seconds) {source}"
        return Total(*self._database.query(sql, *values)[0])

    def extent(self, selection: Selection) -> tuple[int, int]:
        """When the first and the last of them ended. There must be one."""
        source, values = selection.sql()
        first, last = self._database.query(f"SELECT min(ended), max(ended) {source}", *values)[0]
        return first, last

    def last_id(self) -> int:
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM runs")[0][0])

    def over_time(self, selection: Selection, buckets: int) -> list[int]:
        source, values = selection.sql()
        sql = f"SELECT min(CAST((ended - ?) / ? AS INTEGER), ?), count(*) {source} GROUP BY 1"
        width = (selection.end - selection.start) / buckets
        counts = dict(self._database.query(sql, selection.start, width, buckets - 1, *values))
        return [counts.get(bucket, 0) for bucket in range(buckets)]

    def costliest(self, selection: Selection, limit: int) -> list[StoredRun]:
        source, values = selection.sql()
        order = "ORDER BY removed DESC, core_seconds DESC"
        return self._select(f"id IN (SELECT id {source} {order} LIMIT ?) {order}", *values, limit)

    def prune(self, before: float) -> None:
        self._database.query("DELETE FROM runs WHERE ended < ?", before)
        self._database.query("DELETE FROM endings WHERE since < ?", before)

    def _select(self, clause: str, *values: Any) -> list[StoredRun]:
        rows = self._database.query(f"SELECT id, record, evidence, look_again FROM runs WHERE {clause}", *values)  # noqa: S608
        return [StoredRun(row[0], RUN.load(row[1]), EVIDENCE.load(row[2]), row[3]) for row in rows]
