"""The audit trail. It is only ever added to."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from poolbot.access.people import Caller
from poolbot.clock import Clock
from poolbot.store.database import Database


@dataclass(frozen=True)
class AuditEntry:
    at: float
    actor_id: str
    actor: str
    operation: str
    target: str
    action: str
    text: str


class Audit:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock

    def add(self, actor: Caller, action: str, text: str, *, operation: str = "", target: str = "") -> None:
        sql = "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        self._database.query(sql, self._clock.now(), actor.id, actor.name, operation, target, action, text)

    def latest(self, limit: int, targets: Iterable[str] | None = None) -> list[AuditEntry]:
        if targets is None:
            return self._newest_first("true", limit)
        return self._newest_first("target IN (SELECT value FROM json_each(?))", limit, json.dumps(list(targets)))

    def of_actions(self, actions: Iterable[str], since: float) -> list[AuditEntry]:
        return self._newest_first(
            "at >= ? AND action IN (SELECT value FROM json_each(?))", -1, since, json.dumps(list(actions))
        )

    def _newest_first(self, condition: str, limit: int, *values: object) -> list[AuditEntry]:
        sql = f"SELECT at, actor_id, actor, operation, target, action, text FROM audit WHERE {condition} ORDER BY id DESC LIMIT ?"  # noqa: S608
        return [AuditEntry(*row) for row in self._database.query(sql, *values, limit)]

    def targets(self, since: float = 0) -> set[str]:
        return {target for (target,) in self._database.query("SELECT DISTINCT target FROM audit WHERE at >= ?", since)}

    def targets_after(self, entry: int) -> set[str]:
        return {target for (target,) in self._database.query("SELECT DISTINCT target FROM audit WHERE id > ?", entry)}

    def last_id(self) -> int:
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM audit")[0][0])
