"""Who is at a terminal, by the kernel's word. Unlike $USER and $SUDO_USER, that cannot be faked in the audit trail."""

import pwd
from pathlib import Path

from poolbot.access.people import Caller

_NO_LOGIN = 2**32 - 1


def caller_at_terminal(pid: int, uid: int) -> Caller:
    """The uid of a login stays with its processes through sudo and runuser."""
    try:
        login = int(Path(f"/proc/{pid}/loginuid").read_text())
    except OSError:  # a kernel without auditing
        login = uid
    account = _name(uid)
    return Caller(f"os:{account}", account if login in (uid, _NO_LOGIN) else f"{_name(login)} as {account}")


def _name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid{uid}"
