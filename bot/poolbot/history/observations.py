"""What the recorder saw of daemons over time: drains, preemption counters, policies, and its own gaps."""

import json
from collections.abc import Iterable
from functools import cache

from poolbot.history.coverage import Gap
from poolbot.history.evidence import DrainRecord, PolicyRecord
from poolbot.store.database import Database


class Observations:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._query = database.query

    def add_drains(self, drains: Iterable[DrainRecord]) -> None:
        with self._database.transaction():
            for drain in drains:
                sql = "INSERT OR IGNORE INTO drains VALUES (?, ?, ?, ?, 0) RETURNING 1"
                if self._query(sql, drain.node, drain.started, drain.reason, drain.seen):
                    self._query(
                        "UPDATE runs SET rules_version = 0 WHERE node = ? AND ended >= ?", drain.node, drain.started - 3
                    )

    def still_draining(self, drains: Iterable[DrainRecord], now: float) -> None:
        sql = "UPDATE drains SET last_seen = ? WHERE node = ? AND started = ? AND seen"
        self._database.execute_many(sql, [(now, drain.node, drain.started) for drain in drains])

    def last_drain(self, node: str, moment: int) -> DrainRecord | None:
        """Of two at about the same time, the one seen on the node: defrag also lists the attempts that failed."""
        sql = "SELECT node, started, reason, seen FROM drains WHERE node = ? AND started <= ? ORDER BY started DESC LIMIT 10"
        drains = [
            DrainRecord(node, started, reason, bool(seen))
            for _, started, reason, seen in self._query(sql, node, moment + 1)
        ]
        return next(
            (each for each in drains if each.seen and each.started >= drains[0].started - 3),
            drains[0] if drains else None,
        )

    def watch_defrag(self, daemon: str, complete_from: int, published: int) -> None:
        """The daemon's list shows every attempt between these two times."""
        self._query(
            """INSERT INTO defrag_watch VALUES (?1, ?3, ?2) ON CONFLICT DO UPDATE
               SET blind_until = iif(?2 > known_until, ?2, blind_until), known_until = ?3 WHERE known_until != ?3""",
            *(daemon, complete_from, published),
        )

    def defrag_unwatched(self, start: int, end: int) -> bool:
        """Also true if the collector has never been asked whether there is a defrag daemon."""
        sql = "SELECT coalesce(max(blind_until > ? OR known_until < ?), 1) FROM defrag_watch"
        return bool(self._query(sql, start, end)[0][0])

    def add_counts(self, node: str, at: float, startd_started: int, by_rank: int, by_priority: int) -> None:
        self._query(
            "INSERT OR REPLACE INTO preemption_counts VALUES (?, ?, ?, ?, ?)",
            node,
            at,
            startd_started,
            by_rank,
            by_priority,
        )

    def counts_before(self, node: str, moment: float, startd_started: int) -> tuple[int, int]:
        """The counters start at zero with each startd."""
        sql = """SELECT by_rank, by_priority FROM preemption_counts
                 WHERE node = ? AND at < ? AND startd_started = ? ORDER BY at DESC LIMIT 1"""
        by_rank, by_priority = next(iter(self._query(sql, node, moment, startd_started)), (0, 0))
        return by_rank, by_priority

    def current_policies(self, daemons: Iterable[str]) -> dict[str, tuple[int, str]]:
        """Each daemon's latest stamp, with its knobs as JSON."""
        sql = """SELECT daemon, stamp, knobs, max(since) FROM policies
                 WHERE daemon IN (SELECT value FROM json_each(?)) GROUP BY daemon"""
        return {daemon: (stamp, knobs) for daemon, stamp, knobs, _ in self._query(sql, json.dumps(list(daemons)))}

    def add_policy(self, daemon: str, stamp: int, knobs: dict[str, str]) -> None:
        text = json.dumps(knobs, sort_keys=True)
        with self._database.transaction():
            latest = self._query(
                "SELECT since, knobs FROM policies WHERE daemon = ? ORDER BY since DESC LIMIT 1", daemon
            )
            since = latest[0][0] if latest and latest[0][1] == text else stamp
            self._query("INSERT OR REPLACE INTO policies VALUES (?, ?, ?, ?)", daemon, since, stamp, text)

    def policy_of_slot(self, node: str, slot: str, moment: float) -> PolicyRecord | None:
        record = self.policy_at(node, moment)
        return record and record.for_slot(slot)

    def policy_at(self, daemon: str, moment: float) -> PolicyRecord | None:
        """The one in force then or, failing that, the first one after."""
        sql = "SELECT since, knobs FROM policies WHERE daemon = ?1 ORDER BY since > ?2, abs(since - ?2) LIMIT 1"
        return next((PolicyRecord(since, json.loads(knobs)) for since, knobs in self._query(sql, daemon, moment)), None)

    def policies(self) -> dict[str, list[PolicyRecord]]:
        """Oldest first. Daemons with the same knobs share one copy of them."""
        found: dict[str, list[PolicyRecord]] = {}
        load = cache(json.loads)
        for daemon, since, knobs in self._query("SELECT daemon, since, knobs FROM policies ORDER BY daemon, since"):
            found.setdefault(daemon, []).append(PolicyRecord(since, load(knobs)))
        return found

    def add_gap(self, gap: Gap) -> None:
        """Extends the gap that it continues, if there is one."""
        sql = "UPDATE gaps SET end = max(end, ?4) WHERE schedd = ?1 AND why = ?2 AND start <= ?3 AND end >= ?3 RETURNING 1"
        if not self._query(sql, gap.schedd, gap.why, gap.start, gap.end):
            self._query("INSERT OR REPLACE INTO gaps VALUES (?, ?, ?, ?)", gap.schedd, gap.start, gap.end, gap.why)

    def gaps(self, start: float, end: float) -> list[Gap]:
        sql = "SELECT schedd, max(start, ?1), min(end, ?2), why FROM gaps WHERE end > ?1 AND start < ?2 ORDER BY start"
        return [Gap(*row) for row in self._query(sql, start, end)]

    def prune(self, before: float) -> None:
        self._query("DELETE FROM drains WHERE started < ?", before)
        self._query("DELETE FROM preemption_counts WHERE at < ?", before)
        self._query("DELETE FROM gaps WHERE end < ?", before)
        self._query(
            """DELETE FROM policies WHERE EXISTS (SELECT 1 FROM policies later
               WHERE later.daemon = policies.daemon AND later.since BETWEEN policies.since + 1 AND ?)""",
            before,
        )
