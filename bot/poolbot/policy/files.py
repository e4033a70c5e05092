"""Config files and directories, as text."""

import re
from pathlib import Path

from poolbot.condor_config import LARGEST_FILE
from poolbot.reply.errors import BadUsage

MOST_FILES = 500
# What HTCondor skips in a config directory, by default.
_SKIPPED = re.compile(r"\..*|.*~|#.*|.*\.(rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved)")


def read_host(path: Path) -> list[tuple[str, str]]:
    """A file, or a directory's files in the order in which HTCondor loads them."""
    try:
        paths = (
            sorted(each for each in path.iterdir() if each.is_file() and not _SKIPPED.fullmatch(each.name))
            if path.is_dir()
            else [path]
        )
        if not 0 < len(paths) <= MOST_FILES:
            raise BadUsage(
                f"{path} has {len(paths):,} files, and a config directory has 1 to {MOST_FILES}.", "Check the path."
            )
        return [(str(each), _text(each)) for each in paths]
    except OSError as error:
        raise BadUsage(
            f"Cannot read {error.filename or path}: {error.strerror}.", "Check the path and its permissions."
        ) from None


def _text(path: Path) -> str:
    # Every byte is kept, since HTCondor minds some of them and a patch must match them all.
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        return file.read(LARGEST_FILE + 1)  # the parser refuses a file that long
