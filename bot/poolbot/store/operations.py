"""Operations with their plans and results, and the audit trail."""

import json
from collections.abc import Iterable

from poolbot.core.operation import AuditEntry, Operation, Result
from poolbot.core.people import Caller
from poolbot.store.database import Database
from poolbot.store.documents import WithState


class Operations(WithState[Operation]):
    def __init__(self, database: Database) -> None:
        super().__init__(database, "operations", Operation)

    def add(self, operation: Operation, plan: str) -> None:
        with self._database.transaction():
            self.put(operation.id, operation)
            self._database.query("INSERT INTO plans VALUES (?, ?)", operation.id, plan)

    def plan(self, operation: Operation) -> str:
        return str(self._database.query("SELECT body FROM plans WHERE operation = ?", operation.id)[0][0])

    def results(self, operation: Operation) -> dict[str, Result]:
        rows = self._database.query("SELECT target, status, text FROM results WHERE operation = ?", operation.id)
        return {row[0]: Result(*row) for row in rows}

    def put_result(self, operation: Operation, result: Result) -> None:
        sql = "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)"
        self._database.query(sql, operation.id, result.target, result.status, result.text)

    def forget_unconfirmed(self, before: float) -> None:
        self._database.query("DELETE FROM operations WHERE state IN ('expired', 'cancelled') AND created < ?", before)


class Audit:
    """Only ever added to."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, at: float, actor: Caller, action: str, text: str, *, operation: str = "", target: str = "") -> None:
        sql = "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        self._database.query(sql, at, actor.id, actor.name, operation, target, action, text)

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

    def last_id(self) -> int:
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM audit")[0][0])
