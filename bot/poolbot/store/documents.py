"""A table of values stored as JSON under a key."""

import json
from typing import Any

from poolbot.store.database import Database
from poolbot.store.forms import StoredForm


class Documents[Item]:
    def __init__(self, database: Database, table: str, form: StoredForm[Item]) -> None:
        self._database, self._table, self._form = database, table, form

    def get(self, key: str) -> Item | None:
        return next(iter(self._select("WHERE key = ?", key)), None)

    def all(self) -> list[Item]:
        return self._select("ORDER BY key")

    def put(self, key: str, item: Item) -> Item:
        sql = f"INSERT INTO {self._table} (key, body) VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"  # noqa: S608
        self._database.query(sql, key, self._form.dump(item))
        return item

    def delete(self, key: str) -> None:
        self._database.query(f"DELETE FROM {self._table} WHERE key = ?", key)  # noqa: S608

    def _select(self, clause: str, *values: Any) -> list[Item]:
        rows = self._database.query(f"SELECT body FROM {self._table} {clause}", *values)  # noqa: S608
        return [self._form.load(body) for (body,) in rows]


class WithState[Item](Documents[Item]):
    """For a table that has a `state` column."""

    def in_state(self, *states: str, limit: int = -1) -> list[Item]:
        """Newest first."""
        clause = "WHERE state IN (SELECT value FROM json_each(?)) ORDER BY rowid DESC LIMIT ?"
        return self._select(clause, json.dumps(states), limit)
