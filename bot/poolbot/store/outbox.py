"""Messages for Slack channels. Each has a key: putting it again edits the message that was posted."""

import threading
from dataclasses import dataclass, replace

from poolbot.core.reply import Reply
from poolbot.store.database import Database
from poolbot.store.documents import from_json, to_json


@dataclass(frozen=True)
class Letter:
    key: str
    channel: str
    thread: str
    ts: str  # empty until it has been posted
    version: int
    in_doubt_since: float
    reply: Reply


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.changed = threading.Event()

    def put(self, now: float, key: str, channel: str, reply: Reply, *, thread: str = "", parent: str = "") -> None:
        self._database.query(
            """INSERT INTO outbox (key, channel, thread, parent, body, updated) VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET body = excluded.body, version = version + 1, updated = excluded.updated
               WHERE body != excluded.body""",
            *(key, channel, thread, parent, to_json(replace(reply, data={})), now),
        )
        self.changed.set()

    def unsent(self) -> list[Letter]:
        """Oldest first. A reply waits until the message that starts its thread has been posted or given up."""
        # By rowid, so that an edit keeps a message's place. The + keeps SQLite on the index of unsent rows.
        rows = self._database.query(
            """SELECT o.key, o.channel, coalesce(nullif(o.thread, ''), nullif(p.thread, ''), p.ts, ''),
                      o.ts, o.version, o.in_doubt_since, o.body
               FROM outbox o LEFT JOIN outbox p ON p.key = o.parent AND p.channel = o.channel
               WHERE o.sent_version < o.version AND p.sent_version IS NOT 0
               ORDER BY +o.rowid LIMIT 100"""
        )
        return [Letter(*row[:-1], reply=from_json(Reply, row[-1])) for row in rows]  # type: ignore[misc]

    def has(self, key: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM outbox WHERE key = ?", key))

    def waiting(self, key: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM outbox WHERE key = ? AND sent_version = 0", key))

    def withdraw(self, key: str) -> bool:
        """Takes back a message that has not been posted, and says whether there was one."""
        return bool(self._database.query("DELETE FROM outbox WHERE key = ? AND sent_version = 0 RETURNING 1", key))

    def mark_in_doubt(self, letter: Letter, since: float) -> None:
        self._database.query("UPDATE outbox SET in_doubt_since = ? WHERE key = ?", since, letter.key)

    def mark_sent(self, letter: Letter, ts: str) -> None:
        self._database.query("UPDATE outbox SET sent_version = ?, ts = ? WHERE key = ?", letter.version, ts, letter.key)

    def prune(self, before: float) -> None:
        self._database.query("DELETE FROM outbox WHERE updated < ?", before)
