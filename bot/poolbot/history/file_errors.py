"""Whose fault an error of the operating system is. HTCondor gives its number as the subcode."""

import errno
import os

from poolbot.history.diagnosis import Claim, Fault, recorded
from poolbot.history.evidence import Case

_OF_THE_PATH = (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP)
_OF_THE_HOST = (errno.EIO, errno.ENOSPC, errno.EROFS, errno.ESTALE, errno.ENOMEM, errno.EMFILE)


def fault_of(number: int) -> Fault | None:
    if number in _OF_THE_PATH or number == errno.EDQUOT:
        return "job"
    return "node" if number in _OF_THE_HOST else None


def in_words(number: int) -> str:
    """Nothing for any other number, which may be a plugin's exit status."""
    return os.strerror(number).lower() if fault_of(number) else ""


def quoted(case: Case) -> Claim:
    if case.run.code == case.code:
        return recorded(case.run)
    return Claim("proven", f"The schedd recorded hold code {case.code}.")
