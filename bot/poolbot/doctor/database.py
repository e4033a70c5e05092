"""Tries the database, and leaves one from an older release as it is."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from poolbot.doctor.checks import Check
from poolbot.reply.errors import StorageError
from poolbot.store.database import FILE_NAME, Database

NOT_MIGRATED = Check("note", "database", "It is from an older release. Back it up: any other verb will migrate it.")


def needs_migration(state_dir: Path) -> bool:
    try:
        with closing(Database(state_dir / FILE_NAME, migrate=False)) as database:
            return database.outdated
    except StorageError:  # which examine_database reports
        return False


def examine_database(open_database: Callable[[], Database]) -> list[Check]:
    try:
        database = open_database()
        database.try_writing()
    except StorageError as error:
        return [Check.of("database", error), Check("note", "pool", "Not tried, because that needs the database.")]
    checks = [Check("ok", "database", f"{database.path} can be written.")]
    if not database.served:
        checks.append(Check("note", "service", "Not running on this state folder: no alerts, digests or deadlines."))
    return checks
