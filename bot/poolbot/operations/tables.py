"""Operations with their plans and results, in the database."""

import json
from collections.abc import Collection

from poolbot.operations.model import Operation, Result
from poolbot.store.database import Database
from poolbot.store.documents import WithState
from poolbot.store.forms import StoredForm

_LATEST = 8
OPERATION = StoredForm("operation", Operation)


class OperationsTable(WithState[Operation]):
    def __init__(self, database: Database) -> None:
        super().__init__(database, "operations", OPERATION)

    def add(self, operation: Operation, plan: str) -> None:
        with self._database.transaction():
            self.put(operation.id, operation)
            self._database.query("INSERT INTO plans VALUES (?, ?)", operation.id, plan)

    def plan(self, operation: Operation) -> str:
        return str(self._database.query("SELECT body FROM plans WHERE operation = ?", operation.id)[0][0])

    def results(self, operation: Operation) -> dict[str, Result]:
        sql = "SELECT target, status, text, warning FROM results WHERE operation = ?"
        rows = self._database.query(sql, operation.id)
        return {target: Result(target, status, text, bool(warning)) for target, status, text, warning in rows}

    def put_result(self, operation: Operation, result: Result) -> None:
        sql = "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?)"
        self._database.query(sql, operation.id, result.target, result.status, result.text, result.warning)

    def latest_on(self, targets: Collection[str]) -> list[str]:
        """The last few that have a result for each. An earlier one's message has long said that it is over."""
        sql = """SELECT DISTINCT operation FROM (
                   SELECT operation, row_number() OVER (PARTITION BY target ORDER BY id DESC) AS age FROM audit
                   WHERE target IN (SELECT value FROM json_each(?))
                     AND (action LIKE '% done' OR action LIKE '% skipped' OR action LIKE '% deferred')
                 ) WHERE age <= ?"""
        return [operation for (operation,) in self._database.query(sql, json.dumps(list(targets)), _LATEST)]

    def changed_since(self, operation: Operation) -> set[str]:
        """Those of its targets that a later operation has changed."""
        sql = """SELECT DISTINCT later.target FROM audit own JOIN audit later ON later.target = own.target AND later.id > own.id
                 WHERE own.target IN (SELECT target FROM results WHERE operation = ?1) AND own.operation = ?1
                   AND later.operation != ?1 AND (later.action LIKE '% done' OR later.action LIKE '% deferred')"""
        return {target for (target,) in self._database.query(sql, operation.id)}

    def forget_unconfirmed(self, before: float) -> None:
        self._database.query("DELETE FROM operations WHERE state IN ('expired', 'cancelled') AND created < ?", before)
