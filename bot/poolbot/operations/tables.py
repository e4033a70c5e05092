"""Operations with their plans and results, in the database."""

from poolbot.operations.model import Operation, Result
from poolbot.store.database import Database
from poolbot.store.documents import WithState
from poolbot.store.forms import StoredForm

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

    def forget_unconfirmed(self, before: float) -> None:
        self._database.query("DELETE FROM operations WHERE state IN ('expired', 'cancelled') AND created < ?", before)
