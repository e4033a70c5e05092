"""Named locks that hold between threads and between processes, and that the kernel frees when their holder dies."""

import fcntl
import hashlib
import os
import struct
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from poolbot.reply.errors import StorageError

_FLOCK = "hhqqi4x"  # struct flock: type, whence, start, length, pid


class Locks:
    """Each name is one byte of one empty file, so a thousand nodes need a single descriptor."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def hold(self, *names: str, wait: float = 0) -> Iterator[bool]:
        """Yields whether every lock was had within `wait` seconds."""
        with self._open() as descriptor:
            if _take(descriptor, sorted(names), time.monotonic() + wait):
                yield True
                return
        yield False  # with the file closed, which frees the locks that were had

    def held(self, name: str) -> bool:
        with self._open() as descriptor:
            answer = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _request(name))
            return bool(struct.unpack(_FLOCK, answer)[0] != fcntl.F_UNLCK)

    @contextmanager
    def _open(self) -> Iterator[int]:
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise StorageError(
                f"The lock file {self._path} cannot be used: {error.strerror}.",
                "Check the permissions of that folder, or set state_dir to another.",
            ) from error
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def _take(descriptor: int, names: Iterable[str], deadline: float) -> bool:
    for name in names:
        while True:
            try:
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _request(name))
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    return False
                time.sleep(0.02)
    return True


def _request(name: str) -> bytes:
    offset = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
    return struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0)
