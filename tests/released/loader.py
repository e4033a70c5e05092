"""Sets up the state folder that release 6156256 left, as if its service had stopped a while ago."""

import re
import shutil
import socket
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path

RELEASE = Path(__file__).parent / "6156256"
DUMP = (RELEASE / "poolbot.sql").read_text()
STOPPED = 1799216069  # when its service stopped

_TIME = re.compile(r"\b1799[12]\d{5}\b")  # in whole seconds, within about a day of STOPPED
_SLACK_ID = re.compile(r"(?<=')\d{10}\.\d{6}(?=')")  # the only times that are stored as text
_PORT = re.compile(r"(?<=127\.0\.0\.1[:-])9618")


@contextmanager
def dead_port():
    """A port that refuses connections, and that nobody else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def install(folder, port):
    """The settings and the runbook, with a collector that is down."""
    shutil.copy(RELEASE / "poolbot.toml", folder)
    shutil.copytree(RELEASE / "runbooks", folder / "runbooks")
    (folder / "condor_config").write_text(f"COLLECTOR_HOST = 127.0.0.1:{port}\n")
    return folder / "poolbot.toml"


def sent_messages():
    """Slack's id for each message that was posted, by the message's key."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(DUMP)
        return dict(database.execute("SELECT key, ts FROM outbox WHERE ts != '' ORDER BY ts"))


def restore(folder, port, *, age, slack_ids=None):
    """Writes the database, with its daemons at `port`. Returns the seconds that were added to each time.

    `slack_ids` has the new id for each old one, since a new simulator knows none of the old messages.
    """
    shift = int(time.time()) - age - STOPPED

    def shifted(text):
        return _TIME.sub(lambda found: str(int(found[0]) + shift), text)

    new_ids = {shifted(old): new for old, new in (slack_ids or {}).items()}
    script = _SLACK_ID.sub(lambda found: new_ids.get(found[0], found[0]), shifted(DUMP))
    (folder / "state").mkdir(mode=0o700, exist_ok=True)
    with closing(sqlite3.connect(folder / "state/poolbot.db")) as database:
        database.executescript(_PORT.sub(str(port), script))
    return shift
