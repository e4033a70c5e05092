"""The database, the locks, the outbox and the rate limit that paces it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from poolbot.operations.outbox import Outbox
from poolbot.reply import Reply, Text
from poolbot.reply.errors import StorageError
from poolbot.slack.rate_limit import RateLimit
from poolbot.store.database import Database
from poolbot.store.locks import Locks
from tests.fake.clock import SetClock


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "state/poolbot.db")) as opened:
        yield opened


@pytest.fixture
def migrations(tmp_path, monkeypatch):
    monkeypatch.setattr("poolbot.store.database.files", lambda _: tmp_path)
    (folder := tmp_path / "migrations").mkdir()
    (folder / "001.sql").write_text("-- one;\nCREATE TABLE t (n); INSERT INTO t VALUES ('a;\nb'); -- end")
    (folder / "001.sql~").write_text("an editor's backup")
    return folder


def test_state_is_private(database):
    folder = database.path.parent
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0}


def test_root_leaves_nothing_in_another_users_state_folder(tmp_path, monkeypatch):
    if os.geteuid() == 0:
        os.chown(tmp_path, 10001, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(StorageError, match="would lock that user out") as caught:
        Database(tmp_path / "poolbot.db")
    assert "Run it as that user" in caught.value.steps[0].text
    assert list(tmp_path.iterdir()) == []


def test_a_failed_upgrade_rolls_back_whole(migrations, tmp_path):
    with closing(Database(tmp_path / "db")) as old:
        (migrations / "002.sql").write_text("DELETE FROM t;\n")
        (migrations / "003.sql").write_text("CREATE TABLE u (n);\nINSERT INTO absent VALUES (1);\n")
        with pytest.raises(StorageError, match="no such table: absent"):
            Database(old.path)
        assert old.query("SELECT n FROM t") == [("a;\nb",)]
        assert old.query("SELECT name FROM sqlite_schema") == [("t",)]
        assert old.query("PRAGMA user_version") == [(1,)]


def test_a_newer_or_damaged_database_is_refused(database, tmp_path):
    database.query("PRAGMA user_version = 999")
    with pytest.raises(StorageError, match="newer poolbot"):
        Database(database.path)
    (tmp_path / "junk").write_text("junk" * 100)
    with pytest.raises(StorageError, match="not a database"):
        Database(tmp_path / "junk")


@pytest.mark.parametrize("size", [0, 1, 99, 100, 4096, 10_000, -4096, -1])
def test_an_emptied_or_truncated_database_is_not_taken_for_a_new_one(database, size):
    database.close()
    remains = database.path.read_bytes()[:size]
    database.path.write_bytes(remains)
    with pytest.raises(StorageError) as caught:
        Database(database.path)
    assert "Restore a backup" in caught.value.steps[0].text
    assert database.path.read_bytes() == remains
    database.path.unlink()
    Database(database.path).close()


def test_a_first_start_that_failed_leaves_nothing_that_looks_emptied(migrations, tmp_path):
    (migrations / "002.sql").write_text("INSERT INTO absent VALUES (1);")
    with pytest.raises(StorageError, match="no such table"):
        Database(tmp_path / "db")
    (migrations / "002.sql").unlink()
    Database(tmp_path / "db").close()


def test_processes_that_start_together_on_a_fresh_folder_all_open_it(tmp_path):
    script = (
        "from poolbot.store.database import Database, Path; input('ready\\n'); Database(Path('state/db')).try_writing()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) for _ in range(4)]
    assert [process.stdout.readline() for process in processes] == [b"ready\n"] * 4
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda process: process.communicate(b"\n"), processes))
    assert [process.returncode for process in processes] == [0] * 4


def test_connections_that_start_together_lose_no_write(migrations, tmp_path):
    def add(_):
        with closing(Database(tmp_path / "db")) as database, database.transaction():
            [(rows,)] = database.query("SELECT count(*) FROM t")
            database.query("INSERT INTO t VALUES (?)", rows)
            return rows

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(add, range(6))) == [1, 2, 3, 4, 5, 6]


def test_an_inner_transaction_rolls_back_with_the_outer(database):
    def fail():
        with database.transaction():
            database.execute_many("INSERT INTO closed_nodes VALUES (?, '')", [["a"], ["b"]])
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert database.query("SELECT * FROM closed_nodes") == []


def test_locks_hold_between_threads_and_a_failed_attempt_keeps_none(tmp_path):
    locks = Locks(tmp_path / "locks")

    def attempt():
        with locks.hold("a", "b") as had:
            return had, locks.held("a")

    with ThreadPoolExecutor(1) as thread:
        with locks.hold("b"):
            assert thread.submit(attempt).result() == (False, False)
        assert thread.submit(attempt).result() == (True, True)


def test_a_lock_holds_between_processes_until_its_holder_dies(tmp_path):
    locks = Locks(tmp_path / "locks")
    script = "from poolbot.store.locks import Locks\nwith Locks('locks').hold('a'): input('held\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        assert (locks.held("a"), locks.held("b")) == (True, False)
        holder.kill()
        with locks.hold("a", wait=30) as had:
            assert had


def test_an_unusable_lock_file_is_named(tmp_path):
    with pytest.raises(StorageError, match="lock file"):
        Locks(tmp_path).held("a")


def test_an_edit_keeps_its_place_and_is_not_lost_during_a_post(database):
    outbox, edited = Outbox(database, SetClock(lambda: 1), "C1"), Reply("edited", [Text("é")])
    outbox.post("a", Reply("first"))
    outbox.post("b", Reply("second"))
    first, second = outbox.unsent()
    outbox.post("a", edited)
    assert [queued.key for queued in outbox.unsent()] == ["a", "b"]
    outbox.mark_sent(first, "1.0")
    outbox.mark_sent(second, "2.0")
    outbox.post("b", Reply("second"))
    assert [(queued.ts, queued.reply.answer) for queued in outbox.unsent()] == [("1.0", "edited")]
    outbox.prune(before=5)
    assert outbox.unsent() == []


def test_a_reply_waits_for_its_thread(database):
    outbox = Outbox(database, SetClock(lambda: 1), "C1")
    outbox.post("a", Reply("parent"))
    outbox.post("b", Reply("child"), parent="a")
    [parent] = outbox.unsent()
    outbox.mark_sent(parent, "1.0")
    assert [(queued.key, queued.thread) for queued in outbox.unsent()] == [("b", "1.0")]


@pytest.mark.parametrize("now", [0, 1234.5, 1.8e9])
def test_a_rate_limit_gives_its_whole_burst_then_a_steady_rate(now):
    limit = RateLimit(burst=30, seconds_each=1.2)
    assert [limit.take("a", now) for _ in range(30)] == [0] * 30
    assert limit.take("a", now) == pytest.approx(1.2, abs=1e-3)
    assert (limit.take("b", now), limit.take("a", now + 1.2)) == (0, 0)


def test_a_thread_that_outlives_the_database_gets_a_plain_error(database):
    database.close()
    with pytest.raises(StorageError, match="is stopping"):
        database.query("SELECT 1")
