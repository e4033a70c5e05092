"""The connection, transactions and migrations."""

import os
import pwd
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from poolbot.reply.errors import StorageError
from poolbot.store.locks import Locks

FILE_NAME = "poolbot.db"
SERVICE_LOCK = "service"
_HEADER = 100  # bytes. SQLite takes a shorter file for a new database
_CHECK_FOLDER = "Check the free space and the permissions of that folder, or set state_dir to another."
_RESTORE = "Restore a backup. Or delete the file to start with no record, and then read `nodes` and `defrag`."


class Database:
    """One connection, shared by the threads of a process. Other processes are kept apart by SQLite."""

    def __init__(self, path: Path, *, migrate: bool = True) -> None:
        self.path = path
        self.locks = Locks(path.with_name("locks"))
        self._lock, self._closed = threading.RLock(), False
        with self._guarded():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _require_owner(path.parent)
            # SQLite does not wait its turn when two processes switch a new file to WAL at once.
            with self.locks.hold("opening the database", wait=30) as ours:
                if not ours:
                    raise TimeoutError("another process is still opening it")
                if not path.exists():
                    self._create()
                self._open()
        if migrate:
            self._migrate()

    @property
    def outdated(self) -> bool:
        return self._version() < len(_scripts())

    def _create(self) -> None:
        """It gets its name only when it is whole. So a file of that name with nothing in it has been emptied."""
        draft = self.path.with_suffix(".new")
        # SQLite would play the journal of a deleted database into the new one.
        for leftover in (draft, f"{draft}-journal", f"{self.path}-wal", f"{self.path}-shm"):
            Path(leftover).unlink(missing_ok=True)
        draft.touch(mode=0o600)  # the journal files inherit this mode
        with closing(_connect(draft)) as self._connection:
            self._migrate()
        draft.rename(self.path)

    def _open(self) -> None:
        self._require_header()  # before SQLite, which would delete the journal, with the latest writes in it
        with ExitStack() as on_failure:
            self._connection = on_failure.enter_context(closing(_connect(self.path)))
            # A write that a full disk cut short is still whole in the journal.
            torn = self.path.stat().st_size % self.query("PRAGMA page_size")[0][0] and not self._has_journal()
            if not self._version() or torn:
                raise self._emptied()
            self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")
            on_failure.pop_all()

    def _has_journal(self) -> bool:
        journal = Path(f"{self.path}-wal")
        return journal.exists() and journal.stat().st_size > 0

    def _require_header(self) -> None:
        if self.path.stat().st_size < _HEADER:
            raise self._emptied()

    def _emptied(self) -> StorageError:
        return StorageError(
            f"The database {self.path} has been emptied or cut short. It said which nodes are kept closed, and why.",
            _RESTORE,
        )

    @property
    def served(self) -> bool:
        """Whether a poolbot service is running on this database."""
        return self.locks.held(SERVICE_LOCK)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._connection.close()

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._guarded():
            return self._connection.execute(sql, values).fetchall()

    def execute_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    def try_writing(self) -> None:
        """Writes a page that changes nothing. A full disk shows in no other way."""
        with self.transaction():
            self._require_header()
            self.query(f"PRAGMA user_version = {self._version()}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Takes the write lock at once, so what is read inside stays true. May be nested."""
        with self._guarded():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            if self._closed:  # under a thread that the service did not wait for. Its work is resumed at the next start
                raise StorageError("poolbot is stopping, and has closed its database.")
            try:
                yield
            except sqlite3.IntegrityError, sqlite3.ProgrammingError:
                raise  # a fault of ours, not of the disk
            except (sqlite3.DatabaseError, OSError) as error:
                damaged = type(error) is sqlite3.DatabaseError  # SQLite's other troubles have subclasses
                raise StorageError(
                    f"The database {self.path} cannot be used: {error}. No change is made that cannot be audited.",
                    _RESTORE if damaged else _CHECK_FOLDER,
                ) from error

    def _migrate(self) -> None:
        scripts = _scripts()
        if self._version() == len(scripts):
            return
        with self.transaction():
            if (version := self._version()) > len(scripts):
                raise StorageError(
                    f"The database {self.path} was written by a newer poolbot (format {version}; this one reads "
                    f"up to {len(scripts)}).",
                    "Upgrade poolbot, or restore a backup made with this release.",
                )
            for script in scripts[version:]:
                # Statement by statement, because executescript would commit the transaction.
                for statement in _statements(script.read_text(encoding="utf-8")):
                    self.query(statement)
            self.query(f"PRAGMA user_version = {len(scripts)}")

    def _version(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])


def _scripts() -> list[Traversable]:
    folder = files(__package__) / "migrations"
    return sorted((each for each in folder.iterdir() if each.name.endswith(".sql")), key=lambda each: each.name)


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)


def _require_owner(folder: Path) -> None:
    """Root could write here, but the private files that it made would lock the folder's owner out."""
    owner, user = folder.stat().st_uid, os.geteuid()
    if owner == user or (user != 0 and os.access(folder, os.W_OK | os.X_OK, effective_ids=True)):
        return
    try:
        name = pwd.getpwuid(owner).pw_name
        advice = f"Run it as that user: runuser -u {name} -- poolbot ..."
    except KeyError:
        name, advice = f"uid {owner}", "Run it as that user, or in the service's container."
    if owner == 0:
        advice = "Give the folder and its files to the user that runs poolbot, or set state_dir to another."
    harm = "files made there by root would lock that user out" if user == 0 else "this user cannot write there"
    raise StorageError(f"The state folder {folder} belongs to {name}, and {harm}.", advice)


def _statements(script: str) -> Iterator[str]:
    """A semicolon inside a comment, a string or a trigger ends nothing."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement
