"""Messages for Slack channels. Each has a key: posting it again edits the message that was posted."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from poolbot.access.people import Caller
from poolbot.clock import Clock
from poolbot.reply import Reply, Step
from poolbot.store.database import Database
from poolbot.store.forms import StoredForm

MESSAGE = StoredForm("message", Reply)


@dataclass(frozen=True)
class Message:
    key: str
    channel: str
    thread: str
    ts: str  # empty until it has been posted
    version: int
    in_doubt_since: float
    reply: Reply


class Outbox:
    def __init__(self, database: Database, clock: Clock, channel: str | None) -> None:
        """`channel` gets the messages that have no other."""
        self._database, self._clock, self.channel = database, clock, channel
        self.changed = threading.Event()

    def post(
        self, key: str, reply: Reply, *, near: Caller | None = None, channel: str | None = None, parent: str = ""
    ) -> str:
        """Queues a message where `near` spoke, or else for `channel` or the site's. Returns the channel used, if any."""
        channel = (near and near.channel) or channel or self.channel or ""
        if channel:
            body = MESSAGE.dump(replace(reply, data={}))
            self._database.query(
                """INSERT INTO outbox (key, channel, thread, parent, body, updated) VALUES (?, ?, ?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET body = excluded.body, version = version + 1, updated = excluded.updated
                   WHERE body != excluded.body""",
                *(key, channel, near.thread if near else "", parent, body, self._clock.now()),
            )
            self.changed.set()
        return channel

    def unsent(self, besides: Sequence[str] = ()) -> list[Message]:
        """Oldest first. A reply waits until the message that starts its thread has been posted or given up."""
        # By rowid, so that an edit keeps a message's place. The + keeps SQLite on the index of unsent rows.
        rows = self._database.query(
            """SELECT o.key, o.channel, coalesce(nullif(o.thread, ''), nullif(p.thread, ''), p.ts, ''),
                      o.ts, o.version, o.in_doubt_since, o.body
               FROM outbox o LEFT JOIN outbox p ON p.key = o.parent AND p.channel = o.channel
               WHERE o.sent_version < o.version AND p.sent_version IS NOT 0
                 AND o.key NOT IN (SELECT value FROM json_each(?))
               ORDER BY +o.rowid LIMIT 100""",
            json.dumps(besides),
        )
        return [Message(*row[:-1], reply=MESSAGE.load(row[-1])) for row in rows]  # type: ignore[misc]

    def revision(self) -> object:
        """Differs after any message is added or changed."""
        return self._database.query("SELECT count(*), total(version) FROM outbox")[0]

    def count_unsent(self) -> int:
        return int(self._database.query("SELECT count(*) FROM outbox WHERE sent_version < version")[0][0])

    def mark_outdated(self, parent: str, applies: Callable[[Step], bool]) -> None:
        """The notices in a message's thread whose steps no longer apply."""
        sql = "SELECT key, channel, body FROM outbox WHERE parent = ? AND key LIKE 'notice:%'"
        for key, channel, body in self._database.query(sql, parent):
            if not all(map(applies, (notice := MESSAGE.load(body)).steps)):
                self.post(key, Reply(f"No longer so: {notice.answer}"), channel=channel)

    def has(self, key: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM outbox WHERE key = ?", key))

    def waiting(self, key: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM outbox WHERE key = ? AND sent_version = 0", key))

    def withdraw(self, key: str) -> bool:
        """Takes back a message that has not been posted, and says whether there was one."""
        return bool(self._database.query("DELETE FROM outbox WHERE key = ? AND sent_version = 0 RETURNING 1", key))

    def mark_in_doubt(self, queued: Message) -> None:
        since = queued.in_doubt_since or self._clock.now()
        self._database.query("UPDATE outbox SET in_doubt_since = ? WHERE key = ?", since, queued.key)

    def mark_sent(self, queued: Message, ts: str) -> None:
        self._database.query("UPDATE outbox SET sent_version = ?, ts = ? WHERE key = ?", queued.version, ts, queued.key)

    def prune(self, before: float) -> None:
        self._database.query("DELETE FROM outbox WHERE updated < ?", before)
