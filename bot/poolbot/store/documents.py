"""A table of dataclasses stored as JSON under a key."""

import json
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from poolbot.store.database import Database

Item = TypeVar("Item")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)  # built on first use, since each costs milliseconds at start-up


def to_json(item: Any) -> str:
    return _adapter(type(item)).dump_json(item).decode()  # type: ignore[arg-type]


def from_json[Item](kind: type[Item], text: str) -> Item:
    item: Item = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    return item


class Documents[Item]:
    def __init__(self, database: Database, table: str, kind: type[Item]) -> None:
        self._database, self._table, self._kind = database, table, kind

    def get(self, key: str) -> Item | None:
        return next(iter(self._select("WHERE key = ?", key)), None)

    def all(self) -> list[Item]:
        return self._select("ORDER BY key")

    def put(self, key: str, item: Item) -> Item:
        sql = f"INSERT INTO {self._table} (key, body) VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"  # noqa: S608
        self._database.query(sql, key, to_json(item))
        return item

    def delete(self, key: str) -> None:
        self._database.query(f"DELETE FROM {self._table} WHERE key = ?", key)  # noqa: S608

    def _select(self, clause: str, *values: Any) -> list[Item]:
        rows = self._database.query(f"SELECT body FROM {self._table} {clause}", *values)  # noqa: S608
        return [from_json(self._kind, body) for (body,) in rows]


class WithState(Documents[Item]):
    """For a table that has a `state` column."""

    def in_state(self, *states: str, limit: int = -1) -> list[Item]:
        """Newest first."""
        clause = "WHERE state IN (SELECT value FROM json_each(?)) ORDER BY rowid DESC LIMIT ?"
        return self._select(clause, json.dumps(states), limit)
