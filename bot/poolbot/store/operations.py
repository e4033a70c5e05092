"""Operations with their plans and results, and the audit trail."""

import json
from collections.abc import Iterable

from poolbot.core.operation import AuditEntry, Operation, Result, State
from poolbot.core.people import Caller
from poolbot.store.database import Database
from poolbot.store.documents import Documents


class Operations(Documents[Operation]):
    def __init__(self, database: Database) -> None:
        super().__init__(database, "operations", Operation)

    def add(self, operation: Operation, plan: str) -> None:
        with self._database.transaction():
            self.put(operation.id, operation)
            self._database.query("INSERT INTO plans VALUES (?, ?)", operation.id, plan)

    def plan(self, operation: Operation) -> str:
        return str(self._database.query("SELECT body FROM plans WHERE operation = ?", operation.id)[0][0])

    def in_state(self, *states: State, limit: int = -1) -> list[Operation]:
        """Newest first."""
        clause = "WHERE state IN (SELECT value FROM json_each(?)) ORDER BY created DESC LIMIT ?"
        return self._select(clause, json.dumps(states), limit)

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
        """Newest first."""
        columns = "SELECT at, actor_id, actor, operation, target, action, text FROM audit"
        if targets is None:
            rows = self._database.query(f"{columns} ORDER BY id DESC LIMIT ?", limit)
        else:
            sql = f"{columns} WHERE target IN (SELECT value FROM json_each(?)) ORDER BY id DESC LIMIT ?"  # noqa: S608
            rows = self._database.query(sql, json.dumps(list(targets)), limit)
        return [AuditEntry(*row) for row in rows]

    def targets(self, since: float = 0) -> set[str]:
        return {target for (target,) in self._database.query("SELECT DISTINCT target FROM audit WHERE at >= ?", since)}

    def last_id(self) -> int:
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM audit")[0][0])
